import math
from typing import Literal

import numpy as np
from pydantic import Field

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.statistics import Medcouple
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Positive

_NORMAL_QUARTILE = 0.6745


class Boxplot(FenceDetector):
    """Flags values more than `threshold` interquartile distances beyond the quartiles.

    `symmetric` measures from the median instead. `adjusted` stretches the fence on the side of a
    skew and draws in the other, by the medcouple (Hubert and Vandervieren 2008); on an engine it
    takes the medcouple from a sample. If the quartiles are tied, the interquartile distance is
    1.349 of `Hampel`'s robust deviations.

    >>> Boxplot().detect([3, 1, 4, 2, 5, 3, 2, 4, 90]).evidence["upper"]
    7.0
    """

    fewest = 4

    variant: Literal["asymmetric", "symmetric", "adjusted"] = Field(
        default="asymmetric", description="Where the fences are measured from, and how."
    )
    threshold: Positive | None = Field(
        default=None,
        description="Interquartile distances allowed. Default: 1.5, or 2 if `symmetric`.",
    )

    def fences(self, values: Numbers) -> Fences:
        if self.variant == "symmetric":
            threshold = self.threshold or 2.0
            chance = math.erfc(2 * threshold * _NORMAL_QUARTILE / 2**0.5)
            return Fences.around(values.median(), values.interquartile(), threshold, chance)
        threshold = self.threshold or 1.5
        first, third = values.quantiles([0.25, 0.75])
        width = values.interquartile()
        chance = math.erfc((1 + 2 * threshold) * _NORMAL_QUARTILE / 2**0.5)
        fences = Fences(first, third, first / 2 + third / 2, width, chance)
        below = above = threshold * width
        if self.variant == "adjusted":
            skew, sampled_rows = values.table.get(Medcouple(values.name))
            fences.details = {group: {"medcouple": one} for group, one in enumerate(skew.tolist())}
            if sampled_rows:
                fences.note = f"The medcouple comes from a seeded sample of {sampled_rows:,} rows."
            below = below * np.exp(np.where(skew >= 0, -4, -3) * skew)
            above = above * np.exp(np.where(skew >= 0, 3, 4) * skew)
        fences.lower, fences.upper = first - below, third + above
        return fences
