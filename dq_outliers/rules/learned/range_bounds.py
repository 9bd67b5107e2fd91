"""The bounds of a learned `Range`. The method is our own.

One value outside fails a batch, so every margin here trades a false alarm on some rare true value
against missing a wrong one that is only a few times too far out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dq_outliers.engines.opening import numbers_of
from dq_outliers.engines.types import ColumnType, Units
from dq_outliers.history.baseline import ColumnHistory
from dq_outliers.history.movement import Movement
from dq_outliers.numerics.arrays import Floats, nearest_quantiles
from dq_outliers.numerics.rounding import round_to_step
from dq_outliers.rules.adaptive_fences import adaptive_fences

_LEAST_MARGIN, _MOST_MARGIN = 3, 20
"""A bound lies between these multiples of the distance from the median to the extreme seen."""
_WELL_SEEN_VALUES, _WELL_SEEN_SHARE = 50, 0.2
"""A side with fewer values than either says little of how far it goes, and gets the most margin."""
_LEAST_REACH = 0.1
"""A short side is taken to reach at least this share of the other."""
_TAIL_EXTENSION = 3
"""A tail is heading as far again as this multiple of its last 5%."""
_SKEWED = 1.8
"""Amounts that crowd against zero reach this many times further on their other side."""
_FEW_DISTINCT = 20
"""Fewer distinct values are small counts, which may reach zero."""
_PILE_AT_ZERO, _PILE_SHARE = 3, 0.01
"""So many zeros, and this share of the values more, show that zero is a hard bound."""
_TOWARDS_ZERO = 4
"""A tail that stays clear of zero is still allowed this many times nearer to it."""
_ROUNDING_SHARE, _LEAST_MARGIN_SHARE = 0.25, 1e-3
"""A bound is rounded outward by at most this share of its margin, or of this share of the range."""

_DRIFT_MARGIN = 10
"""A drifting measurement may go this many times its span further."""
_YEAR = 365.25 * 86_400
_YEARS_BEFORE, _YEARS_AFTER = 10, 50
"""Dates may be backfilled or lie ahead, but the usual placeholders, such as 1970, are further."""
_FIRST_BOUNDED_DATE, _LAST_BOUNDED_DATE = -5e10, 1e11
"""In seconds. Past about the years 400 and 5100, a margin would leave the calendar."""


def steady_bounds(column: ColumnHistory, alpha: float) -> tuple[Any, Any] | None:
    """Where `Outliers` would put its fences on all the batches together, within wide margins."""
    ordered = column.pooled_values()
    fences = adaptive_fences(numbers_of(ordered, is_sorted=True), alpha)
    median = float(nearest_quantiles(ordered, [0.5])[0])
    lower = -_upper_bound(-ordered[::-1], -median, -fences.lower[0])
    upper = _upper_bound(ordered, median, fences.upper[0])
    if not -math.inf < lower < upper < math.inf:
        return None

    def rounded(bound: float, extreme: float, way: Callable[[float], int]) -> Any:
        margin = max(abs(bound - extreme), _LEAST_MARGIN_SHARE * (upper - lower))
        bound = round_to_step(bound, _ROUNDING_SHARE * margin, way)
        is_duration = column.kind == "duration"
        return str(Units(ColumnType("duration")).restore(bound)) if is_duration else bound

    return rounded(lower, ordered[0], math.floor), rounded(upper, ordered[-1], math.ceil)


def _upper_bound(ordered: Floats, median: float, fence: float) -> float:
    """The lower bound is this of the mirrored values."""
    lowest, shoulder, highest = nearest_quantiles(ordered, [0.01, 0.95, 0.99])
    top = ordered[-1]
    reach = max(top - median, _LEAST_REACH * (median - lowest))
    above = np.count_nonzero(ordered > median)
    is_well_seen = above >= max(_WELL_SEEN_VALUES, _WELL_SEEN_SHARE * len(ordered))
    least = _LEAST_MARGIN if is_well_seen else _MOST_MARGIN
    bound = float(median + np.clip(fence - median, least * reach, _MOST_MARGIN * reach))
    if top > 0:
        return bound
    # These values keep to one side of zero, and will unless their tail is heading across it.
    if ordered[-_PILE_AT_ZERO - int(_PILE_SHARE * len(ordered))] == 0:
        return 0.0
    heading = float(top + _TAIL_EXTENSION * (top - shoulder))
    if heading < 0:
        are_small_counts = np.count_nonzero(np.diff(ordered)) < _FEW_DISTINCT
        return min(bound, 0.0 if are_small_counts else heading / _TOWARDS_ZERO)
    crowds_against_zero = median - lowest > _SKEWED * (highest - median)
    return min(bound, 0.0 if crowds_against_zero else heading)


def moving_bounds(column: ColumnHistory) -> tuple[Any, Any] | None:
    """For a column that moves on: only what it could never move to."""
    low = min(batch.facts.sketch.values[0] for batch in column.batches)
    high = max(batch.facts.sketch.values[-1] for batch in column.batches)
    span = high - low
    if column.kind == "duration":
        return None
    if column.kind == "date":
        if low < _FIRST_BOUNDED_DATE or high > _LAST_BOUNDED_DATE:
            return None
        restore = Units(ColumnType("date")).restore
        first = restore(low - max(_YEARS_BEFORE * _YEAR, span))
        last = restore(high + max(_YEARS_AFTER * _YEAR, span))
        return str(first.date()), str(last.date())
    if column.movement is Movement.DRIFT:
        upper = high + _DRIFT_MARGIN * max(span, high)
        return round_to_step(low - _DRIFT_MARGIN * span, span), round_to_step(upper, span)
    return (0, None) if low >= 0 else None
