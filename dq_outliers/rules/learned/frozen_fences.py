"""The rule that holds a detector's fences on a reference."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import InputError, TooFew
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.fence_finding import Fences, encode_bounds, fence_finding
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Name, Scalar, Value


class Bounds(Value):
    """The fences of a column, or of one group of its rows."""

    column: Name
    group: list[str | None] = []
    lower: Scalar | None = None
    upper: Scalar | None = None


class FrozenFences(Detector, ColumnRule):
    """Flags values outside the fences that a detector found on a reference.

    Make one with any fence detector's `fit`. It judges a batch of any size, even a single row, and
    can see that a whole batch is wrong. A group that the reference lacked is a warning.

    >>> frozen = Hampel().fit([3, 1, 4, 2, 5, 3, 2, 4])
    >>> frozen.detect([90]).mask.tolist()
    [True]
    """

    accepts = ORDERED
    execution = "pushdown"

    fences: list[Bounds] = Field(
        min_length=1,
        description="Each has a `column`, the values of its `group` if any, `lower` and `upper`.",
    )

    @cached_property
    def _bounds(self) -> dict[str, dict[tuple[str | None, ...], Bounds]]:
        bounds: dict[str, dict[tuple[str | None, ...], Bounds]] = defaultdict(dict)
        for one in self.fences:
            bounds[one.column][tuple(one.group)] = one
        return dict(bounds)

    def model_post_init(self, context: Any) -> None:
        """Without `columns`, judge those that have fences."""
        if self.columns is None:
            object.__setattr__(
                self, "columns", list(dict.fromkeys(one.column for one in self.fences))
            )

    @classmethod
    def fit(cls, fitted: Sequence[list[Bounds]], options: Mapping[str, Any]) -> Self:
        """From the bounds in a reference's summary, and the options of the detector that found them."""
        if not any(fitted):
            raise InputError("The reference has no column with enough values to fit.")
        shared = {name: value for name, value in options.items() if name in cls.model_fields}
        return cls(**shared, fences=[bounds for of_column in fitted for bounds in of_column])

    def judge(self, table: Table, name: str) -> Finding:
        """Flag the values outside the stored fences of their group."""
        values, groups = table.numbers(name), table.groups
        if not table.non_null_count(name).any():
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        found = [self._bounds.get(name, {}).get(groups.key(group)) for group in range(len(groups))]
        fences = [
            encode_bounds(name, values.units, b.lower, b.upper) if b else (np.nan, np.nan)
            for b in found
        ]
        unseen = [group for group, bounds in enumerate(found) if not bounds]
        reason = None
        if unseen:
            where = (
                f" in {wording.counted(len(unseen), 'group')}, such as {groups.label(unseen[0])}"
            )
            reason = (
                f"The reference gave no fences for {wording.named(name)}{where if self.by else ''}."
            )
        return fence_finding(table, values, Fences(*np.array(fences).T), reason)
