"""Numerical constants that several modules share."""

from dq_outliers.numerics.arrays import EPSILON

MAD_TO_SIGMA = 1.4826
"""Scales the median absolute deviation so that it estimates a normal standard deviation."""

ROUNDING_TOLERANCE = 4 * EPSILON
"""The relative difference that rounding alone can make. Lower, and it is taken for real spread."""

TINY = 1e-300
"""A floor for divisors that may be zero."""
