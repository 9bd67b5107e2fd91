"""The boxplot rule of Tukey (1977), and its symmetric and skew-adjusted variants."""

from typing import Literal

import numpy as np
from pydantic import Field

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.statistics import Medcouple
from dq_outliers.rules.detectors import normal
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Positive

_TUKEY_THRESHOLD = 1.5
"""The default, in IQRs from the quartiles. Lower flags more real values; higher misses outliers."""
_SYMMETRIC_THRESHOLD = 2.0
"""The default in IQRs from the median, which gives the same fences on symmetric data."""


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
        """Multiples of the interquartile range (IQR), from the quartiles or from the median."""
        if self.variant == "symmetric":
            threshold = self.threshold or _SYMMETRIC_THRESHOLD
            normal_share = normal.share_beyond(2 * threshold * normal.UPPER_QUARTILE)
            return Fences.around(values.median(), values.interquartile(), threshold, normal_share)
        threshold = self.threshold or _TUKEY_THRESHOLD
        q1, q3 = values.quantiles([0.25, 0.75])
        iqr = values.interquartile()
        normal_share = normal.share_beyond((1 + 2 * threshold) * normal.UPPER_QUARTILE)
        fences = Fences(q1, q3, q1 / 2 + q3 / 2, iqr, normal_share)
        below = above = threshold * iqr
        if self.variant == "adjusted":
            skew, sampled_rows = values.table.get(Medcouple(values.name))
            fences.details = {group: {"medcouple": one} for group, one in enumerate(skew.tolist())}
            if sampled_rows:
                fences.note = f"The medcouple comes from a seeded sample of {sampled_rows:,} rows."
            # The exponents are those of Hubert and Vandervieren (2008).
            below = below * np.exp(np.where(skew >= 0, -4, -3) * skew)
            above = above * np.exp(np.where(skew >= 0, 3, 4) * skew)
        fences.lower, fences.upper = q1 - below, q3 + above
        return fences
