"""Statistics of a column that is in memory: whole, or in groups."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_outliers.engines.numbers import Moments, Numbers, Summary, badness, frozen, shared
from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Floats, Ints, by_block
from dq_outliers.numerics.peeling import Core, Tails
from dq_outliers.numerics.selection import select

if TYPE_CHECKING:
    from dq_outliers.engines.memory import MemoryTable

_SORTED_BELOW = 20_000


class MemoryNumbers(Numbers):
    """Arrays live only as long as this object; the table keeps just the statistics."""

    table: MemoryTable

    def __init__(self, table: MemoryTable, name: str) -> None:
        self.table, self.name = table, name
        self.units = table.column(name).units
        self.key, self.known = name, table.known
        self._parent: Self | None = None
        self._change: Callable[[Floats], Floats] = lambda values: values
        self._keeps_count = False

    @cached_property
    def _raw(self) -> NDArray[Any]:
        # A column of a row-major frame is scattered, and every pass would pay for that.
        return np.ascontiguousarray(self.table.column(self.name).raw())

    @property
    def count(self) -> Ints:
        return self._parent.count if self._parent and self._keeps_count else self.summary().finite

    def distances(self, centre: Floats) -> Self:
        def measure(values: Floats) -> Floats:
            distance = values - self._beside(centre)
            return np.abs(distance, out=distance)

        derived = self._derived(("distances", frozen(centre)), measure)
        derived._keeps_count = True
        return derived

    def between(self, low: Floats, high: Floats) -> Self:
        def keep(values: Floats) -> Floats:
            inside = (values > self._beside(low)) & (values < self._beside(high))
            return np.where(inside, values, np.nan)

        return self._derived(("between", frozen([low, high])), keep)

    def _derived(self, key: Hashable, change: Callable[[Floats], Floats]) -> Self:
        derived = type(self)(self.table, self.name)
        derived.key, derived._parent, derived._change = (self.key, key), self, change
        return derived

    def _beside(self, per_group: Floats) -> Floats:
        """One number a group, arranged to meet the values."""
        return per_group


class WholeNumbers(MemoryNumbers):
    """One group, read in blocks so that long columns are never copied."""

    def _read(self, rows: slice | Ints) -> Floats:
        if self._parent:
            return self._change(self._parent._read(rows))
        values = self._raw[rows].astype(float, copy=False)
        return np.where(np.isinf(values), np.nan, values) if self.summary().infinite[0] else values

    def _blocks(self, work: Callable[[Floats], Any]) -> list[Any]:
        self.count  # noqa: B018 - known before the threads start, so that none computes it again
        return by_block(lambda block: work(self._read(block)), self.table.row_count)

    def _copy(self) -> Floats:
        values = np.empty(self.table.row_count)
        self.count  # noqa: B018
        by_block(lambda block: np.copyto(values[block], self._read(block)), len(values))
        return values

    @cached_property
    def _sorted(self) -> Floats:
        values = self._copy()
        if self.count[0] < len(values):
            values = values[~np.isnan(values)]
        values.sort()
        return values

    @shared
    def summary(self) -> Summary:
        def summarise(block: slice) -> tuple[Any, ...]:
            values = self._read(block) if self._parent else self._raw[block]
            if len(values) and np.isfinite(low := values.min()) & np.isfinite(high := values.max()):
                return len(values), 0, low, high
            infinite = np.count_nonzero(np.isinf(values))
            values = values[np.isfinite(values)] if infinite else values.astype(float, copy=False)
            ends = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
            return len(values) - np.count_nonzero(np.isnan(values)), infinite, *ends

        parts = np.array(by_block(summarise, self.table.row_count), float)[:, :, None]
        finite, infinite = parts[:, :2].sum(axis=0).astype(int)
        return Summary(finite, infinite, np.fmin.reduce(parts[:, 2]), np.fmax.reduce(parts[:, 3]))

    @shared
    def moments(self) -> Moments:
        count, _, low, high = (part[0] for part in self.summary())
        if not count:
            return Moments(np.array([np.nan]), np.array([np.nan]))
        gaps = count < self.table.row_count
        # Squares of very large or very small values leave the range of a float.
        size = max(-low, high)
        scale = 1.0 if 1e-100 < size < 1e100 or not size else size

        def summarise(values: Floats) -> Core:
            values = values.compress(~np.isnan(values)) if gaps else values
            if not len(values):
                return Core(0, 0.0, 0.0)
            values = values if scale == 1 else values / scale
            mean = values.sum() / len(values)
            centred = values - mean
            return Core(len(values), mean, np.sqrt(np.einsum("i,i", centred, centred)))

        whole = Core(0, 0.0, 0.0)
        for part in self._blocks(summarise):
            whole = whole.joined(part)
        deviation = whole.root / np.sqrt(count - 1) * scale if low < high else 0.0
        return Moments(np.clip([whole.mean * scale], low, high), np.array([deviation]))

    def at_ranks(self, ranks: Ints) -> Floats:
        count, length = int(self.count[0]), self.table.row_count
        if not count:
            return np.full(ranks.shape, np.nan)
        wanted = np.unique(ranks)
        stretches = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        is_few = len(stretches) <= 3 and max(map(len, stretches)) <= 2
        if count < _SORTED_BELOW or not is_few or "_sorted" in vars(self):
            return self._sorted[ranks]
        found = []
        for stretch in stretches:
            values = select(self._read, length, count, int(stretch[0]), int(stretch[-1]))
            found.append(self._sorted[stretch] if values is None else values)
        return np.concatenate(found)[np.searchsorted(wanted, ranks)]

    def count_below(self, bounds: Floats) -> Ints:
        if "_sorted" in vars(self) or len(bounds) > 60:
            return np.searchsorted(self._sorted, bounds)
        counts = self._blocks(lambda values: [np.count_nonzero(values < b) for b in bounds[:, 0]])
        return np.asarray(np.sum(counts, axis=0, dtype=int).reshape(-1, 1))

    @shared
    def count_fractions(self) -> Ints:
        if self.units.type.integer:
            return np.zeros(1, int)
        return np.array([sum(self._blocks(lambda part: np.count_nonzero(np.floor(part) < part)))])

    def tails(self, depth: int) -> list[Tails]:
        values = self._sorted if "_sorted" in vars(self) else self._copy()
        count = int(self.count[0])
        if count <= max(8 * depth, _SORTED_BELOW // 10):
            return [Tails(self._sorted, Core(0, 0.0, 0.0))]
        if "_sorted" not in vars(self):
            values = values[~np.isnan(values)] if count < len(values) else values
            values.partition(depth)
            values[depth:].partition(count - 2 * depth)
        ends = np.sort(np.concatenate([values[:depth], values[-depth:]]))
        return [Tails(ends, Core.of(values[depth:-depth]))]

    def outside(self, lower: Floats, upper: Floats) -> Flags:
        _, infinite, least, greatest = (part[0] for part in self.summary())
        low, high = lower[0], upper[0]

        def search(block: slice) -> Ints:
            values = self._raw[block].astype(float, copy=False)
            past = (values < low) | (values > high)
            return np.asarray(
                np.flatnonzero(past | np.isinf(values) if infinite else past) + block.start
            )

        rows = np.zeros(0, int)
        if infinite or least < low or greatest > high:
            rows = np.concatenate(by_block(search, self.table.row_count))
        values = self._raw[rows].astype(float, copy=False) if len(rows) else np.zeros(0)
        return self.table.flags(rows, badness(values, low, high))


class GroupedNumbers(MemoryNumbers):
    """Many groups, each padded to a common length so that one call sorts them all."""

    @cached_property
    def _padded(self) -> Floats:
        if self._parent:
            return self._change(self._parent._padded)
        values = self.table.layout.padded(self._raw)
        values[np.isinf(values)] = np.nan
        return values

    @cached_property
    def _sorted(self) -> Floats:
        self.table.layout.sort(self._padded)
        return self._padded

    def _beside(self, per_group: Floats) -> Floats:
        return self.table.layout.spread(per_group)

    @shared
    def summary(self) -> Summary:
        layout, values = self.table.layout, self._sorted
        count = layout.reduce(np.add, ~np.isnan(values), int)
        infinite = np.zeros_like(count)
        if not self._parent and (count < layout.sizes).any():
            infinite = np.bincount(layout.codes[np.isinf(self._raw)], minlength=len(count))
        ends = values[layout.starts], values[layout.starts + np.maximum(count - 1, 0)]
        return Summary(count, infinite, *ends)

    @shared
    def moments(self) -> Moments:
        layout, (count, _, low, high) = self.table.layout, self.summary()
        scale = np.where(high > low, np.maximum(-low, high), 1)
        scale = 2.0 ** np.floor(np.log2(scale))
        values = (self._padded - self._beside(low / 2 + high / 2)) / self._beside(scale)
        gaps = np.isnan(values)
        values[gaps] = 0
        shift = layout.reduce(np.add, values) / count
        values -= self._beside(shift)
        values[gaps] = 0
        squares = layout.reduce(np.add, np.square(values, out=values))
        deviation = np.sqrt(squares / np.maximum(count - 1, 1)) * scale
        return Moments(low / 2 + high / 2 + shift * scale, deviation)

    def at_ranks(self, ranks: Ints) -> Floats:
        return np.asarray(self._sorted[self.table.layout.starts + ranks])

    def count_below(self, bounds: Floats) -> Ints:
        layout = self.table.layout
        return np.array(
            [layout.reduce(np.add, self._padded < self._beside(b), int) for b in bounds]
        )

    @shared
    def count_fractions(self) -> Ints:
        return self.table.layout.reduce(np.add, np.floor(self._padded) < self._padded, int)

    def tails(self, depth: int) -> list[Tails]:
        spans = zip(self.table.layout.starts, self.count, strict=True)
        return [Tails(self._sorted[at : at + count], Core(0, 0.0, 0.0)) for at, count in spans]

    def outside(self, lower: Floats, upper: Floats) -> Flags:
        codes = self.table.layout.codes

        def search(block: slice) -> Ints:
            values, groups = self._raw[block].astype(float, copy=False), codes[block]
            past = (values < lower.take(groups)) | (values > upper.take(groups)) | np.isinf(values)
            return np.asarray(np.flatnonzero(past) + block.start)

        rows = np.concatenate(by_block(search, len(codes)))
        values, groups = self._raw[rows].astype(float), codes[rows]
        return self.table.flags(rows, badness(values, lower[groups], upper[groups]), groups)
