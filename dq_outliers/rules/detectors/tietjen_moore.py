"""The test of Tietjen and Moore (1972) for a known number of outliers."""

import numpy as np
from pydantic import Field

from dq_outliers import limits
from dq_outliers.engines.types import Units
from dq_outliers.numerics.critical import tietjen_moore
from dq_outliers.numerics.sequential_esd import Side, Tails
from dq_outliers.rules.detectors.extremes import ExtremesTest, Removed
from dq_outliers.rules.options import Alpha, Sides


class TietjenMoore(ExtremesTest):
    """Tests whether the `k` values furthest from the mean are outliers, all together.

    It assumes a normal sample and a known `k`. With `k` too large it names innocent values along
    with the real outliers; for an unknown count use `GeneralizedESD`. Critical values come from a
    seeded simulation.

    >>> TietjenMoore(k=2).detect([3, 1, 4, 2, 5, 3, 2, 4, 90, -80]).mask.nonzero()[0].tolist()
    [8, 9]
    """

    k: int = Field(default=1, ge=1, le=limits.MAX_K, description="How many values to test.")
    alpha: Alpha = Field(default=0.05, ge=0.001)
    side: Sides = "both"

    def fewest_values(self) -> int:
        """At least as many values must remain as are tested, and at least two."""
        return max(2 * self.k, self.k + 2)

    def tested_side(self) -> Side:
        """The option `side`."""
        return self.side

    def first_depth(self, size: int) -> int:
        """All `k` values may lie at one end."""
        return self.k

    def test(self, tails: Tails, depth: int, units: Units) -> Removed:
        """Compare the sum of squares without the `k` values to that of the whole sample."""
        whole = tails.without(0, 0)
        high = self._count_from_top(tails, whole.mean)
        low = self.k - high
        varies = whole.root > units.type.rounding_tolerance * abs(whole.mean)
        statistic = (tails.without(low, high).root / whole.root) ** 2 if varies else 1.0
        critical = tietjen_moore(whole.size, self.k, self.alpha, self.side)
        evidence = {"statistic": statistic, "critical": critical}
        # The test has no critical deviate, so the fences go just outside the values kept.
        if statistic < critical:
            return Removed(low, high, critical=0.0, evidence=evidence)
        return Removed(0, 0, critical=0.0, evidence=evidence)

    def _count_from_top(self, tails: Tails, mean: float) -> int:
        """How many of the `k` tested values are the sample's highest."""
        if self.side == "low":
            return 0
        if self.side == "high":
            return self.k
        # A high value is among the furthest if it is further out than the low one it displaces.
        highest, lowest = tails.ends[-self.k :], tails.ends[: self.k]
        return int(np.count_nonzero(highest - mean >= mean - lowest))
