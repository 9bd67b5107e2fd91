import numpy as np
from pydantic import Field

from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.critical import esd_inflation
from dq_outliers.numerics.sequential_esd import Tails
from dq_outliers.rules.detectors.extremes import DeviateTest, Removed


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

    def level(self, size: Ints) -> Floats:
        return self.alpha / (2 * size)

    def first_depth(self, size: int) -> int:
        return max(1, min(self.max_outliers or (size + 5) // 10, size // 2))

    def test(self, tails: Tails, depth: int, units: Units) -> Removed:
        size = tails.inner.size + len(tails.ends)
        tested = self.first_depth(size)
        factor = esd_inflation(size, tested, self.alpha)
        rounds = self.rounds(tails, tested, units, factor)
        first = last = current = next(rounds)
        harmless = self._harmless(tails, tested) if len(first.past) < tested else np.inf
        while abs(current.steps.value[-1] - current.steps.mean[-1]) >= harmless and (
            following := next(rounds, None)
        ):
            current = following
            last = current if current.past.any() else last
        taken = int(np.flatnonzero(last.past).max(initial=-1)) + 1
        removed = self.removed(first, last, taken, tested, units)
        removed.evidence["small_sample_factor"] = factor
        return removed

    def _harmless(self, tails: Tails, tested: int) -> float:
        """Once all values are this near their mean, no later step can be significant."""
        size = tails.inner.size + len(tails.ends)
        least_deviation = tails.without(tested, tested).root / np.sqrt(size)
        drift = tails.without(tested, 0).mean - tails.without(0, tested).mean
        return float(self.critical(np.array([size - tested]))[0] * least_deviation - drift)
