"""Statistics of a column that is in memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.blocks import map_blocks, positions_where
from dq_outliers.engines.numbers import MeanAndDeviation, Numbers, Summary, badness, frozen, shared
from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Bools, Floats, Ints, LazyArray, finite_values
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import distance_of_rank, select
from dq_outliers.numerics.sequential_esd import Tails

if TYPE_CHECKING:
    from dq_outliers.engines.memory.table import MemoryTable

Beside = Callable[[Floats], Floats]
"""Arranges one number a group to meet some of the values."""

_SORTED_BELOW = 20_000


class MemoryNumbers(Numbers):
    """Arrays live only as long as this object; the table keeps just the statistics."""

    table: MemoryTable

    def __init__(self, table: MemoryTable, name: str) -> None:
        self.table, self.name, self._column = table, name, table.column(name)
        self.units = self._column.units
        self.key, self.known = name, table.known
        self._parent: Self | None = None
        self._change: Callable[[Floats, Beside], Floats] = lambda values, _: values
        # Of the parent, these are the distances from a centre, or the values above a floor.
        self._centre: Floats | None = None
        self._floor: Floats | None = None

    @property
    def count(self) -> Ints:
        if self._parent and self._centre is not None:
            return self._parent.count
        return self.summary().finite

    def distances(self, centre: Floats) -> Self:
        def measure(values: Floats, beside: Beside) -> Floats:
            distance = values - beside(centre)
            return np.abs(distance, out=distance)

        derived = self._derived(("distances", frozen(centre)), measure)
        derived._centre = centre
        return derived

    def between(self, low: Floats, high: Floats) -> Self:
        def keep(values: Floats, beside: Beside) -> Floats:
            return np.where((values > beside(low)) & (values < beside(high)), values, np.nan)

        derived = self._derived(("between", frozen([low, high])), keep)
        derived._floor = low
        return derived

    def _derived(self, key: Hashable, change: Callable[[Floats, Beside], Floats]) -> Self:
        derived = type(self)(self.table, self.name)
        derived.key, derived._parent, derived._change = (self.key, key), self, change
        return derived

    def _flags(self, rows: Ints, lower: Floats, upper: Floats, groups: Ints | None = None) -> Flags:
        column = self._column

        def measure(some: slice | Ints) -> Floats:
            at = 0 if groups is None else groups[some]
            with np.errstate(all="ignore"):
                return badness(column.floats(rows[some]), lower[at], upper[at])

        return self.table.flags(rows, LazyArray(measure, len(rows)), groups)


class WholeNumbers(MemoryNumbers):
    """One group, read in blocks so that long columns are never copied."""

    @cached_attribute
    def _raw(self) -> NDArray[Any]:
        # A column of a row-major frame is scattered, and every pass would pay for that.
        return np.ascontiguousarray(self._column.raw())

    def _read(self, rows: slice | Ints) -> Floats:
        if self._parent:
            return self._change(self._parent._read(rows), np.asarray)
        values = self._raw[rows].astype(float, copy=False)
        return np.where(np.isinf(values), np.nan, values) if self.summary().infinite[0] else values

    def _prepare(self) -> None:
        """Settle what every block needs before the threads start, or each would compute it."""
        if self._parent:
            self._parent._prepare()
        elif len(self._raw):
            self.summary()

    def _blocks(self, work: Callable[[Floats], Any]) -> list[Any]:
        self._prepare()
        return map_blocks(lambda block: work(self._read(block)), self.table.row_count)

    @cached_attribute
    def _sorted(self) -> Floats:
        values = finite_values(
            self._read if self._parent else self._column.raw, self.table.row_count
        )
        values.sort()
        return values

    def sorted_as(self, ordered: Floats) -> Self:
        self._sorted = ordered
        return self

    @shared
    def summary(self) -> Summary:
        read = self._read if self._parent else self._raw.__getitem__

        def summarise(block: slice) -> tuple[Any, ...]:
            values = read(block)
            if len(values) and -np.inf < (low := values.min()) <= (high := values.max()) < np.inf:
                return len(values), 0, low, high
            infinite = np.count_nonzero(np.isinf(values))
            values = values[np.isfinite(values)] if infinite else values.astype(float, copy=False)
            ends = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
            return len(values) - np.count_nonzero(np.isnan(values)), infinite, *ends

        if self._parent:
            self._prepare()
        finite, infinite, lows, highs = zip(
            *map_blocks(summarise, self.table.row_count), strict=True
        )
        return Summary(
            np.array([sum(finite)]),
            np.array([sum(infinite)]),
            np.fmin.reduce(lows, dtype=float, keepdims=True),
            np.fmax.reduce(highs, dtype=float, keepdims=True),
        )

    @shared
    def moments(self) -> MeanAndDeviation:
        count, _, low, high = (part[0] for part in self.summary())
        if not count:
            return MeanAndDeviation(np.array([np.nan]), np.array([np.nan]))
        gaps = count < self.table.row_count
        # Squares of very large or very small values leave the range of a float.
        size = max(-low, high)
        scale = 1.0 if 1e-100 < size < 1e100 or not size else size

        def summarise(values: Floats) -> Moments:
            values = values.compress(~np.isnan(values)) if gaps else values
            if not len(values):
                return Moments(0, 0.0, 0.0)
            values = values if scale == 1 else values / scale
            mean = values.sum() / len(values)
            centred = values - mean
            return Moments(len(values), mean, np.sqrt(np.einsum("i,i", centred, centred)))

        whole = Moments.of_parts(self._blocks(summarise))
        deviation = whole.root / np.sqrt(count - 1) * scale if low < high else 0.0
        return MeanAndDeviation(np.clip([whole.mean * scale], low, high), np.array([deviation]))

    def at_ranks(self, ranks: Ints) -> Floats:
        count, length = int(self.count[0]), self.table.row_count
        if not count:
            return np.full(ranks.shape, np.nan)
        if length < _SORTED_BELOW or "_sorted" in vars(self):
            return self._sorted[ranks]
        if self._parent and self._centre is not None and "_sorted" in vars(self._parent):
            return distance_of_rank(self._parent.at_ranks, self.count, self._centre, ranks)
        wanted = np.unique(ranks)
        stretches = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        if count < _SORTED_BELOW or len(stretches) > 3 or max(map(len, stretches)) > 2:
            return self._sorted[ranks]
        self._prepare()
        found = []
        for stretch in stretches:
            values = select(
                self._read, length, count, int(stretch[0]), int(stretch[-1]), map_blocks
            )
            found.append(self._sorted[stretch] if values is None else values)
        return np.concatenate(found)[np.searchsorted(wanted, ranks)]

    def count_below(self, bounds: Floats) -> Ints:
        if "_sorted" in vars(self) or len(bounds) > 60 or self.table.row_count < _SORTED_BELOW:
            return np.searchsorted(self._sorted, bounds)
        counts = self._blocks(lambda values: [np.count_nonzero(values < b) for b in bounds[:, 0]])
        return np.asarray(np.sum(counts, axis=0, dtype=int).reshape(-1, 1))

    @shared
    def count_fractions(self) -> Ints:
        if self.units.type.integer:
            return np.zeros(1, int)
        return np.array([sum(self._blocks(lambda part: np.count_nonzero(np.floor(part) < part)))])

    def tails(self, depth: int) -> list[Tails]:
        count = int(self.count[0])
        if count <= max(32 * depth, _SORTED_BELOW // 10):
            return [Tails(self._sorted, Moments(0, 0.0, 0.0))]
        ends = np.concatenate([self._sorted[:depth], self._sorted[-depth:]])
        return [Tails(ends, Moments.of(self._sorted[depth:-depth]))]

    def outside(self, lower: Floats, upper: Floats) -> Flags:
        _, infinite, least, greatest = (part[0] for part in self.summary())
        low, high = lower[0], upper[0]

        def is_past(block: slice) -> Bools:
            values = self._raw[block].astype(float, copy=False)
            past: Bools = (values < low) | (values > high)
            return past | np.isinf(values) if infinite else past

        rows: Ints = np.zeros(0, int)
        if infinite or least < low or greatest > high:
            self._prepare()
            rows = positions_where(is_past, self.table.row_count)
        return self._flags(rows, lower, upper)
