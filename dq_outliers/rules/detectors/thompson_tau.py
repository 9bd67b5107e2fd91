"""The modified Thompson tau test (Thompson 1935)."""

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.rules.detectors.extremes import RepeatedTest
from dq_outliers.rules.options import Correction


class ThompsonTau(RepeatedTest):
    """Removes the value furthest from the mean while it is more than tau deviations out.

    As usually taught (`correction="none"`) it tests the most extreme of n values at the level
    meant for one, and so flags something in nearly every clean sample of 100. The default divides
    `alpha` by n, which makes it the same test as `Grubbs`.

    >>> found = ThompsonTau(correction="none").detect([489, 490, 490, 491, 494, 499, 499, 500, 501, 505])
    >>> round(found.evidence["critical"], 4)
    1.7984
    """

    correction: Correction = "bonferroni"

    def tail_probability(self, size: Ints) -> Floats | float:
        """Half of `alpha` for each side, with any Bonferroni correction for the sample size."""
        return self.alpha / 2 / (size if self.correction == "bonferroni" else 1)
