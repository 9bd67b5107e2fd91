"""The statistics of a column of numbers, dates or durations, written once for every engine."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from dq_outliers.engines.expressions import (
    Distances,
    FrozenArray,
    StrictlyBetween,
    Values,
    column_name,
)
from dq_outliers.engines.statistics import (
    CountAndRange,
    CountBelow,
    Extent,
    FractionalCount,
    OrderStatistics,
    PowerSum,
    SortedSample,
    Statistic,
)
from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles, next_above
from dq_outliers.numerics.constants import MAD_TO_SIGMA
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.sequential_esd import Tails

_MEAN_DEVIATION_TO_SIGMA = 1.2533
"""The standard deviation of a normal distribution over its mean absolute deviation."""
_IQR_OF_NORMAL = 1.349
"""The interquartile distance of a normal distribution, in standard deviations."""
_RARE_SHARE = 0.01
"""Values off a tie are too few to be their own scale up to this share. A higher one would flag
the ones of a rare 0/1 column, and a lower one would let a few outliers excuse each other."""
_SMALLEST_SQUARED, _LARGEST_SQUARED = 1e-100, 1e100
"""Values outside this range are scaled before they are squared, to stay within a float."""
_SORTED_WHOLE_UP_TO = 1_000_000
"""An engine sorts this many values in a second or two. A higher bound would make engines agree to
the last digit on longer columns, and slow down every run that fails on one."""

_Answer = TypeVar("_Answer")
_Item = TypeVar("_Item")


class StatisticSource(Protocol):
    """What `Numbers` needs of a `Table`."""

    def get(self, statistic: Statistic[_Answer]) -> _Answer:
        """The answer to a statistic."""

    def each(self, ask: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        """The answers to independent questions."""

    def units(self, name: str) -> Units:
        """How a column's values map to floats."""

    def workspace(self, values: Values) -> object:
        """Whatever the backend would reuse between statistics of these values."""


class MeanAndDeviation(NamedTuple):
    """The mean, and the sample standard deviation (with n - 1)."""

    mean: Floats
    deviation: Floats


class Numbers:
    """The finite values of a column, as floats. The last axis of every array runs over the groups.

    Each method asks the table for statistics, so it works on every engine.
    """

    def __init__(self, table: StatisticSource, values: Values) -> None:
        self.table, self.values, self.name = table, values, column_name(values)
        self.units = table.units(self.name)
        # A sorted copy, say, then lives as long as this object and not as long as the table.
        self._workspace = table.workspace(values)

    def extent(self) -> Extent:
        """How many values are finite and infinite, and the least and greatest finite one."""
        return self.table.get(CountAndRange(self.values))

    @property
    def count(self) -> Ints:
        """How many values are finite."""
        values = self.values
        while isinstance(values, Distances):  # every value has a distance, so no pass is needed
            values = values.of
        return self.table.get(CountAndRange(values)).finite

    def moments(self) -> MeanAndDeviation:
        """The mean and the standard deviation."""
        return self.table.get(TwoPassMoments(self.values))

    def order_statistics(self, ranks: Ints) -> Floats:
        """The values at these 0-based ranks if sorted. A rank past either end stands for that end."""
        ranks = np.maximum(np.minimum(ranks, self.count - 1), 0)
        return self.table.get(OrderStatistics(self.values, FrozenArray(ranks)))

    def approximate_order_statistics(self, ranks: Ints) -> Floats:
        """For many ascending ranks of a whole column without groups.

        They are exact up to a million values. Past that they come from a sample, bar the extremes.
        """
        (count,), _, (low,), (high,) = self.extent()
        if count <= _SORTED_WHOLE_UP_TO or not len(
            sample := self.table.get(SortedSample(self.name))
        ):
            return self.order_statistics(ranks[:, None])[:, 0]
        values = nearest_quantiles(sample, (ranks / (count - 1)).tolist())
        values[ranks == 0], values[ranks == count - 1] = low, high
        return values

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """A row for each level from 0 to 1, interpolated linearly (R's type 7)."""
        return self.table.get(Quantiles(self.values, tuple(levels)))

    def median(self) -> Floats:
        """The middle value, or the mean of the middle two."""
        median: Floats = self.quantiles([0.5])[0]
        return median

    def robust_scale(self) -> Floats:
        """1.4826 times the median absolute deviation, with a stand-in for mostly tied values."""
        return self.table.get(RobustScale(self.values))

    def interquartile(self) -> Floats:
        """Q3 - Q1 or, where ties make that zero, its equivalent from `robust_scale`."""
        first, third = self.quantiles([0.25, 0.75])
        width: Floats = third - first
        is_tied = width <= self.rounding_tolerance(third)
        if is_tied.any():
            return np.where(is_tied, _IQR_OF_NORMAL * self.robust_scale(), width)
        return width

    def count_below(self, bounds: Floats) -> Ints:
        """How many values are less than each row of bounds."""
        return self.table.get(CountBelow(self.values, FrozenArray(bounds)))

    def count_fractions(self) -> Ints:
        """How many values are not whole numbers."""
        if self.units.type.integer and isinstance(self.values, str):
            return np.zeros_like(self.count)
        return self.table.get(FractionalCount(self.values))

    def tails(self, depth: int) -> list[Tails]:
        """For each group, at least its `depth` lowest and highest values, and the others' moments."""
        return self.table.get(SampleTails(self.values, depth))

    def distances(self, centre: Floats) -> Numbers:
        """The absolute distances from each group's centre."""
        return Numbers(self.table, Distances(self.values, FrozenArray(centre)))

    def between(self, low: Floats, high: Floats) -> Numbers:
        """The values strictly between each group's two bounds."""
        return Numbers(
            self.table, StrictlyBetween(self.values, FrozenArray(low), FrozenArray(high))
        )

    def rounding_tolerance(self, level: Floats) -> Floats:
        """The greatest difference that rounding alone can make near a value."""
        return self.units.type.rounding_tolerance * np.abs(level)


