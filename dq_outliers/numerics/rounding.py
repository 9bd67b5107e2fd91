"""Numbers short enough to read in a suite."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

_FLOAT_DIGITS = 15
_SMALLEST_STEP = 1e-290
"""Dividing by a smaller power of ten would overflow."""


def significant(value: float, digits: int = 2) -> Any:
    """Rounded to so many significant digits."""
    return whole_as_int(float(f"{value:.{digits}g}"))


def whole_as_int(value: float) -> Any:
    """A whole number as an integer, so that it is written without a point."""
    is_whole = float(value).is_integer() and abs(value) < 10**_FLOAT_DIGITS
    return int(value) if is_whole else float(value)


def round_to_step(value: float, step: float, way: Callable[[float], int] = round) -> Any:
    """Rounded, or with `way` floored or ceiled, to the power of ten at or below `step`."""
    if not _SMALLEST_STEP < step < math.inf or abs(value) > 10 ** (_FLOAT_DIGITS - 1) * step:
        return whole_as_int(value)
    unit = 10.0 ** math.floor(math.log10(step))
    rounded = significant(way(value / unit) * unit, _FLOAT_DIGITS)
    return rounded if math.isfinite(rounded) else whole_as_int(value)
