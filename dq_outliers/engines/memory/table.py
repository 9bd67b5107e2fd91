"""The engine for tables that are already in memory, which can answer every rule."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dq_outliers import limits
from dq_outliers.engines.header import header_of
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.memory.group_index import GroupIndex, combined_codes
from dq_outliers.engines.memory.grouped_values import GroupedNumbers
from dq_outliers.engines.memory.hashing import mix_bits
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.memory.top_values import top_values, top_values_by_group
from dq_outliers.engines.memory.values import WholeNumbers
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.row_names import RowNames
from dq_outliers.engines.table import Condition, Flags, Groups, Table
from dq_outliers.engines.types import ORDERED, ColumnType
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    LazyArray,
    count_codes,
    sample_positions,
    true_positions,
)
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.ellipsoid import Ellipsoid

_Answer = TypeVar("_Answer")
_COLUMNS_A_THREAD = 3
_GLANCE = 256
_SKETCHED_ROWS = 500_000


class MemoryTable(Table):
    """A pandas frame, or some of its rows. Flags always count positions in the whole frame."""

    def __init__(
        self,
        frame: pd.DataFrame,
        key: Sequence[str] = (),
        *,
        positional: bool = True,
        redact: bool = False,
    ) -> None:
        """A frame is not `positional` if its rows came from an engine, in no lasting order."""
        self.frame, self._redact = frame, redact
        self._root: MemoryTable | None = None
        self.notes = FileNotes.of(frame)
        self.names, self._places, self.repeated = header_of(frame.columns)
        self.key = [name for name in key if name in self._places and not redact]
        self.positional = positional
        self._become(None, ())

    @property
    def root(self) -> MemoryTable:
        """The whole table. It holds no reference to itself, so that its arrays are freed at once."""
        return self._root or self

    @property
    def row_names(self) -> RowNames:
        return RowNames(self.root, self._redact)

    def _become(self, rows: Ints | None, by: tuple[str, ...]) -> None:
        self.rows, self._by = rows, by
        self._row_count = len(self.frame) if rows is None else len(rows)
        self.known: dict[Hashable, Any] = {}
        self._columns: dict[str, Column] = {}
        self._views: dict[Hashable, MemoryTable] = {}
        self._lock = threading.Lock()

    def take(self, rows: Ints | None, by: tuple[str, ...] = ()) -> MemoryTable:
        """Some rows, by position in this table, in the order given."""
        part = object.__new__(MemoryTable)
        vars(part).update({k: v for k, v in vars(self).items() if k not in ("layout", "groups")})
        part._root = self.root
        part._become(self.rows if rows is None else self.in_root(rows), by)
        if rows is None:
            part._columns = self._columns
        return part

    def in_root(self, rows: Ints) -> Ints:
        return rows if self.rows is None else self.rows[rows]

    def flags(
        self, rows: Ints, badness: Floats | LazyArray | None = None, groups: Ints | None = None
    ) -> Flags:
        badness = np.broadcast_to(0.0, len(rows)) if badness is None else badness
        return Flags(len(rows), self.root, self.in_root(rows), badness, groups)

    def row_name(self, row: int) -> str:
        return self.row_names.one(int(self.in_root(np.array([row]))[0]))

    def stretch_name(self, first: int, last: int) -> str:
        return self.row_names.stretch(*map(int, self.in_root(np.array([first, last]))))

    def column(self, name: str) -> Column:
        if name not in self._columns:
            if self.rows is None:
                self._columns[name] = Column(self.frame.iloc[:, self._places[name]])
            else:
                self._columns[name] = self.root.column(name).take(self.rows)
        return self._columns[name]

    def matrix(self, names: Sequence[str]) -> Floats:
        matrix = np.empty((self.row_count, len(names)), order="F")
        for place, name in enumerate(names):
            matrix[:, place] = self.column(name).raw()
        return matrix

    @property
    def row_count(self) -> int:
        return self._row_count

    @cached_property
    def layout(self) -> GroupIndex:
        codes = combined_codes([self.column(name) for name in self._by])
        if len(codes) and codes.max() >= limits.GROUPS:
            raise PreconditionFailed(
                f"`by` makes more than the limit of {limits.GROUPS:,} groups.", *self._by
            )
        return GroupIndex(codes)

    @cached_property
    def groups(self) -> Groups:
        if not self._by:
            return Groups(np.array([self.row_count]))

        def values(group: int) -> list[Any]:
            return [self.column(name).cell(self.layout.first_rows[group]) for name in self._by]

        return Groups(self.layout.sizes, self._by, values)

    def parts(self) -> list[MemoryTable]:
        """Each group as a table of its own, for rules that take one at a time."""
        if len(self.groups) > limits.PARTS:
            raise PreconditionFailed(
                f"This rule judges at most {limits.PARTS:,} groups.", *self._by
            )
        return [self.take(rows) for rows in self.layout.members()] if self._by else [self]

    def has(self, name: str) -> bool:
        return name in self._places

    def type_of(self, name: str) -> ColumnType:
        return self.root.column(name).type

    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> MemoryTable:
        if not where and by == self._by:
            return self
        with self._lock:
            if (where, by) not in self._views:
                meets = [self.meets(condition) for condition in where]
                rows = true_positions(np.logical_and.reduce(meets)) if where else None
                self._views[where, by] = self.take(rows, by)
            return self._views[where, by]

    def meets(self, condition: Condition) -> Bools:
        column = self.column(condition.column)
        _, values, low, high = condition.typed(column.type)
        cells, missing = column.series, column.missing()
        if values:
            given = [value for value in values if value is not None]
            found = cells.isin(given).to_numpy(bool) if given else False
            return np.where(missing, None in values, found)
        cells = cells if column.type.kind in (*ORDERED, "boolean") else cells.astype("string")
        inside = ~missing
        for bound, compare in ((low, cells.ge), (high, cells.le)):
            if bound is not None and inside.any():
                inside &= compare(bound).to_numpy(bool, na_value=False)
        return inside

    def holding(self, condition: Condition) -> Flags:
        return self.flags(true_positions(self.meets(condition)))

    def numbers(self, name: str) -> Numbers:
        return (GroupedNumbers if self._by else WholeNumbers)(self, name)

    def _count(self, mask: Bools) -> Ints:
        if not self._by:
            return np.array([np.count_nonzero(mask)])
        return count_codes(self.layout.codes[mask], len(self.groups))

    def non_null_count(self, name: str) -> Ints:
        if (key := (name, "present")) not in self.known:
            self.known[key] = self.groups.sizes - self._count(self.column(name).missing())
        present: Ints = self.known[key]
        return present

    def varies(self, name: str) -> Bools:
        if not self._by and self.row_count > _GLANCE and self.at_most(_GLANCE).varies(name)[0]:
            return np.array([True])
        codes = self.column(name).codes().codes
        if not self._by:
            return np.array([codes.max(initial=0) > 0])
        groups, some = self.layout.codes, np.full(len(self.groups), -1)
        np.maximum.at(some, groups, codes)
        return self._count((codes >= 0) & (codes != some[groups])) > 0

    def top_values(self, name: str, most: int) -> list[list[tuple[Any, int]]]:
        column = self.column(name)
        if self._by:
            return top_values_by_group(column, self.layout.members(), most)
        return [top_values(column, most)]

    def signature(self, name: str, thorough: bool) -> Sequence[Any]:
        table = self if thorough or self._by else self.at_most(_GLANCE)
        column, sums = table.column(name), np.zeros(len(table.groups), np.uint64)
        for block in chunks(table.row_count):
            hashes = mix_bits(
                column.take(block).hashes() + np.arange(block.start, block.stop, dtype=np.uint64)
            )
            if self._by:
                np.add.at(sums, self.layout.codes[block], hashes)
            else:
                sums += hashes.sum()
        return list(sums.tolist())

    def mismatches(self, first: str, second: str) -> Ints:
        return self._count(self.column(first).differs(self.column(second)))

    def beyond(self, names: Sequence[str], shape: Ellipsoid, cut: float) -> tuple[int, Flags]:
        values = self.matrix(names)
        complete = ~np.isnan(values).any(axis=1)
        squared = shape.squared_distances(values)
        rows = np.flatnonzero(complete & (squared > cut))
        return int(complete.sum()), self.flags(rows, squared[rows])

    def type_mismatches(self, name: str) -> Flags | None:
        strays = self.column(name).type_mismatches
        return None if strays is None else self.flags(np.flatnonzero(strays))

    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> MemoryTable:
        if not order_by:
            return self
        keys = pd.DataFrame({at: self.column(n).series.array for at, n in enumerate(order_by)})
        return self.take(keys.sort_values(list(keys), kind="stable").index.to_numpy(), self._by)

    def sample(self, names: Sequence[str]) -> MemoryTable:
        return self

    def sketch(self, name: str) -> Floats:
        return self.at_most(_SKETCHED_ROWS).column(name).sorted_finite()

    def at_most(self, rows: int) -> MemoryTable:
        """This table, or a seeded sample of it in the same order."""
        if self.row_count <= rows:
            return self
        if rows not in self._views:
            self._views[rows] = self.take(sample_positions(self.row_count, rows))
        return self._views[rows]

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        with np.errstate(all="ignore"):
            return self.each(lambda task: task(), tasks)

    def each(self, ask: Callable[[Any], _Answer], items: Sequence[Any]) -> list[_Answer]:
        return map_threads(ask, items, self.threads)

    @property
    def threads(self) -> int:
        """Each needs a few columns' worth of memory, so a narrow table shares out blocks instead."""
        return min(threads_for(self.row_count), len(self.names) // _COLUMNS_A_THREAD)


def numbers_of(values: Floats, *, is_sorted: bool = False) -> Numbers:
    """The statistics of a plain array. If that is finite and ascending, no search is needed."""
    table = MemoryTable(pd.DataFrame(values[:, None], copy=False))
    return WholeNumbers(table, "0").sorted_as(values) if is_sorted else table.numbers("0")
