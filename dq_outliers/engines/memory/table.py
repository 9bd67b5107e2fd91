"""The backend for a pandas frame, which can answer every rule."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import singledispatch
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from dq_outliers import limits
from dq_outliers.caching import cached_attribute
from dq_outliers.engines.expressions import Values, column_name
from dq_outliers.engines.groups import Groups
from dq_outliers.engines.header import header_of
from dq_outliers.engines.memory.blocks import map_blocks
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.group_index import GroupIndex, combined_codes
from dq_outliers.engines.memory.grouped_values import GroupedValues
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.memory.values import MemoryValues, UngroupedValues
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.predicates import Condition, IsIn, Predicate, TypeMismatch
from dq_outliers.engines.row_names import RowNames
from dq_outliers.engines.statistics import CountAndRange, Statistic
from dq_outliers.engines.table import Flags, LocalTable
from dq_outliers.engines.types import ORDERED, ColumnType, Units
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    count_codes,
    sample_positions,
    true_positions,
)
from dq_outliers.numerics.row_matrix import RowMatrix

_Answer = TypeVar("_Answer")

ARRAY = "0"
"""The name that pandas gives the column of a plain array."""

_COLUMNS_A_THREAD = 3
"""A thread needs about this many columns' worth of memory, and a run should need less than its
table. So a narrower table gets one task at a time, whose blocks the threads share instead."""


@singledispatch
def compute(statistic: Statistic[Any], table: Any) -> Any:
    """A statistic of a `MemoryTable`. Each translation registers itself here."""
    return statistic.derive(table)


@singledispatch
def match(predicate: Predicate, table: Any) -> Flags:
    """The rows of a `MemoryTable` that meet a predicate. Each translation registers itself here."""
    raise NotImplementedError(
        f"{type(predicate).__name__} has no translation for a table in memory."
    )


class MemoryTable(LocalTable):
    """A pandas frame, or some of its rows."""

    def __init__(
        self,
        frame: pd.DataFrame,
        key: Sequence[str] = (),
        *,
        positional: bool = True,
        redact: bool = False,
        positions: Ints | None = None,
    ) -> None:
        """A frame is not `positional` if its rows came from an engine.

        They are then in no lasting order, unless they have `positions` in a file.
        """
        self._positions = positions
        self._frame, self._positional, self._redact = frame, positional, redact
        self._root: MemoryTable | None = None
        self.notes = FileNotes.of(frame)
        self.names, self._places, self.repeated, self._names_are_labels = header_of(frame.columns)
        self.key = [] if redact else [name for name in key if name in self._places]
        self._select(None, ())

    @classmethod
    def of_array(cls, values: Floats) -> MemoryTable:
        """A plain array, without a copy, as a table whose one column is named `ARRAY`."""
        return cls(pd.DataFrame(values[:, None], copy=False))

    def _select(self, rows: Ints | None, by: tuple[str, ...]) -> None:
        """Stand for these rows of the frame (None is all), with nothing known of them yet."""
        self._rows, self._by = rows, by
        self._row_count = len(self._frame) if rows is None else len(rows)
        self._answers = {}
        self._groups: Groups | None = None
        self._group_index: GroupIndex | None = None
        self._columns: dict[str, PandasColumn] = {}
        self._values: WeakValueDictionary[Values, MemoryValues] = WeakValueDictionary()
        self._views: dict[Hashable, MemoryTable] = {}
        self._lock = threading.RLock()

    def _subset(self, rows: Ints | None, by: tuple[str, ...]) -> MemoryTable:
        subset = object.__new__(MemoryTable)
        vars(subset).update(vars(self))
        subset._root = self.root
        subset._select(self._rows if rows is None else self.in_root(rows), by)
        if rows is None:
            subset._columns = self._columns
        return subset

    @property
    def root(self) -> MemoryTable:
        """The whole table. It holds no reference to itself, so that its arrays are freed at once."""
        return self._root or self

    @cached_attribute
    def row_names(self) -> RowNames:
        """Made from the frame's index and key columns, and shared by all its subsets."""
        key = {name: self.root.column(name) for name in self.key}
        index, from_file = self._frame.index, self.notes.from_file
        return RowNames(index, key, from_file, self._positional, self._redact, self._positions)

    @property
    def has_order(self) -> bool:
        """Unless the rows came from a database."""
        return self._positional or self._positions is not None

    @property
    def row_count(self) -> int:
        """Known without a pass."""
        return self._row_count

    def in_root(self, rows: Ints) -> Ints:
        """Looked up among this table's own positions."""
        return rows if self._rows is None else self._rows[rows]

    def has(self, name: str) -> bool:
        """Looked up in the header."""
        return name in self._places

    def type_of(self, name: str) -> ColumnType:
        """Inferred from the whole column, whichever rows this table has."""
        return self.root.column(name).type

    def units(self, name: str) -> Units:
        """Those of the whole column, whichever rows this table has."""
        return self.root.column(name).units

    def column(self, name: str) -> PandasColumn:
        """Wrapped on first use, without a copy."""
        if name not in self._columns:
            if self._rows is None:
                self._columns[name] = PandasColumn(self._series(name))
            else:
                self._columns[name] = self.root.column(name).take(self._rows)
        return self._columns[name]

    def _series(self, name: str) -> pd.Series:
        # pandas finds a column by its label in half the time that it takes by position.
        if self._names_are_labels:
            return self._frame[name]
        return self._frame.iloc[:, self._places[name]]

    def matrix(self, names: Sequence[str]) -> Floats:
        """In column-major order."""
        matrix = np.empty((self.row_count, len(names)), order="F")
        for place, name in enumerate(names):
            matrix[:, place] = self.column(name).raw()
        return matrix

    def row_matrix(self, names: Sequence[str]) -> RowMatrix:
        """Read a block at a time, on threads."""
        readers = [self.column(name).floats for name in names]
        return RowMatrix(readers, self.row_count, mapper=map_blocks)

    @property
    def group_index(self) -> GroupIndex:
        """The rows arranged by group. Only a table with `by` has one."""
        with self._lock:
            if self._group_index is None:
                codes = combined_codes([self.column(name) for name in self._by])
                if len(codes) and codes.max() >= limits.GROUPS:
                    raise PreconditionFailed(
                        f"`by` makes more than the limit of {limits.GROUPS:,} groups.", *self._by
                    )
                self._group_index = GroupIndex(codes)
            return self._group_index

    @property
    def groups(self) -> Groups:
        """Read off the group index."""
        if self._groups is None and self._by:
            index, columns = self.group_index, [self.column(name) for name in self._by]
            self._groups = Groups(index.sizes, self._by, columns, lambda: index.first_rows)
        elif self._groups is None:
            self._groups = Groups(np.array([self.row_count]))
        return self._groups

    @property
    def group_codes(self) -> Ints:
        """All zero without `by`."""
        return self.group_index.codes if self._by else np.broadcast_to(0, self.row_count)

    def split_groups(self) -> list[MemoryTable]:
        """Refused for so many groups that Python's cost for each would take minutes."""
        if len(self.groups) > limits.LOOPED_GROUPS:
            raise PreconditionFailed(
                f"This rule judges at most {limits.LOOPED_GROUPS:,} groups.", *self._by
            )
        return [self.take(rows) for rows in self.group_index.members()] if self._by else [self]

    def count_rows(self, mask: Bools) -> Ints:
        """In how many rows of each group a mask is true."""
        if not self._by:
            return np.array([np.count_nonzero(mask)])
        return count_codes(self.group_codes[mask], len(self.groups))

    def take(self, rows: Ints) -> MemoryTable:
        """Without groups. Columns are gathered only when they are read."""
        return self._subset(rows, ())

    def at_most(self, rows: int) -> MemoryTable:
        """The sample is kept, so that rules share its columns."""
        if self.row_count <= rows:
            return self
        if rows not in self._views:
            self._views[rows] = self.take(sample_positions(self.row_count, rows))
        return self._views[rows]

    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> MemoryTable:
        """Made once, even if several threads ask."""
        if not where and by == self._by:
            return self
        with self._lock:
            if (where, by) not in self._views:
                masks = [self.meets(condition) for condition in where]
                rows = true_positions(np.logical_and.reduce(masks)) if where else None
                self._views[where, by] = self._subset(rows, by)
            return self._views[where, by]

    def meets(self, condition: Condition) -> Bools:
        """By pandas' own comparisons, in the column's type."""
        column = self.column(condition.column)
        cells, is_missing = column.series, column.missing()
        if isinstance(condition, IsIn):
            given = condition.in_type(column.type)
            is_given = cells.isin(given).to_numpy(bool) if given else False
            return np.where(is_missing, None in condition.values, is_given)
        if column.type.kind not in (*ORDERED, "boolean"):
            cells = cells.astype("string")
        is_inside = ~is_missing
        for compare, bound in condition.in_type(column.type):
            if is_inside.any():
                is_inside &= compare(cells, bound).to_numpy(bool, na_value=False)
        return is_inside

    def values(self, values: Values) -> MemoryValues:
        """The passes over some values. It is the same object for as long as anyone holds it."""
        found = self._values.get(values)
        if found is None:
            column = self.column(column_name(values))
            parent: Any = None if isinstance(values, str) else self.values(values.of)
            if self._by:
                found = GroupedValues(column, values, parent, self.group_index)
            else:
                found = UngroupedValues(column, values, parent)
            found.known_extent = self._answers.get(CountAndRange(values))
            self._values[values] = found
        return found

    def workspace(self, values: Values) -> MemoryValues:
        """Holding it keeps any sorted copy alive."""
        return self.values(values)

    def _compute(self, statistic: Statistic[_Answer]) -> _Answer:
        answer: _Answer = compute(statistic, self)
        return answer

    def flag(self, predicate: Predicate) -> Flags:
        """With the position of every row."""
        return match(predicate, self)

    def type_mismatches(self, name: str) -> Flags | None:
        """Only a column of objects can have any."""
        has_none = self.column(name).type_mismatches is None
        return None if has_none else self.flag(TypeMismatch(name))

    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> MemoryTable:
        """The rows are here already, and only need sorting."""
        self.require_order(order_by)
        if not order_by:
            return self
        keys = pd.DataFrame(
            {at: self.column(name).series.array for at, name in enumerate(order_by)}
        )
        return self._subset(keys.sort_values(list(keys), kind="stable").index.to_numpy(), self._by)

    def sample(self, names: Sequence[str]) -> MemoryTable:
        """All the rows."""
        return self

    def excerpt(self, names: Sequence[str], most: int) -> pd.DataFrame:
        """Rows spread evenly over the table."""
        frame = self._frame
        if len(names) < len(self.names):
            frame = frame.iloc[:, [self._places[name] for name in names]]
        rows = self.in_root(sample_positions(self.row_count, most))
        # Asked for all rows in their order, pandas would hand back the same buffers.
        is_whole = len(rows) == len(frame) and self._rows is None
        excerpt = frame.copy(deep=True) if is_whole else frame.take(rows)
        excerpt.index, excerpt.columns, excerpt.attrs = pd.RangeIndex(len(rows)), list(names), {}
        return excerpt

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """On threads. Overflow and 0 / 0 are expected on the way, so numpy keeps quiet of them."""
        with np.errstate(all="ignore"):
            return self.each(operator.call, tasks)

    def each(self, ask: Callable[[Any], _Answer], items: Sequence[Any]) -> list[_Answer]:
        """On threads, unless this is already one."""
        return map_threads(ask, items, self.threads)

    @property
    def threads(self) -> int:
        """How many columns may be worked on at once."""
        return min(threads_for(self.row_count), len(self.names) // _COLUMNS_A_THREAD)
