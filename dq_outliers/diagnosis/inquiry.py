"""Looks for the cause of a finding about one column.

A cause comes from exact statistics that do not depend on the order of the rows, so every engine
gives the same one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dq_outliers.caching import cached_attribute
from dq_outliers.diagnosis.causes import (
    FAMILIAR_FACTORS,
    Cause,
    Factor,
    NearZero,
    RepeatedValue,
    Stretch,
)
from dq_outliers.diagnosis.change import Reference, explain_change
from dq_outliers.diagnosis.stretch import find_stretch
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.predicates import OutsideFences
from dq_outliers.engines.statistics import MatchingOrderStatistics
from dq_outliers.engines.table import Flags, Table
from dq_outliers.numerics.arrays import Floats, nearest_quantiles, next_above
from dq_outliers.numerics.quantile_sketch import even_ranks
from dq_outliers.numerics.selection import bracket

_FEWEST_FLAGGED = 4
"""Fewer flagged values look alike by chance too often to show any cause."""
_FEWEST_FOR_A_FACTOR = 10
"""The quantiles of fewer values are too noisy to compare with the column's."""
_FLAGGED_POINTS = 101
"""Order statistics that stand for the flagged values. More would refine shares below 1%."""
_REPEATED_SHARE = 0.8
"""One value is the cause if it makes up this share of those flagged. With less, the others would
go unexplained."""
_LEVELS = [0.2, 0.5, 0.8]
"""The quantiles at which flagged and ordinary values are compared, clear of both one's tails."""
_FACTOR_TOLERANCE, _SAME_RATIO = 0.05, 0.85
"""With no reference, a factor must be this near a familiar one, relatively, and the least of the
ratios at `_LEVELS` this share of the greatest. Looser bounds would call any far cluster a factor."""
_DIFFERENT_RATIO = 0.5
"""If the least of those ratios is under this share of the greatest, no one factor made the values."""
_WHOLLY_FLAGGED = 0.8
"""The flagged values stand for a scaled part of a column only if they are this share of it."""
_SCREEN_ROWS = 10_000
"""The sample that rules out a factor. A larger one rules out a few more, and costs every alarm."""
_NEAR_ZERO = 0.05
"""Values are near zero if nine in ten are under this share of the column's ordinary median."""


@dataclass(frozen=True)
class Inquiry:
    """What is known of a column that breached a rule: flagged rows, learned quantiles, or both."""

    table: Table
    column: str
    flags: Flags | None = None
    reference: Reference | None = None


class Diagnosis(NamedTuple):
    """What happened and, where the rows have an order, in which of them."""

    cause: Cause | None = None
    stretch: Stretch | None = None


def diagnose(inquiry: Inquiry) -> Diagnosis:
    """The first of these that the data supports: a repeated value, a factor, a shift, near zero."""
    table, name, flags = inquiry.table, inquiry.column, inquiry.flags
    numbers, flagged = table.numbers(name), _FlaggedValues.of(inquiry)
    if flagged and (repeated := flagged.repeated_value()):
        return Diagnosis(repeated)
    cause: Cause | None = None
    if inquiry.reference:
        cause = explain_change(numbers, inquiry.reference)
    elif flagged:
        cause = flagged.familiar_factor()
    if not (flagged and flags):
        return Diagnosis(cause)
    if isinstance(cause, Factor) and flagged.contradicts(cause):
        cause = None
    if cause is None and flagged.are_near_zero():
        cause = NearZero(name, flagged.count)
    return Diagnosis(cause, find_stretch(flags, name, isinstance(cause, NearZero)))


