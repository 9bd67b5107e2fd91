"""The Hampel identifier (Hampel 1974; Davies and Gather 1993)."""

from pydantic import Field

from dq_outliers.engines.numbers import Numbers
from dq_outliers.rules.detectors import normal
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Positive


class Hampel(FenceDetector):
    """Flags values more than `threshold` robust deviations from the median.

    The robust deviation is 1.4826 times the median absolute deviation, so up to half the values
    may be outliers. It suits symmetric data; on skewed data use `Outliers`.

    When most values are tied, that deviation is zero. It is then taken over the values off the
    tie. If those are rare (just one, or at most 1%), it is at most 1.2533 mean deviations.

    >>> Hampel().detect([3, 1, 4, 2, 5, 3, 2, 4, 90]).mask.nonzero()[0].tolist()
    [8]
    """

    threshold: Positive = Field(default=3.0, description="How many robust deviations are allowed.")

    def fences(self, values: Numbers) -> Fences:
        """The median, plus and minus `threshold` times the MAD scale."""
        normal_share = normal.share_beyond(self.threshold)
        return Fences.around(values.median(), values.robust_scale(), self.threshold, normal_share)
