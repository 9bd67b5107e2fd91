"""The three-sigma rule: fences from the mean and the standard deviation."""

import math

from pydantic import Field

from dq_outliers.engines.numbers import Numbers
from dq_outliers.rules.detectors import normal
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Positive


class ThreeSigma(FenceDetector):
    """Flags values more than `threshold` standard deviations from the mean.

    Outliers inflate the deviation and so hide each other: from about 10% of them on, this rule
    finds nothing. On 10 values or fewer it cannot fire, and warns. Prefer `Hampel` or `Outliers`.

    >>> ThreeSigma().detect([3, 1, 4, 2, 5] * 4 + [90]).mask.nonzero()[0].tolist()
    [20]
    """

    assumes_normality = True

    threshold: Positive = Field(
        default=3.0, le=1e6, description="How many standard deviations are allowed."
    )

    def fewest_values(self) -> int:
        """The smallest sample in which a value can lie outside the fences."""
        # No value can lie more than (n - 1) / sqrt(n) deviations out (Shiffler 1988).
        root = (self.threshold + math.hypot(self.threshold, 2)) / 2
        return max(self.fewest, math.floor(root**2) + 1)

    def fences(self, values: Numbers) -> Fences:
        """The mean, plus and minus `threshold` standard deviations."""
        mean, deviation = values.moments()
        return Fences.around(mean, deviation, self.threshold, normal.share_beyond(self.threshold))
