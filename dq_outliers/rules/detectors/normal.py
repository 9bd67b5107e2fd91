"""The normal distribution, by which fixed fences say how much clean data they would flag."""

import math

UPPER_QUARTILE = 0.6745
"""The upper quartile of the standard normal distribution."""


def share_beyond(z: float) -> float:
    """The share of a normal distribution more than `z` standard deviations from its mean."""
    return math.erfc(z / 2**0.5)
