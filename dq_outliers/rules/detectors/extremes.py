"""Base classes for the tests that remove a sample's most extreme values, such as Grubbs's.

A test sees only the sample's tails and the moments of the rest. Its result is expressed as two
fences, with the removed values outside them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.critical import grubbs_critical
from dq_outliers.numerics.sequential_esd import Side, Steps, Tails, remove_extremes
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Alpha

_MAX_STEPS_IN_EVIDENCE = 50
"""Steps of a test that its evidence lists. More tell more, and make the result larger."""
_MAX_GROUPS_WITH_EVIDENCE = 100
"""With more groups, those that plainly have no outlier are not tested, and get no evidence.

That makes Grubbs 11 times as fast on 5,000 groups. Higher keeps more evidence, and is slower.
"""
_MIN_FIRST_DEPTH, _VALUES_PER_FIRST_DEPTH = 32, 80
"""A repeated test first fetches so many values from each end, plus one in so many.

Fetching more reads values that are never removed; fetching fewer needs another fetch more often.
"""
_DEPTH_GROWTH = 6
"""How many times deeper each further fetch goes, with the same trade-off."""
_MIN_TESTED_SIZE = 3
"""The smallest sample that has a critical value, since t has size - 2 degrees of freedom."""


class Removed(NamedTuple):
    """The result of a test on one sample."""

    low: int
    """How many of the lowest values are outliers."""
    high: int
    """How many of the highest are."""
    critical: float
    """Where the fences belong, in standard deviations from the mean of the remaining values."""
    evidence: dict[str, Any]


class StepBatch(NamedTuple):
    """A batch of consecutive removals, each with its test."""

    steps: Steps
    statistic: Floats
    """Each removed value's distance from the mean, in standard deviations."""
    is_significant: Bools
    """Whether each statistic exceeds its critical value."""
    earlier: int
    """How many steps came before this batch."""
    earlier_from_top: int
    """How many of those removed the highest value."""


class _Fence(NamedTuple):
    position: float
    splits_tie: bool
    """Whether it stands on a value of which only some copies were removed."""


class ExtremesTest(FenceDetector):
    """A significance test on the extreme values of a normal sample. Subclasses implement `test`."""

    assumes_normality = True

    alpha: Alpha = 0.05

    @abstractmethod
    def first_depth(self, size: int) -> int:
        """How many values to fetch at first from each end of a sample of this size."""

    @abstractmethod
    def test(self, tails: Tails, depth: int, units: Units) -> Removed | None:
        """Test one sample. Return None if that needs more than `depth` values from each end."""

    def tested_side(self) -> Side:
        """Which end of the sample is tested."""
        return "both"

    def critical_if_clean(self, values: Numbers) -> Floats:
        """The critical value of each group whose summary shows it has no outlier. NaN for the rest."""
        return np.full(len(values.count), np.nan)

    def fences(self, values: Numbers) -> Fences:
        """Test each group, and set fences that separate its removed values from the others."""
        group_count = len(values.count)
        lower, upper, mean, deviation = np.full((4, group_count), np.nan)
        if group_count > _MAX_GROUPS_WITH_EVIDENCE:
            mean[:], deviation[:] = values.moments()
            half_width = self.critical_if_clean(values) * deviation
            lower, upper = mean - half_width, mean + half_width

        untested = np.flatnonzero((values.count >= self.fewest_values()) & np.isnan(lower)).tolist()
        lower_splits_tie, upper_splits_tie = np.zeros((2, group_count), bool)
        details = {}
        for group, tails, removed in self._test_groups(values, untested):
            rest = tails.without(removed.low, removed.high)
            mean[group] = rest.mean
            deviation[group] = rest.root / np.sqrt(max(rest.size - 1, 1))
            half_width = removed.critical * deviation[group]
            lower[group], lower_splits_tie[group] = _separating_fence(
                tails.ends, removed.low, rest.mean - half_width, outward=-1
            )
            upper[group], upper_splits_tie[group] = _separating_fence(
                tails.ends[::-1], removed.high, rest.mean + half_width, outward=1
            )
            details[group] = removed.evidence

        # Equal values are flagged together, so a fence that splits them moves inward.
        infinity = np.full(group_count, np.inf)
        if lower_splits_tie.any():
            inside = values.between(lower, infinity).extent()
            lower = np.where(
                lower_splits_tie & (inside.finite > 0), lower / 2 + inside.low / 2, lower
            )
        if upper_splits_tie.any():
            inside = values.between(-infinity, upper).extent()
            upper = np.where(
                upper_splits_tie & (inside.finite > 0), upper / 2 + inside.high / 2, upper
            )

        if self.tested_side() == "low":
            upper = infinity
        elif self.tested_side() == "high":
            lower = -infinity
        return Fences(lower, upper, mean, deviation, details=details)

    def _test_groups(
        self, values: Numbers, groups: list[int]
    ) -> Iterator[tuple[int, Tails, Removed]]:
        """Test these groups, fetching deeper tails for as long as some of them need that."""
        depth = self.first_depth(int(values.count.max()))
        while groups:
            tails_by_group = values.tails(depth + 1)  # one more, to place the fence against
            undecided = []
            for group in groups:
                tails = tails_by_group[group]
                available = depth if tails.inner.size else int(values.count[group])
                removed = self.test(tails, available, values.units)
                if removed is None:
                    undecided.append(group)
                else:
                    yield group, tails, removed
            groups = undecided
            depth *= _DEPTH_GROWTH