@dataclass(frozen=True)
class Quantiles(Statistic[Floats]):
    """Quantiles by linear interpolation between order statistics (R's type 7)."""

    values: Values
    levels: tuple[float, ...]

    def derive(self, table: StatisticSource) -> Floats:
        """From the two order statistics around each level."""
        numbers = Numbers(table, self.values)
        position = np.multiply.outer(self.levels, numbers.count - 1)
        below = np.floor(position).astype(int)
        found = numbers.order_statistics(np.concatenate([below, np.ceil(position).astype(int)]))
        low, high, weight = found[: len(below)], found[len(below) :], position - below
        return np.where(low == high, low, low * (1 - weight) + high * weight)


@dataclass(frozen=True)
class TwoPassMoments(Statistic[MeanAndDeviation]):
    """The mean and the standard deviation, centred and scaled so that no sum cancels or overflows."""

    values: Values

    def derive(self, table: StatisticSource) -> MeanAndDeviation:
        """From the sum of the values, and then the sum of squares about their mean."""
        count, _, low, high = table.get(CountAndRange(self.values))
        size = np.maximum(-low, high)
        is_extreme = (size > _LARGEST_SQUARED) | ((size > 0) & (size < _SMALLEST_SQUARED))
        # A power of two divides without rounding.
        exponent = np.floor(np.log2(np.where(is_extreme, size, 1)))
        scale = 2.0 ** np.maximum(exponent, np.finfo(float).minexp)

        def power_sum(centre: Floats, power: Literal[1, 2]) -> Floats:
            return table.get(PowerSum(self.values, FrozenArray(centre), FrozenArray(scale), power))

        nearest_zero = np.clip(0, low, high)
        mean = np.clip(nearest_zero + power_sum(nearest_zero, 1) / count * scale, low, high)
        deviation = np.sqrt(power_sum(mean, 2) / np.maximum(count - 1, 1)) * scale
        return MeanAndDeviation(mean, np.where(count > 0, deviation, np.nan))


@dataclass(frozen=True)
class RobustScale(Statistic[Floats]):
    """1.4826 times the median absolute deviation (MAD), or for mostly tied values a stand-in.

    The stand-in is the same measure of the values off the tie. If those are rare (just one, or at
    most 1%) they cannot be their own scale, and the mean absolute deviation bounds it.
    """

    values: Values

    def derive(self, table: StatisticSource) -> Floats:
        """From the median of the distances from the median."""
        numbers = Numbers(table, self.values)
        median = numbers.median()
        distances, tolerance = numbers.distances(median), numbers.rounding_tolerance(median)
        mad = distances.median()
        is_tied = mad <= tolerance
        if not is_tied.any():
            return MAD_TO_SIGMA * mad
        off_tie = distances.between(tolerance, np.full_like(tolerance, np.inf))
        stand_in = MAD_TO_SIGMA * off_tie.order_statistics(((off_tie.count - 1) // 2)[None])[0]
        is_rare = is_tied & (off_tie.count <= np.maximum(1, _RARE_SHARE * numbers.count))
        if (is_rare & (off_tie.count > 0)).any():
            bound = _MEAN_DEVIATION_TO_SIGMA * distances.moments().mean
            stand_in = np.where(is_rare, np.fmin(stand_in, bound), stand_in)
        stand_in = np.where(off_tie.count > 0, stand_in, 0.0)
        return np.where(mad > tolerance, MAD_TO_SIGMA * mad, stand_in)


@dataclass(frozen=True)
class SampleTails(Statistic[list[Tails]]):
    """For each group, at least its `depth` lowest and highest values, and the others' moments."""

    is_cached = False

    values: Values
    depth: int

    def derive(self, table: StatisticSource) -> list[Tails]:
        """From order statistics at both ends, and the moments of the values between them."""
        numbers = Numbers(table, self.values)
        counts = numbers.count
        depth = min(self.depth, (int(counts.max()) + 1) // 2)
        lowest = np.broadcast_to(np.arange(depth)[:, None], (depth, len(counts)))
        ends = numbers.order_statistics(np.vstack([lowest, counts - depth + lowest]))
        low, high = ends[depth - 1], ends[depth]
        inner = numbers.between(low, high)
        questions: list[Callable[[], Any]] = [
            inner.moments,
            partial(numbers.count_below, next_above(low)[None]),
        ]
        (mean, deviation), (up_to_low,) = table.each(operator.call, questions)
        tails = []
        for group, count in enumerate(counts.tolist()):
            if count <= 2 * depth:  # the two ends overlap, and hold the whole group
                whole = [*ends[: min(depth, count), group], *ends[3 * depth - count :, group]]
                tails.append(Tails(np.array(whole), Moments(0, 0.0, 0.0)))
                continue
            inside = int(inner.count[group])
            root = deviation[group] * np.sqrt(inside - 1) if inside > 1 else 0.0
            # Copies of the innermost end values are in neither the ends nor the values between.
            low_ties = min(int(up_to_low[group]) - depth, count - 2 * depth)
            high_ties = count - 2 * depth - inside - low_ties
            parts = [
                Moments(inside, mean[group], root),
                Moments(low_ties, low[group], 0.0),
                Moments(high_ties, high[group], 0.0),
            ]
            tails.append(Tails(ends[:, group], Moments.of_parts(parts)))
        return tails
