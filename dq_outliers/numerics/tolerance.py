"""Comparisons with a bound that allow for the rounding of the arithmetic before them."""

from typing import Any

BOUND_TOLERANCE = 1e-12
"""A number this close to a bound, relatively, is on it. Lower lets rounding decide a verdict."""


def exceeds(value: Any, bound: Any) -> Any:
    """A value on its bound is within it, however the two were rounded. Also takes arrays."""
    return value > bound * (1 + BOUND_TOLERANCE)
