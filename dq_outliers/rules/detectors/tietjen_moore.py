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
        return max(2 * self.k, self.k + 2)

    def tested_side(self) -> Side:
        return self.side

    def first_depth(self, size: int) -> int:
        return self.k

    def test(self, tails: Tails, depth: int, units: Units) -> Removed:
        whole, k = tails.without(0, 0), self.k
        high = k if self.side == "high" else 0
        if self.side == "both":
            # The i-th highest is among the furthest if it is further than the low it would
            # displace.
            high = int(
                np.count_nonzero(tails.ends[-k:] - whole.mean >= whole.mean - tails.ends[:k])
            )
        varies = whole.root > units.type.rounding_tolerance * abs(whole.mean)
        statistic = (tails.without(k - high, high).root / whole.root) ** 2 if varies else 1.0
        critical = tietjen_moore(whole.size, k, self.alpha, self.side)
        evidence = {"statistic": statistic, "critical": critical}
        return (
            Removed(k - high, high, 0.0, evidence)
            if statistic < critical
            else Removed(0, 0, 0.0, evidence)
        )
