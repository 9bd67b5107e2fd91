"""A table that stays in its engine.

Only aggregates and capped examples come back, unless a rule needs the values themselves and they
are few enough to fetch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, singledispatch
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dq_outliers import limits
from dq_outliers.engines.expressions import Values
from dq_outliers.engines.groups import Groups
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.predicates import Condition, Predicate, TypeMismatch
from dq_outliers.engines.pushdown.batcher import QueryBatcher
from dq_outliers.engines.pushdown.predicates import condition_term, translate_predicate
from dq_outliers.engines.pushdown.query import GROUP, View
from dq_outliers.engines.pushdown.restoring import restore_type
from dq_outliers.engines.pushdown.scans import Fetch, FirstRows, RepeatedValues, Scans, WorstRows
from dq_outliers.engines.pushdown.source import Source
from dq_outliers.engines.pushdown.values import EngineColumn, EngineValues
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import Flags, LocalTable, Table
from dq_outliers.engines.types import LARGE_INTEGER, ORDERED, ColumnType, Units
from dq_outliers.errors import PreconditionFailed, TooManyCells

_Answer = TypeVar("_Answer")

_LARGEST_ORIGIN = 2**63 - 1024
"""The largest float that a 64-bit integer can hold."""


@singledispatch
def translate(statistic: Statistic[Any], table: Any) -> Any:
    """A statistic of a `PushdownTable`. Each translation registers itself here."""
    return statistic.derive(table)


class PushdownTable(Table):
    """A source's rows, or those that meet some conditions, perhaps in groups."""

    _row_labels: tuple[str, ...] = ()
    """Hidden columns that come back with every row. The first gives the rows their order."""

    def __init__(
        self,
        source: Source,
        key: Sequence[str],
        examples: int,
        root: PushdownTable | None = None,
        where: tuple[Condition, ...] = (),
        by: tuple[str, ...] = (),
    ) -> None:
        """`examples` is how many flagged rows come back. The other options are for `view`."""
        self._root: PushdownTable = root or self
        self._source, self._examples, self._where, self._by = source, examples, where, by
        self.key = [name for name in key if name in source.types]
        self.names = [name for name in source.types if name not in self._row_labels]
        self._answers = {}
        self._fetched: dict[Fetch, LocalTable] = {}
        self._batcher: QueryBatcher = root._batcher if root else QueryBatcher(source)
        self._views: dict[Hashable, PushdownTable] = root._views if root else {((), ()): self}
        self._columns: dict[tuple[str, int], EngineColumn] = root._columns if root else {}
        conditions = [condition_term(one, source.types[one.column]) for one in where]
        self._first_scans = Scans(View(source, conditions, by), self._batcher)

    @cached_property
    def scans(self) -> Scans:
        """The queries on this view. Those by group must wait until the groups are known."""
        if not self._by:
            return self._first_scans
        ids = self._group_sizes()[GROUP].tolist()
        return Scans(replace(self._first_scans.view, group_ids=ids), self._batcher)

    @cached_property
    def groups(self) -> Groups:
        """In the order of their values as text."""
        if not self._by:
            return Groups(self.scans.count("rows", lambda query: query.source.literal(1)))
        found = self._group_sizes()
        cells = found[[f"k{at}" for at in range(len(self._by))]].set_axis(self._by, axis=1)
        values = self._in_memory(cells)
        sizes = np.array(found["size"].tolist(), int)
        return Groups(sizes, self._by, [values.column(name) for name in self._by])

    def _group_sizes(self) -> pd.DataFrame:
        found = self._first_scans.group_sizes(limits.ENGINE_GROUPS + 1)
        if len(found) > limits.ENGINE_GROUPS:
            raise PreconditionFailed(
                f"On an engine, `by` may make at most {limits.ENGINE_GROUPS:,} groups.", *self._by
            )
        return found

    @property
    def has_order(self) -> bool:
        """An engine returns rows in any order."""
        return bool(self._row_labels)

    def has(self, name: str) -> bool:
        """Looked up in the schema."""
        return name in self._source.types

    def type_of(self, name: str) -> ColumnType:
        """As the engine declares it."""
        return self._source.types[name]

    def units(self, name: str) -> Units:
        """Integers too large for a float count from about their median."""
        column_type, root = self.type_of(name), self._root
        if not column_type.integer:
            return Units(column_type)
        rounded = EngineValues.of_column(root.scans, self.engine_column(name, origin=0))
        count, _, (low,), (high,) = rounded.extent()
        if max(-low, high) > LARGE_INTEGER:
            middle = rounded.order_statistics(count[None] // 2, count, root.row_count).item()
            if abs(middle) > LARGE_INTEGER:
                return Units(column_type, int(np.clip(middle, -_LARGEST_ORIGIN, _LARGEST_ORIGIN)))
        return Units(column_type)

    def engine_column(self, name: str, origin: int | None = None) -> EngineColumn:
        """A column as floats, which count from the origin of its `units` unless one is given."""
        origin = self.units(name).origin if origin is None else origin
        column = EngineColumn(name, origin, self.type_of(name).integer)
        return self._columns.setdefault((name, origin), column)

    def values(self, values: Values) -> EngineValues:
        """The scans over some values."""
        if isinstance(values, str):
            return EngineValues.of_column(self.scans, self.engine_column(values))
        return self.values(values.of).made_into(values)

    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> PushdownTable:
        """It shares this table's batcher, and sends no query by itself."""
        where = self._where + where
        if (where, by) not in self._views:
            self._views[where, by] = type(self)(
                self._source, self.key, self._examples, self._root, where, by
            )
        return self._views[where, by]

    def _compute(self, statistic: Statistic[_Answer]) -> _Answer:
        answer: _Answer = translate(statistic, self)
        return answer

    def flag(self, predicate: Predicate) -> Flags:
        """The count is exact, and the worst few rows come back with their key."""
        score, columns = translate_predicate(predicate, self)
        count = int(self.scans.count(predicate, score).sum())
        key = [*self._row_labels, *self.key]
        if count:
            question = WorstRows(score, key, columns, self._examples)
            cells, scores, groups = self.scans.examples(predicate, question)
        else:
            cells = pd.DataFrame(columns=list(dict.fromkeys([*key, *columns])))
            scores, groups = np.zeros(0), np.zeros(0, int)
        rows = np.arange(len(cells))
        return Flags(self, predicate, count, self._in_memory(cells), rows, scores, groups)

    def first_flagged(self, predicate: Predicate, names: Sequence[str], most: int) -> pd.DataFrame:
        """From a scan that stops once it has enough."""
        question = FirstRows(translate_predicate(predicate, self).score, names, most)
        return self.scans.first_flagged((predicate, tuple(names), most), question)

    def flagged_query(self, predicate: Predicate, names: Sequence[str]) -> str | None:
        """It holds the fences that were found, and so does not depend on this run."""
        rows = self.scans.flagged_rows(translate_predicate(predicate, self).score, names)
        return self._source.as_sql(rows, names)

    def type_mismatches(self, name: str) -> Flags | None:
        """Only an engine with dynamic types can have any."""
        if not self._source.may_have_mismatches(name) or self.type_of(name).kind not in ORDERED:
            return None
        flags = self.flag(TypeMismatch(name))
        return flags if flags.count else None

    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> LocalTable:
        """Refused past the limit on cells, and without an order where one is needed."""
        self.require_order(order_by)
        columns = self._with_key_and_groups([*names, *(order_by or ())])
        cells = self._cells_in(columns)
        if cells > limits.FETCHED_CELLS:
            raise TooManyCells(
                f"This rule needs the values themselves, and {cells:,} cells are more than the"
                f" {limits.FETCHED_CELLS:,} that are fetched from an engine. Narrow it with"
                " `columns` or `where`."
            )
        return self._fetch(Fetch(columns, tuple(order_by or ())))

    def repeats(self, names: Sequence[str]) -> Flags:
        """The count is exact. One row of each of the largest sets comes back."""
        question = RepeatedValues(tuple(names), self._row_labels, self._examples)
        count, cells, sizes = self._first_scans.repeats(question)
        examples = self._in_memory(cells)
        return replace(examples.flag_rows(np.arange(len(cells)), sizes), count=count)

    def sample(self, names: Sequence[str]) -> LocalTable:
        """Within the limits on sampled rows and on fetched cells."""
        columns = self._with_key_and_groups(names)
        most = min(
            limits.SAMPLED_ROWS,
            limits.FETCHED_CELLS * self.row_count // max(self._cells_in(columns), 1),
        )
        return self._fetch(Fetch(columns, share=min(1.0, most / max(self.row_count, 1))))

    def excerpt(self, names: Sequence[str], most: int) -> pd.DataFrame:
        """The first rows that the engine finds. Of text, only where it is missing comes back."""
        hidden = tuple(name for name in names if self.type_of(name).kind not in ORDERED)
        cells = self._first_scans.fetch(Fetch(tuple(names), limit=most, hidden=hidden))
        return self._typed(cells, as_given=hidden)

    def _cells_in(self, names: Sequence[str]) -> int:
        return self.row_count * len(names)

    def _with_key_and_groups(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*names, *self._by, *self.key]))

    def _fetch(self, question: Fetch) -> LocalTable:
        if question not in self._fetched:
            labelled = question._replace(
                columns=(*question.columns, *self._row_labels),
                order_by=(*question.order_by, *self._row_labels[:1]),
            )
            rows = self._in_memory(self._first_scans.fetch(labelled))
            self._fetched[question] = rows.view(by=self._by)
        return self._fetched[question]

    def _in_memory(self, cells: pd.DataFrame) -> MemoryTable:
        return MemoryTable(self._typed(cells), self.key, positional=False)

    def _typed(self, cells: pd.DataFrame, as_given: Sequence[str] = ()) -> pd.DataFrame:
        return pd.DataFrame(
            {
                name: column if name in as_given else self._restored(name, column)
                for name, column in cells.reset_index(drop=True).items()
            }
        )

    def _restored(self, name: str, cells: pd.Series) -> pd.Series:
        return restore_type(cells, self.type_of(name), self._source.may_have_mismatches(name))

    def snapshot(self) -> AbstractContextManager[Any]:
        """One transaction, in a database."""
        return self._source.session()

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """Their questions share scans."""
        return self._batcher.run(tasks)

    def each(self, ask: Callable[[Any], _Answer], items: Sequence[Any]) -> list[_Answer]:
        """Their questions share scans."""
        return self._first_scans.together(ask, items)
