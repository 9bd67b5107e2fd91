"""Grubbs's test (Grubbs 1950, 1969), repeated until it finds no further outlier."""

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.sequential_esd import Side
from dq_outliers.rules.detectors.extremes import RepeatedTest
from dq_outliers.rules.options import Sides


class Grubbs(RepeatedTest):
    """Removes the value furthest from the mean while Grubbs's test finds it significant.

    It assumes a normal sample. Two outliers close together can hide each other; `GeneralizedESD`
    looks past that.

    >>> Grubbs().detect([199.3, 199.5, 200.2, 200.8, 201.9, 202.2, 245.6]).mask.nonzero()[0].tolist()
    [6]
    """

    side: Sides = "both"

    def tested_side(self) -> Side:
        """The option `side`."""
        return self.side

    def tail_probability(self, size: Ints) -> Floats:
        """`alpha` with a Bonferroni correction for each value and each side tested."""
        return self.alpha / (size * (2 if self.side == "both" else 1))
