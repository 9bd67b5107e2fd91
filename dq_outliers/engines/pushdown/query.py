"""Builds the rows of one scan, from expressions that note which columns and numbers they use."""

from __future__ import annotations

import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.pushdown.source import Expr, Form, Rows, Source
from dq_outliers.numerics.arrays import Floats

LARGEST = sys.float_info.max
"""Stands in for infinity, which not every engine can take as a literal."""
GROUP = "g"
"""The column that holds each row's group ID."""
_SEPARATOR = "\x1f"

Term = Callable[["Query"], Expr]
"""An expression of a row, made afresh for each query."""


@dataclass(frozen=True, eq=False)
class View:
    """Some rows of a source, in groups. Answers by group come in the order of `group_ids`."""

    source: Source
    where: Sequence[Term] = ()
    by: Sequence[str] = ()
    group_ids: Sequence[Any] = (0,)


class Query:
    """One scan of a view. Terms are made from it first, and `rows` then reads just what they used."""

    def __init__(self, view: View) -> None:
        self.source, self._view = view.source, view
        self._aliases: dict[tuple[str, Form], str] = {}
        self._group_numbers: dict[View, dict[bytes, str]] = defaultdict(dict)

    def column(self, name: str, form: Form = "cell") -> Expr:
        """One of the source's columns."""
        return self.source.column(self._aliases.setdefault((name, form), f"c{len(self._aliases)}"))

    def per_group(self, numbers: Floats, view: View | None = None) -> Expr:
        """Each row's own among one number a group. NaN is null, which compares with nothing.

        The groups are those of this query, or of another `view` of the same rows.
        """
        view, numbers = view or self._view, np.clip(np.asarray(numbers, float), -LARGEST, LARGEST)
        if not view.by:
            return self.source.literal(None if np.isnan(numbers[0]) else float(numbers[0]))
        alias = f"p{sum(map(len, self._group_numbers.values()))}"
        return self.source.column(self._group_numbers[view].setdefault(numbers.tobytes(), alias))

    def value_if(self, condition: Expr, value: Expr | None = None) -> Expr:
        """A value, or 1, where a condition holds. Elsewhere null, which aggregates pass over."""
        return self.source.when([(condition, self.source.literal(1.0) if value is None else value)])

    def is_null(self, value: Expr) -> Expr:
        """Whether a value is null."""
        return self.source.call("is_null", value)

    def rows(self, values: Mapping[str, Expr], share: float = 1.0) -> Rows:
        """The view's rows, or a seeded `share` of them, with these values and with `GROUP`."""
        source, conditions = self.source, [term(self) for term in self._view.where]
        others = [view for view in self._group_numbers if view is not self._view]
        id_columns = {self._view: GROUP} | {view: f"g{at}" for at, view in enumerate(others)}
        ids = {alias: self._group_id(view) for view, alias in id_columns.items()}
        rows = source.project({alias: read for read, alias in self._aliases.items()}, share)
        if conditions:
            rows = source.where(rows, reduce(operator.and_, conditions))
        rows = source.select(rows, source.columns(*self._aliases.values()) | ids)
        for view, aliases in self._group_numbers.items():
            numbers = {alias: np.frombuffer(content) for content, alias in aliases.items()}
            lookup = pd.DataFrame({id_columns[view]: view.group_ids, **numbers})
            rows = source.join(rows, lookup, [id_columns[view]])
        return source.select(rows, {**values, GROUP: source.column(GROUP)})

    def _group_id(self, view: View) -> Expr:
        """One text for all the `by` columns, since nulls would not match in a join."""
        source, parts = self.source, []
        for cell in map(self.column, view.by):
            text = source.call(
                "concat", source.literal(f"{_SEPARATOR}="), source.call("as_text", cell)
            )
            parts.append(source.when([(self.is_null(cell), source.literal(_SEPARATOR))], text))
        return source.call("concat", *parts) if parts else source.literal(0)
