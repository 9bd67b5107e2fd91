"""Statistics of a column that is in memory, for many groups at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.blocks import positions_where
from dq_outliers.engines.memory.group_index import GroupBlock
from dq_outliers.engines.memory.values import MemoryNumbers
from dq_outliers.engines.numbers import MeanAndDeviation, Summary, shared
from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Bools, Floats, Ints, next_above
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import distance_of_rank
from dq_outliers.numerics.sequential_esd import Tails


class GroupedNumbers(MemoryNumbers):
    """Each group is sorted once. Whatever derives from the values is read off that one copy."""

    @cached_attribute
    def _sorted(self) -> Floats:
        if self._parent:
            return self._parent._sorted

        def read(rows: slice | Ints) -> Floats:
            values = self._column.floats(rows)
            return (
                np.where(infinite, np.nan, values)
                if (infinite := np.isinf(values)).any()
                else values
            )

        values = self.table.layout.padded(read)
        self.table.layout.sort(values)
        return values

    def _read(self, piece: GroupBlock) -> Floats:
        if not self._parent:
            return self._sorted[piece.places]
        return self._change(
            self._parent._read(piece), lambda each: piece.spread(each[piece.groups])
        )

    def _per_group(self, work: Callable[[GroupBlock, Floats], Any]) -> NDArray[Any]:
        self._sorted  # noqa: B018 - made before the threads start, or each would make it
        return self.table.layout.per_group(lambda piece: work(piece, self._read(piece)))

    def _count(self, test: Callable[[GroupBlock, Floats], Bools]) -> Ints:
        return self._per_group(lambda piece, values: piece.reduce(np.add, test(piece, values), int))

    @shared
    def summary(self) -> Summary:
        layout = self.table.layout
        count = self._count(lambda _, values: ~np.isnan(values))
        infinite = np.zeros_like(count)
        if self._parent:
            low, high = self._per_group(
                lambda piece, values: [piece.reduce(end, values) for end in (np.fmin, np.fmax)]
            )
            return Summary(count, infinite, low, high)
        if (count < layout.sizes).any():
            rows = positions_where(lambda rows: np.isinf(self._column.raw(rows)), len(layout.codes))
            infinite = np.bincount(layout.codes[rows], minlength=len(count))
        low, high = self.at_ranks(np.array([0 * count, np.maximum(count - 1, 0)]))
        return Summary(count, infinite, low, high)

    @shared
    def moments(self) -> MeanAndDeviation:
        counts, _, lows, highs = self.summary()

        def moments(piece: GroupBlock, values: Floats) -> tuple[Floats, Floats]:
            count, low, high = (part[piece.groups] for part in (counts, lows, highs))
            scale = 2.0 ** np.floor(np.log2(np.where(high > low, np.maximum(-low, high), 1)))
            values = values - piece.spread(low / 2 + high / 2)
            values /= piece.spread(scale)
            gaps = np.isnan(values)
            values[gaps] = 0
            shift = piece.reduce(np.add, values) / count
            values -= piece.spread(shift)
            values[gaps] = 0
            squares = piece.reduce(np.add, np.square(values, out=values))
            deviation = np.sqrt(squares / np.maximum(count - 1, 1)) * scale
            return low / 2 + high / 2 + shift * scale, deviation

        return MeanAndDeviation(*self._per_group(moments))

    def at_ranks(self, ranks: Ints) -> Floats:
        if self._parent and self._centre is not None:
            return distance_of_rank(self._parent.at_ranks, self.count, self._centre, ranks)
        if self._parent and self._floor is not None:
            passed = self._parent.count_below(next_above(self._floor)[None])
            return np.where(self.count > 0, self._parent.ranked(ranks + passed), np.nan)
        return np.asarray(self._sorted.take(self.table.layout.starts + ranks))

    def count_below(self, bounds: Floats) -> Ints:
        return self._per_group(
            lambda piece, values: [
                piece.reduce(np.add, values < piece.spread(bound[piece.groups]), int)
                for bound in bounds
            ]
        )

    @shared
    def count_fractions(self) -> Ints:
        return self._count(lambda _, values: np.floor(values) < values)

    def tails(self, depth: int) -> list[Tails]:
        spans = zip(self.table.layout.starts, self.count, strict=True)
        return [Tails(self._sorted[at : at + count], Moments(0, 0.0, 0.0)) for at, count in spans]

    def outside(self, lower: Floats, upper: Floats) -> Flags:
        codes, has_infinite = self.table.layout.codes, self.summary().infinite.any()

        def is_past(block: slice) -> Bools:
            values, groups = self._column.floats(block), codes[block].astype(np.intp)
            past: Bools = (values < lower.take(groups)) | (values > upper.take(groups))
            return past | np.isinf(values) if has_infinite else past

        rows = positions_where(is_past, len(codes))
        return self._flags(rows, lower, upper, codes[rows])
