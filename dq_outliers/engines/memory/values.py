"""Passes over the finite values of a column in memory, or over values made from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.expressions import Distances, StrictlyBetween, Values
from dq_outliers.engines.memory.blocks import map_blocks, positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.statistics import Extent
from dq_outliers.numerics.arrays import Bools, Floats, Ints, sorted_finite
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import consecutive_runs, distance_of_rank, select
from dq_outliers.numerics.sequential_esd import Tails

PerGroup = Callable[[Floats], Floats]
"""Takes one number for each group, and gives what lines up with the values at hand."""

_SORTED_BELOW = 20_000
"""Fewer values are simply sorted. Selection's own overhead is about that of sorting so many."""
_MOST_SELECTIONS = 3
"""Each selection is a pass over the values, and sorting them costs about four."""
_MOST_COUNTED_BOUNDS = 60
"""For more bounds than this, sorting the values is cheaper than comparing them with each."""
_WHOLE_WITHIN_DEPTHS, _WHOLE_UP_TO = 32, 2_000
"""A sample this many times as long as the tails asked for, or this short, is handed over whole.
That spares a second request, and costs a little in each step of the test."""


class MemoryValues(ABC):
    """The values that an expression stands for. NaN marks a row that takes no part.

    It keeps a sorted copy once one is made, so the table refers to it only weakly.
    """

    def __init__(self, column: PandasColumn, values: Values, parent: Self | None) -> None:
        self._column, self._values, self._parent = column, values, parent
        self.known_extent: Extent | None = None

    @abstractmethod
    def total(self, term: Callable[[Floats, PerGroup], Floats], squared: bool = False) -> Floats:
        """Each group's sum of a term, or of its square. `term` is given a block of values."""

    @abstractmethod
    def count_where(self, test: Callable[[Floats, PerGroup], Bools]) -> Ints:
        """How many values of each group pass a test, which must be false of NaN."""

    @abstractmethod
    def order_statistics(self, ranks: Ints) -> Floats:
        """The values at these 0-based ranks."""

    @abstractmethod
    def count_below(self, bounds: Floats) -> Ints:
        """How many values are less than each row of bounds."""

    @abstractmethod
    def tails(self, depth: int) -> list[Tails]:
        """For each group, at least its `depth` lowest and highest values, and the others' moments."""

    @abstractmethod
    def rows_outside(self, lower: Floats, upper: Floats) -> Ints:
        """The positions of the infinities, and of the values past their group's fence."""

    @abstractmethod
    def _find_extent(self) -> Extent: ...

    @cached_attribute
    def sorted_values(self) -> Floats:
        """A copy in which each group's finite values ascend."""
        return self._sort()

    @abstractmethod
    def _sort(self) -> Floats: ...

    def extent(self) -> Extent:
        """How many values are finite and infinite, and the least and greatest finite one."""
        if self.known_extent is None:
            self.known_extent = self._find_extent()
        return self.known_extent

    @property
    def count(self) -> Ints:
        """How many values each group has."""
        if self._parent and isinstance(self._values, Distances):
            return self._parent.count
        return self.extent().finite

    def _from_parent(self, values: Floats, per_group: PerGroup) -> Floats:
        """This expression, given a block of the values that it is made from."""
        if isinstance(self._values, Distances):
            distance = values - per_group(self._values.centre.array)
            return np.abs(distance, out=distance)
        assert isinstance(self._values, StrictlyBetween)
        is_inside = values > per_group(self._values.low.array)
        is_inside &= values < per_group(self._values.high.array)
        return np.where(is_inside, values, np.nan)


