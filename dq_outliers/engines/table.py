"""The table that a rule sees. Each backend fills in how the answers are computed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.expressions import Values
from dq_outliers.engines.groups import Groups
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.predicates import AnyOf, AtPositions, Condition, Predicate
from dq_outliers.engines.row_names import RowNames
from dq_outliers.engines.statistics import CountBySegment, NonNullCount, SegmentCounts, Statistic
from dq_outliers.engines.types import ColumnType, Units
from dq_outliers.errors import NoRowOrder
from dq_outliers.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    LazyArray,
    top_positions,
    true_positions,
)
from dq_outliers.numerics.row_matrix import RowMatrix

_Answer = TypeVar("_Answer")
_Item = TypeVar("_Item")

_RANKED_AT_ONCE = 100
"""The worst rows are found once for this many, which covers a result's default `max_rows`."""


class Table(ABC):
    """Rows, perhaps a subset and perhaps in groups, wherever they live."""

    names: Sequence[str]
    """The columns, in order."""
    key: Sequence[str]
    """The columns by which people know a row."""
    notes: FileNotes = FileNotes()
    """What the reader found, if the table came from a file."""
    repeated: Mapping[str, int] = {}
    """How many columns share each label that is not unique."""
    _answers: dict[Hashable, Any]

    @property
    @abstractmethod
    def groups(self) -> Groups:
        """How `by` divides the rows."""

    @property
    def row_count(self) -> int:
        """How many rows there are, in all groups."""
        return int(self.groups.sizes.sum())

    @property
    def local(self) -> LocalTable | None:
        """The rows if they are at hand already, so that looking at them costs no query."""
        return None

    @property
    @abstractmethod
    def has_order(self) -> bool:
        """Whether the rows have an order of their own, as those of a frame or a file do."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether there is such a column."""

    @abstractmethod
    def type_of(self, name: str) -> ColumnType:
        """What a column holds."""

    @abstractmethod
    def units(self, name: str) -> Units:
        """How a column's values map to the floats of its statistics."""

    @abstractmethod
    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> Table:
        """The rows that meet every condition, in new groups. Equal views share their statistics."""

    def get(self, statistic: Statistic[_Answer]) -> _Answer:
        """The answer to a statistic, which is computed once however many rules ask."""
        if not statistic.is_cached:
            return self._compute(statistic)
        answer: _Answer | None = self._answers.get(statistic)
        if answer is None:
            answer = self._answers[statistic] = self._compute(statistic)
        return answer

    @abstractmethod
    def _compute(self, statistic: Statistic[_Answer]) -> _Answer: ...

    def first_flagged(
        self, predicate: Predicate, names: Sequence[str], most: int
    ) -> pd.DataFrame | None:
        """On an engine, the first rows that it finds to meet a predicate, as it stores them."""
        return None

    def flagged_query(self, predicate: Predicate, names: Sequence[str]) -> str | None:
        """In a database, a statement that selects every row that meets a predicate."""
        return None

    def numbers(self, name: str) -> Numbers:
        """The statistics of a column of numbers, dates or durations."""
        return Numbers(self, name)

    def non_null_count(self, name: str) -> Ints:
        """How many cells of a column are not missing, in each group."""
        return self.get(NonNullCount(name))

    def workspace(self, values: Values) -> object:
        """Whatever the backend would reuse between statistics of these values, while it is held."""
        return None

    @abstractmethod
    def flag(self, predicate: Predicate) -> Flags:
        """The rows that meet a predicate."""

    @abstractmethod
    def type_mismatches(self, name: str) -> Flags | None:
        """The cells of a column of numbers or dates that are something else, if there are any."""

    @abstractmethod
    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> LocalTable:
        """Every row in memory. With `order_by`, even an empty one, the rows must have an order.

        Raises:
            NoRowOrder: If they have none.
            TooManyCells: If they are on an engine, and past the limit.
        """

    def stretches(self, names: Sequence[str]) -> Iterator[LocalTable]:
        """Every row in order, as few tables in turn as the limit on fetched cells allows."""
        yield self.fetch(names, ())

    def repeats(self, names: Sequence[str]) -> Flags:
        """The rows that repeat another in some columns, for a table that is too long to fetch."""
        raise NotImplementedError

    def require_order(self, order_by: Sequence[str] | None) -> None:
        """Raise `NoRowOrder` if an order is needed, and neither given nor the table's own."""
        if order_by is not None and not order_by and not self.has_order:
            raise NoRowOrder("Rows on an engine have no order. Give this rule `order_by`.")

    @abstractmethod
    def sample(self, names: Sequence[str]) -> LocalTable:
        """The rows that a fit may use: all that are at hand, or an engine's seeded sample."""

    @abstractmethod
    def excerpt(self, names: Sequence[str], most: int) -> pd.DataFrame:
        """A copy of at most so many rows that costs no scan, and so need not be a fair sample."""

    def snapshot(self) -> AbstractContextManager[Any]:
        """Within this block, every statistic is of the same data, as far as the engine allows."""
        return nullcontext()

    @abstractmethod
    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """Carry out tasks that ask this table for statistics, as cheaply as the engine can.

        An engine starts a task again when its statistics arrive, so it must have no side effects.
        """

    @abstractmethod
    def each(self, ask: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        """Within a task, ask independent questions, so that an engine can answer them together."""


class LocalTable(Table):
    """Rows that are in memory, which rules can read as arrays."""

    @property
    def local(self) -> LocalTable:
        """This table itself."""
        return self

    @property
    @abstractmethod
    def root(self) -> LocalTable:
        """The whole table, of which this may be some rows."""

    @property
    @abstractmethod
    def row_names(self) -> RowNames:
        """How to name a row, given its position in `root`."""

    @abstractmethod
    def in_root(self, rows: Ints) -> Ints:
        """Positions in this table as positions in `root`."""

    @abstractmethod
    def column(self, name: str) -> Column:
        """A column as arrays."""

    @abstractmethod
    def matrix(self, names: Sequence[str]) -> Floats:
        """A copy of some columns as floats, side by side."""

    @abstractmethod
    def row_matrix(self, names: Sequence[str]) -> RowMatrix:
        """Like `matrix`, for a table that may be too long to copy."""

    @abstractmethod
    def meets(self, condition: Condition) -> Bools:
        """Which rows meet a condition."""

    @abstractmethod
    def take(self, rows: Ints) -> LocalTable:
        """Some rows, by position in this table, in the order given."""

    @abstractmethod
    def at_most(self, rows: int) -> LocalTable:
        """This table or, if it is longer, a seeded sample of it in the same order."""

    @property
    @abstractmethod
    def group_codes(self) -> Ints:
        """Each row's group."""

    @abstractmethod
    def split_groups(self) -> Sequence[LocalTable]:
        """Each group as a table of its own, for rules that take one at a time."""

    def flag_rows(self, rows: Ints, scores: Floats | LazyArray | None = None) -> Flags:
        """Flags for rows that a rule picked by position. Without scores, all are equally bad."""
        rows = self.in_root(rows)
        return Flags.of_all(self, AtPositions(rows), rows, scores)

    def row_name(self, row: int) -> str:
        """A row of this table, as a sentence names it."""
        return self.row_names.one(int(self.in_root(np.array([row]))[0]))

    def stretch_name(self, first: int, last: int) -> str:
        """Consecutive rows of this table, as a sentence names them."""
        return self.row_names.stretch(*self.in_root(np.array([first, last])).tolist())


@dataclass(frozen=True)
class Flags:
    """The `count` rows of a `table` that meet a `predicate`.

    Those that can be shown are `rows` of `source`: all in memory, and the worst few on an engine.
    """

    table: Table
    predicate: Predicate
    count: int
    source: LocalTable
    rows: Ints
    scores: Floats | LazyArray
    """For each of `rows`, how bad it is. Greater is worse."""
    groups: Ints | None = None
    """For each of `rows`, its group in `table`, if the predicate knows of groups."""

    @classmethod
    def of_all(
        cls,
        table: LocalTable,
        predicate: Predicate,
        rows: Ints,
        scores: Floats | LazyArray | None = None,
        groups: Ints | None = None,
    ) -> Flags:
        """Flags whose rows are all known, by position in the whole table."""
        scores = np.broadcast_to(0.0, len(rows)) if scores is None else scores
        return cls(table, predicate, len(rows), table.root, rows, scores, groups)

    @property
    def has_positions(self) -> bool:
        """Whether `rows` are positions in the caller's own table."""
        return self.source.row_names.positional

    def worst(self, most: int) -> Ints:
        """Indices into `rows`, worst first. Equally bad rows keep their order."""
        return self._ranked[:most] if most <= _RANKED_AT_ONCE else top_positions(self.scores, most)

    @property
    def worst_group(self) -> int:
        """The group of the worst row, or 0 if there is none."""
        return (
            int(self.groups[self.worst(1)[0]]) if self.groups is not None and len(self.rows) else 0
        )

    @cached_attribute
    def _ranked(self) -> Ints:
        return top_positions(self.scores, _RANKED_AT_ONCE)

    def count_by(self, columns: Sequence[str]) -> SegmentCounts:
        """How many flagged rows each combination of some columns' values has, on any engine.

        A rule that fetched its rows from an engine can be counted only by the columns fetched.
        """
        return self.table.get(CountBySegment(self.predicate, tuple(columns)))


def union(parts: Sequence[Flags]) -> Flags | None:
    """The rows that any of the parts flags, each once and with its worst score."""
    if len(parts) < 2:
        return parts[0] if parts else None
    first = parts[0]
    if all(part.source is first.source for part in parts):
        return _union_of_positions(parts)
    if all(part.table is first.table for part in parts):
        return first.table.flag(AnyOf(tuple(part.predicate for part in parts)))
    return max(parts, key=lambda part: part.count)  # rows fetched apart cannot be matched up


def _union_of_positions(parts: Sequence[Flags]) -> Flags:
    source = parts[0].source
    is_flagged = np.zeros(source.row_count, bool)
    for part in parts:
        is_flagged[part.rows] = True
    rows = true_positions(is_flagged)
    if not any(part.scores[:].any() for part in parts):
        return source.flag_rows(rows)
    worst = np.full(len(is_flagged), -np.inf)
    for part in parts:
        worst[part.rows] = np.fmax(worst[part.rows], part.scores[:])
    return source.flag_rows(rows, worst[rows])