@dataclass(frozen=True)
class _FlaggedValues:
    """The `count` finite values outside some fences, as evenly spaced order statistics."""

    table: Table
    numbers: Numbers
    fences: OutsideFences
    count: int
    points: Floats

    @classmethod
    def of(cls, inquiry: Inquiry) -> _FlaggedValues | None:
        table, flags = inquiry.table, inquiry.flags
        if flags is None or not isinstance(flags.predicate, OutsideFences):
            return None
        numbers = table.numbers(inquiry.column)
        count = flags.count - int(numbers.extent().infinite.sum())
        if count < _FEWEST_FLAGGED:
            return None
        ranks = even_ranks(count, _FLAGGED_POINTS)
        if len(flags.rows) == flags.count:  # all are at hand, so there is no need to ask
            column = flags.source.column(inquiry.column)
            if column.units.origin == numbers.units.origin:
                points = column.take(flags.rows).sorted_finite()[ranks]
                return cls(table, numbers, flags.predicate, count, points)
        asked = MatchingOrderStatistics(inquiry.column, flags.predicate, count, FrozenArray(ranks))
        return cls(table, numbers, flags.predicate, count, table.get(asked))

    def repeated_value(self) -> RepeatedValue | None:
        values, counts = np.unique(self.points, return_counts=True)
        if counts.max() < max(_FEWEST_FLAGGED, _REPEATED_SHARE * len(self.points)):
            return None
        value = np.full(len(self.numbers.count), values[counts.argmax()])
        below, up_to = self.numbers.count_below(np.array([value, next_above(value)])).sum(axis=1)
        shown = self.numbers.units.restore(value[0])
        return RepeatedValue(self.numbers.name, shown, int(up_to - below))

    def familiar_factor(self) -> Factor | None:
        """The flagged values look like all the others, times a familiar factor."""
        low, middle, high = nearest_quantiles(self.points, _LEVELS)
        if self.count < _FEWEST_FOR_A_FACTOR or np.sign(low) != np.sign(high):
            return None
        if self._sample_rules_out_a_factor():
            return None
        factor = float(middle / self._ordinary_median)
        distance = np.abs(np.abs(np.log(factor)) - np.log(FAMILIAR_FACTORS)).min()
        if distance < _FACTOR_TOLERANCE and self._ratio_agreement() > _SAME_RATIO:
            return Factor(self.numbers.name, factor, self.count / int(self.numbers.count[0]))
        return None

    def contradicts(self, factor: Factor) -> bool:
        """Whether these are the values that a factor would have made, and lack its shape."""
        scaled = factor.share * self.numbers.count[0]
        stands_for_them = factor.share < 1 and self.count >= _WHOLLY_FLAGGED * scaled
        return bool(stands_for_them and self._ratio_agreement() < _DIFFERENT_RATIO)

    def are_near_zero(self) -> bool:
        lower, upper = self.fences.lower.array[0], self.fences.upper.array[0]
        if lower <= 0 <= upper:
            return False
        size = np.abs(nearest_quantiles(self.points, [0.05, 0.95])).max()
        if size >= _NEAR_ZERO * np.abs([lower, upper]).max():  # the median is no further out
            return False
        return bool(size < _NEAR_ZERO * abs(self._ordinary_median))

    def _sample_rules_out_a_factor(self) -> bool:
        """Whether the ratios disagree wherever in their confidence intervals the quantiles lie.

        It spares most alarms four passes, which makes a failing ThreeSigma twice as fast.
        """
        rows = self.table.local
        if rows is None or rows.row_count <= _SCREEN_ROWS or rows.groups.by:
            return False
        sample = rows.at_most(_SCREEN_ROWS).column(self.numbers.name).sorted_finite()
        sample = sample[~((sample < self.fences.lower.array) | (sample > self.fences.upper.array))]
        if not len(sample):
            return False
        intervals = np.array([bracket(sample, len(sample), level, level) for level in _LEVELS])
        is_informative = np.isfinite(intervals).all(axis=1) & (np.sign(intervals).prod(axis=1) > 0)
        ratios = (nearest_quantiles(self.points, _LEVELS)[:, None] / intervals)[is_informative]
        least_at_most = ratios.max(axis=1).min(initial=np.inf)
        greatest_at_least = ratios.min(axis=1).max(initial=0)
        return bool(least_at_most <= _SAME_RATIO * greatest_at_least)

    def _ratio_agreement(self) -> float:
        """1 if the flagged values are the same multiple of the ordinary ones at every level."""
        ratios = nearest_quantiles(self.points, _LEVELS) / self._ordinary
        return float(ratios.min() / np.abs(ratios).max())

    @property
    def _ordinary_median(self) -> float:
        return float(self._ordinary[_LEVELS.index(0.5)])

    @cached_attribute
    def _ordinary(self) -> Floats:
        """The values within the fences, at `_LEVELS`. NaN where ratios to them would mean nothing."""
        numbers, units = self.numbers, self.numbers.units
        inside = int(numbers.count[0]) - self.count
        if len(numbers.count) > 1 or units.type.kind != "number" or units.origin or not inside:
            return np.full(len(_LEVELS), np.nan)
        first = numbers.count_below(self.fences.lower.array[None])
        ranks = np.round(np.multiply(_LEVELS, inside - 1)).astype(int)[:, None]
        return numbers.order_statistics(first + ranks)[:, 0]