class UngroupedValues(MemoryValues):
    """The values of a table without groups, read in blocks so that a long column is not copied."""

    def total(self, term: Callable[[Floats, PerGroup], Floats], squared: bool = False) -> Floats:
        """The sum of each block's sum."""
        has_missing = self.count[0] < len(self._column)

        def add(values: Floats) -> float:
            terms = term(values.compress(~np.isnan(values)) if has_missing else values, np.asarray)
            return float(np.einsum("i,i", terms, terms) if squared else terms.sum())

        return np.array([sum(self._map(add))])

    def count_where(self, test: Callable[[Floats, PerGroup], Bools]) -> Ints:
        """The sum of each block's count."""
        return np.array([sum(self._map(lambda values: np.count_nonzero(test(values, np.asarray))))])

    def order_statistics(self, ranks: Ints) -> Floats:
        """By selection if they are few and the column is long, and otherwise by sorting."""
        count, length = int(self.count[0]), len(self._column)
        if not count:
            return np.full(ranks.shape, np.nan)
        if count < _SORTED_BELOW or self._is_sorted:
            return self.sorted_values[ranks]
        if self._parent and self._parent._is_sorted and isinstance(self._values, Distances):
            centre = self._values.centre.array
            return distance_of_rank(self._parent.order_statistics, self.count, centre, ranks)
        wanted = np.unique(ranks)
        runs = consecutive_runs(wanted)
        if len(runs) > _MOST_SELECTIONS or max(map(len, runs)) > 2:
            return self.sorted_values[ranks]
        self._prepare()
        found = []
        for run in runs:
            selected = select(self._read, length, count, run, map_blocks)
            found.append(self.sorted_values[run] if selected is None else selected)
        return np.concatenate(found)[np.searchsorted(wanted, ranks)]

    def count_below(self, bounds: Floats) -> Ints:
        """By comparison if the bounds are few and the column is long, and otherwise by sorting."""
        is_short = len(self._column) < _SORTED_BELOW
        if self._is_sorted or is_short or len(bounds) > _MOST_COUNTED_BOUNDS:
            return np.searchsorted(self.sorted_values, bounds)
        counts = self._map(lambda values: [np.count_nonzero(values < b) for b in bounds[:, 0]])
        return np.asarray(np.sum(counts, axis=0, dtype=int).reshape(-1, 1))

    def tails(self, depth: int) -> list[Tails]:
        """Read off the sorted copy. A test that may go deep gets all the values at once."""
        ordered = self.sorted_values
        if len(ordered) <= max(_WHOLE_WITHIN_DEPTHS * depth, _WHOLE_UP_TO):
            return [Tails(ordered, Moments(0, 0.0, 0.0))]
        ends = np.concatenate([ordered[:depth], ordered[-depth:]])
        return [Tails(ends, Moments.of(ordered[depth:-depth]))]

    def rows_outside(self, lower: Floats, upper: Floats) -> Ints:
        """With no pass at all if the extent shows that there are none."""
        _, (infinite,), (least,), (greatest,) = self.extent()
        (low,), (high,) = lower, upper
        if not (infinite or least < low or greatest > high):
            return np.zeros(0, int)

        def is_outside(block: slice) -> Bools:
            values = self._stored[block].astype(float, copy=False)
            is_past: Bools = (values < low) | (values > high)
            return is_past | np.isinf(values) if infinite else is_past

        self._prepare()
        return positions_where(is_outside, len(self._column))

    @property
    def _is_sorted(self) -> bool:
        return "sorted_values" in vars(self)

    def _sort(self) -> Floats:
        return sorted_finite(self._read if self._parent else self._column.raw, len(self._column))

    @cached_attribute
    def _stored(self) -> NDArray[Any]:
        # A column of a row-major frame is scattered, and every pass would pay for that.
        return np.ascontiguousarray(self._column.raw())

    def _read(self, rows: slice | Ints) -> Floats:
        if self._parent:
            return self._from_parent(self._parent._read(rows), np.asarray)
        values = self._stored[rows].astype(float, copy=False)
        return np.where(np.isinf(values), np.nan, values) if self.extent().infinite[0] else values

    def _prepare(self) -> None:
        """Settle what every block needs before the threads start, or each would compute it."""
        if self._parent:
            self._parent._prepare()
        elif len(self._stored):
            self.extent()

    def _map(self, work: Callable[[Floats], Any]) -> list[Any]:
        self._prepare()
        return map_blocks(lambda block: work(self._read(block)), len(self._column))

    def _find_extent(self) -> Extent:
        if self._parent:
            blocks = self._map(_extent_of_block)
        else:
            stored = self._stored
            blocks = map_blocks(lambda block: _extent_of_block(stored[block]), len(stored))
        finite, infinite, lows, highs = zip(*blocks, strict=True)
        return Extent(
            np.array([sum(finite)]),
            np.array([sum(infinite)]),
            np.fmin.reduce(lows, dtype=float, keepdims=True),
            np.fmax.reduce(highs, dtype=float, keepdims=True),
        )


def _extent_of_block(values: NDArray[Any]) -> tuple[Any, ...]:
    if len(values):
        low, high = values.min(), values.max()
        if -np.inf < low <= high < np.inf:  # a NaN or an infinity would show in these
            return len(values), 0, low, high
    infinite = np.count_nonzero(np.isinf(values))
    values = values[np.isfinite(values)] if infinite else values.astype(float, copy=False)
    low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
    return len(values) - np.count_nonzero(np.isnan(values)), infinite, low, high
