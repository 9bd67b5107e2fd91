from pydantic import Field

from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.critical import esd_inflation
from dq_outliers.numerics.peeling import Tails, peel
from dq_outliers.rules.extremes import DeviateTest, Removed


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
        size = tails.core.size + len(tails.ends)
        steps = peel(tails, tested := self.first_depth(size), "both")
        factor = esd_inflation(size, tested, self.alpha)
        statistic, past = self.significant(steps, units, factor)
        removed = self.removed(
            steps, statistic, int(past[-1]) + 1 if len(past) else 0, tested, units
        )
        removed.evidence["small_sample_factor"] = factor
        return removed
