"""Passes over the values of a column in memory, for many groups at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_outliers.engines.expressions import Distances, StrictlyBetween, Values
from dq_outliers.engines.memory.blocks import positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.group_index import GroupBlock, GroupIndex
from dq_outliers.engines.memory.values import MemoryValues, PerGroup
from dq_outliers.engines.statistics import Extent
from dq_outliers.numerics.arrays import Bools, Floats, Ints, next_above
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import distance_of_rank
from dq_outliers.numerics.sequential_esd import Tails


class GroupedValues(MemoryValues):
    """Each group is sorted once. Whatever is made from the values is read off that one copy."""

    def __init__(
        self, column: PandasColumn, values: Values, parent: Self | None, index: GroupIndex
    ) -> None:
        super().__init__(column, values, parent)
        self._index = index

    def total(self, term: Callable[[Floats, PerGroup], Floats], squared: bool = False) -> Floats:
        """Summed within each group's stretch of the sorted copy."""

        def add(block: GroupBlock, values: Floats) -> Floats:
            terms = np.where(np.isnan(values), 0, term(values, partial(_per_group, block)))
            return block.reduce(np.add, np.square(terms, out=terms) if squared else terms)

        return self._map(add)

    def count_where(self, test: Callable[[Floats, PerGroup], Bools]) -> Ints:
        """Counted within each group's stretch of the sorted copy."""
        return self._map(
            lambda block, values: block.reduce(
                np.add, test(values, partial(_per_group, block)), int
            )
        )

    def order_statistics(self, ranks: Ints) -> Floats:
        """Looked up in the sorted copy, so values made from it need no sort of their own."""
        parent, values = self._parent, self._values
        if parent is None:
            return np.asarray(self.sorted_values.take(self._index.starts + ranks))
        if isinstance(values, Distances):
            return distance_of_rank(parent.order_statistics, self.count, values.centre.array, ranks)
        assert isinstance(values, StrictlyBetween)
        skipped = parent.count_below(next_above(values.low.array)[None])
        in_parent = np.maximum(np.minimum(ranks + skipped, parent.count - 1), 0)
        return np.where(self.count > 0, parent.order_statistics(in_parent), np.nan)

    def count_below(self, bounds: Floats) -> Ints:
        """All the bounds in one pass."""
        return self._map(
            lambda block, values: [
                block.reduce(np.add, values < _per_group(block, bound), int) for bound in bounds
            ]
        )

    def tails(self, depth: int) -> list[Tails]:
        """Each group whole, since it is sorted already."""
        spans = zip(self._index.starts, self.count, strict=True)
        nothing_else = Moments(0, 0.0, 0.0)
        return [Tails(self.sorted_values[at : at + count], nothing_else) for at, count in spans]

    def rows_outside(self, lower: Floats, upper: Floats) -> Ints:
        """In the rows' own order, each against the fences of its group."""
        codes, has_infinite = self._index.codes, self.extent().infinite.any()

        def is_outside(block: slice) -> Bools:
            values, groups = self._column.floats(block), codes[block].astype(np.intp)
            is_past: Bools = (values < lower.take(groups)) | (values > upper.take(groups))
            return is_past | np.isinf(values) if has_infinite else is_past

        return positions_where(is_outside, len(codes))

    def _sort(self) -> Floats:
        if self._parent:
            return self._parent.sorted_values

        def read_finite(rows: slice | Ints) -> Floats:
            values = self._column.floats(rows)
            is_infinite = np.isinf(values)
            return np.where(is_infinite, np.nan, values) if is_infinite.any() else values

        values = self._index.padded(read_finite)
        self._index.sort(values)
        return values

    def _read(self, block: GroupBlock, ordered: Floats) -> Floats:
        if not self._parent:
            return ordered[block.places]
        return self._from_parent(self._parent._read(block, ordered), partial(_per_group, block))

    def _map(self, work: Callable[[GroupBlock, Floats], Any]) -> NDArray[Any]:
        ordered = self.sorted_values
        return self._index.per_group(lambda block: work(block, self._read(block, ordered)))

    def _find_extent(self) -> Extent:
        index, count = self._index, self.count_where(lambda values, _: ~np.isnan(values))
        infinite = np.zeros_like(count)
        if self._parent:
            low, high = self._map(
                lambda block, values: [block.reduce(end, values) for end in (np.fmin, np.fmax)]
            )
            return Extent(count, infinite, low, high)
        if (count < index.sizes).any():
            rows = positions_where(lambda rows: np.isinf(self._column.raw(rows)), len(index.codes))
            infinite = np.bincount(index.codes[rows], minlength=len(count))
        low, high = self.order_statistics(
            np.array([np.zeros_like(count), np.maximum(count - 1, 0)])
        )
        return Extent(count, infinite, low, high)


def _per_group(block: GroupBlock, numbers: Floats) -> Floats:
    return block.broadcast(numbers[block.groups])