def _separating_fence(from_end: Floats, removed: int, wanted: float, outward: int) -> _Fence:
    """A fence at `wanted`, moved if need be to have just the first `removed` values outside it.

    `from_end` runs inward from one end of the sample, and `outward` is the sign of that end.
    """
    first_kept = outward * from_end[removed]
    fence = max(outward * wanted, first_kept)
    if not removed:
        return _Fence(outward * fence, splits_tie=False)
    last_removed = outward * from_end[removed - 1]
    if fence >= last_removed:
        fence = last_removed / 2 + first_kept / 2
    return _Fence(outward * fence, splits_tie=bool(first_kept == last_removed))


class DeviateTest(ExtremesTest):
    """A test of the extreme studentised deviate: the largest |value - mean| / standard deviation."""

    @abstractmethod
    def tail_probability(self, size: Ints) -> Floats | float:
        """The upper tail probability of Student's t at which a sample of this size is tested."""

    def critical(self, size: Ints) -> Floats:
        """The critical value of the deviate for each sample size."""
        return grubbs_critical(size, self.tail_probability(size))

    def step_batches(
        self, tails: Tails, steps: int, units: Units, factor: float = 1.0
    ) -> Iterator[StepBatch]:
        """Remove and test `steps` extremes, in batches. `factor` multiplies the critical values."""
        earlier = earlier_from_top = 0
        for batch in remove_extremes(tails, steps, self.tested_side()):
            rounding = units.type.rounding_tolerance * np.abs(batch.mean) / np.sqrt(batch.size)
            deviate = np.abs(batch.value - batch.mean) / batch.deviation
            statistic = np.where(batch.deviation > rounding, deviate, 0)
            significant = self._is_significant(statistic, batch.size, factor)
            yield StepBatch(batch, statistic, significant, earlier, earlier_from_top)
            earlier += len(statistic)
            earlier_from_top += int(np.count_nonzero(batch.from_top))

    def _is_significant(self, statistic: Floats, size: Ints, factor: float) -> Bools:
        # Critical values fall with the size, so only statistics between the first and the last
        # need their own. That makes GeneralizedESD 1.8 times as fast.
        highest, lowest = self.critical(size[[0, -1]]) * factor
        significant: Bools = statistic > highest
        between = np.flatnonzero(~significant & (statistic > lowest))
        significant[between] = statistic[between] > self.critical(size[between]) * factor
        return significant

    def result(
        self, first: StepBatch, last: StepBatch, taken: int, shown: int, units: Units
    ) -> Removed:
        """The result of removing all values before the batch `last`, and `taken` of that batch.

        The evidence lists up to `shown` steps of the batch `first`.
        """
        count = last.earlier + taken
        high = last.earlier_from_top + int(np.count_nonzero(last.steps.from_top[:taken]))
        shown = min(shown, _MAX_STEPS_IN_EVIDENCE)
        final_size = max(first.steps.size[0] - count, _MIN_TESTED_SIZE)
        critical = self.critical(np.append(first.steps.size[:shown], final_size)).tolist()
        steps = [
            {"value": units.restore(value), "statistic": statistic, "critical": limit}
            for value, statistic, limit in zip(
                first.steps.value[:shown].tolist(),
                first.statistic[:shown].tolist(),
                critical[:-1],
                strict=True,
            )
        ]
        evidence = {"statistic": float(first.statistic[0]), "critical": critical[0], "steps": steps}
        return Removed(count - high, high, critical[-1], evidence)


class RepeatedTest(DeviateTest):
    """Removes the furthest value while it is significant, as Grubbs's and Thompson's tests do."""

    def first_depth(self, size: int) -> int:
        """Enough for a sample in which about 1% of the values are outliers."""
        return _MIN_FIRST_DEPTH + size // _VALUES_PER_FIRST_DEPTH

    def critical_if_clean(self, values: Numbers) -> Floats:
        """A group is clean if neither its minimum nor its maximum is significant."""
        mean, deviation = values.moments()
        count, _, low, high = values.extent()
        sizes, size_index = np.unique(np.maximum(count, _MIN_TESTED_SIZE), return_inverse=True)
        critical = self.critical(sizes)[size_index]
        is_clean = np.maximum(high - mean, mean - low) < critical * deviation
        return np.where(is_clean, critical, np.nan)

    def test(self, tails: Tails, depth: int, units: Units) -> Removed | None:
        """Remove values up to the first that is not significant, or None if `depth` runs out."""
        max_steps = tails.inner.size + len(tails.ends) - _MIN_TESTED_SIZE + 1
        batches = self.step_batches(tails, min(depth, max_steps), units)
        first = last = next(batches)
        while last.is_significant.all():
            following = next(batches, None)
            if following is None:
                break
            last = following
        taken = (
            len(last.is_significant)
            if last.is_significant.all()
            else int(last.is_significant.argmin())
        )
        count = last.earlier + taken
        if count == depth and depth < max_steps:
            return None
        return self.result(first, last, taken, min(count + 1, max_steps), units)
