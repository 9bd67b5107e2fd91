"""The generalized extreme Studentized deviate (ESD) test of Rosner (1983)."""

import numpy as np
from pydantic import Field

from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.critical import esd_inflation
from dq_outliers.numerics.sequential_esd import Tails
from dq_outliers.rules.detectors.extremes import DeviateTest, Removed

_VALUES_PER_TESTED = 10
"""By default, one value in so many is tested. Lower finds larger clusters of outliers, slower."""


class GeneralizedESD(DeviateTest):
    """Rosner's test: removes up to `max_outliers` extremes, and flags up to the last significant one.

    It assumes a normal sample, and is the classical test to use when the number of outliers is
    unknown. Where fewer than 25 values would remain, Rosner's critical values flag too often, so
    they are raised by a simulated factor that the evidence gives.

    >>> GeneralizedESD(max_outliers=2).detect([90, 3, 1, 4, 2, 5, 3, 2, 4]).mask.nonzero()[0].tolist()
    [0]
    """

    max_outliers: int | None = Field(
        default=None,
        ge=1,
        description="How many values to test, though never more than half. Default: a tenth.",
    )

    def tail_probability(self, size: Ints) -> Floats:
        """`alpha` with a Bonferroni correction for each value and both sides."""
        return self.alpha / (2 * size)

    def first_depth(self, size: int) -> int:
        """The number of values to test, so no deeper fetch is ever needed."""
        default = (size + _VALUES_PER_TESTED // 2) // _VALUES_PER_TESTED  # rounds half up
        return max(1, min(self.max_outliers or default, size // 2))

    def test(self, tails: Tails, depth: int, units: Units) -> Removed:
        """Remove the extremes one by one, and count as outliers all up to the last significant one."""
        size = tails.inner.size + len(tails.ends)
        tested = self.first_depth(size)
        factor = esd_inflation(size, tested, self.alpha)
        batches = self.step_batches(tails, tested, units, factor)
        first = last_significant = current = next(batches)
        has_more_batches = len(first.statistic) < tested
        stop_below = self._stopping_distance(tails, tested) if has_more_batches else np.inf
        while abs(current.steps.value[-1] - current.steps.mean[-1]) >= stop_below:
            following = next(batches, None)
            if following is None:
                break
            current = following
            if current.is_significant.any():
                last_significant = current
        taken = int(np.flatnonzero(last_significant.is_significant).max(initial=-1)) + 1
        removed = self.result(first, last_significant, taken, tested, units)
        removed.evidence["small_sample_factor"] = factor
        return removed

    def _stopping_distance(self, tails: Tails, tested: int) -> float:
        """Once all values are this near their mean, no later step can be significant."""
        size = tails.inner.size + len(tails.ends)
        min_deviation = tails.without(tested, tested).root / np.sqrt(size)
        max_mean_shift = tails.without(tested, 0).mean - tails.without(0, tested).mean
        return float(self.critical(np.array([size - tested]))[0] * min_deviation - max_mean_shift)
