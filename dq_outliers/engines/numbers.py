"""The statistics of one column of numbers, dates or durations, written once for every engine."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from dq_outliers.engines.table import Flags, Table
from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Floats, Ints, next_above
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.sequential_esd import Tails

MAD_TO_SIGMA = 1.4826
_MEAN_DEVIATION_TO_SIGMA = 1.2533
_RARE = 0.01

_Numbers = TypeVar("_Numbers", bound="Numbers")
_Options = ParamSpec("_Options")
_Answer = TypeVar("_Answer")


def frozen(value: Any) -> Hashable:
    """Arguments as a key."""
    if type(value) is np.ndarray:
        return value.shape, value.tobytes()
    return tuple(map(frozen, value)) if type(value) in (list, tuple) else value


def shared(
    method: Callable[Concatenate[_Numbers, _Options], _Answer],
) -> Callable[Concatenate[_Numbers, _Options], _Answer]:
    """Compute a statistic once a run, however many rules ask for it."""

    @wraps(method)
    def recall(self: _Numbers, /, *args: _Options.args, **kwargs: _Options.kwargs) -> _Answer:
        key = (self.key, method.__name__, args and frozen(args), *kwargs.items())
        if key not in self.known:
            self.known[key] = method(self, *args, **kwargs)
        answer: _Answer = self.known[key]
        return answer

    return recall


class Summary(NamedTuple):
    finite: Ints
    infinite: Ints
    low: Floats
    high: Floats


class MeanAndDeviation(NamedTuple):
    mean: Floats
    deviation: Floats


class Numbers(ABC):
    """The finite values of a column. The last axis of every array runs over the groups."""

    table: Table
    name: str
    units: Units
    key: Hashable
    known: dict[Hashable, Any]

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def moments(self) -> MeanAndDeviation: ...

    @abstractmethod
    def at_ranks(self, ranks: Ints) -> Floats:
        """The values that would stand at these 0-based ranks if sorted."""

    @abstractmethod
    def count_below(self, bounds: Floats) -> Ints:
        """How many values are less than each bound."""

    @abstractmethod
    def count_fractions(self) -> Ints:
        """How many values are not whole numbers."""

    @abstractmethod
    def distances(self, centre: Floats) -> Numbers: ...

    @abstractmethod
    def between(self, low: Floats, high: Floats) -> Numbers:
        """The values strictly between two bounds."""

    @abstractmethod
    def outside(self, lower: Floats, upper: Floats) -> Flags:
        """The infinities, and the values past a fence. A NaN fence holds nothing back."""

    @property
    def count(self) -> Ints:
        return self.summary().finite

    def ranked(self, ranks: Ints) -> Floats:
        """Like `at_ranks`, with ranks past either end standing for that end."""
        return self.at_ranks(np.maximum(np.minimum(ranks, self.count - 1), 0))

    @shared
    def quantiles(self, shares: Sequence[float]) -> Floats:
        """Linear interpolation, which is R's type 7."""
        position = np.multiply.outer(shares, self.count - 1)
        below = np.floor(position).astype(int)
        weight = position - below
        found = self.ranked(np.concatenate([below, below + (weight > 0)]))
        low, high = found[: len(shares)], found[len(shares) :]
        return np.where(low == high, low, low * (1 - weight) + high * weight)

    @shared
    def median(self) -> Floats:
        median: Floats = self.quantiles([0.5])[0]
        return median

    def rounding_tolerance(self, level: Floats) -> Floats:
        """The greatest difference that rounding alone can make near a value."""
        return self.units.type.rounding_tolerance * np.abs(level)

    @shared
    def robust_scale(self) -> Floats:
        """1.4826 times the median absolute deviation, or for mostly tied values a stand-in.

        The stand-in is the same measure of the values off the tie. If those are rare (just one,
        or at most 1%) they cannot be their own yardstick, and the mean deviation bounds it.
        """
        median = self.median()
        distances, noise = self.distances(median), self.rounding_tolerance(median)
        mad = distances.median()
        if not (mad <= noise).any():
            return MAD_TO_SIGMA * mad
        off = distances.between(noise, np.full_like(noise, np.inf))
        stand_in = MAD_TO_SIGMA * off.ranked(((off.count - 1) // 2)[None])[0]
        is_rare = (mad <= noise) & (off.count <= np.maximum(1, _RARE * self.count))
        if (is_rare & (off.count > 0)).any():
            overall = _MEAN_DEVIATION_TO_SIGMA * distances.moments().mean
            stand_in = np.where(is_rare, np.fmin(stand_in, overall), stand_in)
        return np.where(mad > noise, MAD_TO_SIGMA * mad, np.where(off.count > 0, stand_in, 0.0))

    def interquartile(self) -> Floats:
        """Q3 - Q1 or, where ties make that zero, its equivalent from `robust_scale`."""
        first, third = self.quantiles([0.25, 0.75])
        tied = third - first <= self.rounding_tolerance(third)
        width: Floats = third - first
        return np.where(tied, 1.349 * self.robust_scale(), width) if tied.any() else width

    def tails(self, depth: int) -> list[Tails]:
        """For each group, its `depth` lowest and highest values and a summary of the others."""
        depth = min(depth, (int(self.count.max()) + 1) // 2)
        steps = np.arange(depth)[:, None]
        ends = self.ranked(np.vstack([steps + 0 * self.count, self.count - depth + steps]))
        low, high = ends[depth - 1], ends[depth]
        inner = self.between(low, high)
        asked: list[Callable[[], Any]] = [
            inner.moments,
            partial(self.count_below, next_above(low)[None]),
        ]
        (mean, deviation), (up_to_low,) = self.table.each(operator.call, asked)
        tails = []
        for group, count in enumerate(map(int, self.count)):
            if count <= 2 * depth:
                values = [*ends[: min(depth, count), group], *ends[3 * depth - count :, group]]
                tails.append(Tails(np.array(values), Moments(0, 0.0, 0.0)))
                continue
            inside = int(inner.count[group])
            root = deviation[group] * np.sqrt(inside - 1) if inside > 1 else 0.0
            low_ties = min(int(up_to_low[group]) - depth, count - 2 * depth)
            high_ties = count - 2 * depth - inside - low_ties
            core = Moments(inside, mean[group], root).joined(Moments(low_ties, low[group], 0.0))
            tails.append(Tails(ends[:, group], core.joined(Moments(high_ties, high[group], 0.0))))
        return tails


def badness(values: Floats, lower: Floats | float, upper: Floats | float) -> Floats:
    """How far past its fence a value lies, in widths between the fences."""
    width = np.subtract(upper, lower)
    excess = np.fmax(lower - values, values - upper) / np.where(
        (width > 0) & (width < np.inf), width, 1
    )
    return np.where(np.isinf(values), np.inf, excess)
