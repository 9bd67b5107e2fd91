"""How each learned rule is drawn from a column's history.

A lesson gives its rule, or None if the column does not call for one, and which batch was oddest.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_outliers.engines.memory.table import numbers_of
from dq_outliers.engines.table import Condition
from dq_outliers.engines.types import ColumnType, Units
from dq_outliers.learning.history import (
    Seen,
    oddest,
    pooled,
    significant,
    to_step,
    weight_of,
)
from dq_outliers.numerics.arrays import Floats, decimal_places, nearest_quantiles
from dq_outliers.rules.base import Rule
from dq_outliers.rules.detectors.outliers import adaptive_fences
from dq_outliers.rules.learned.range import Range
from dq_outliers.rules.learned.usual_levels import SHARES, UsualLevels
from dq_outliers.rules.learned.usual_missing import UsualMissing
from dq_outliers.rules.learned.usual_spikes import UsualSpikes

Lesson = tuple[Rule | None, int]
FEWEST_VALUES = 20
_NEGLIGIBLE = 0.05
"""A move of this share of the interquartile distance is never a fault."""
_YEAR = 365.25 * 86_400
_COMMON = 6
_PUBLIC_COUNT = 10
"""A value that fewer rows hold is too close to a raw row to be written in a suite."""


def missing(column: Sequence[Seen], alpha: float, beside: str | None = None) -> Lesson:
    name = column[0].name
    tables = [seen.table.view((Condition(beside),)) if beside else seen.table for seen in column]
    sizes = np.array([max(table.row_count, 1) for table in tables])
    gaps = np.array([table.row_count - table.non_null_count(name)[0] for table in tables])
    share, weight = significant(gaps.sum() / sizes.sum(), 3), significant(weight_of(gaps, sizes))
    rule = UsualMissing(columns=[name], beside=beside, share=share, weight=weight, alpha=alpha)
    return rule if share < 1 else None, int((gaps / sizes).argmax())


def plausible_range(column: Sequence[Seen], alpha: float) -> Lesson:
    """Far wider than anything seen, since a single row breaches it."""
    ordered = pooled(column)
    fences = adaptive_fences(numbers_of(ordered, is_sorted=True), alpha)
    median = float(nearest_quantiles(ordered, [0.5])[0])
    lower = -_plausible_top(-ordered[::-1], -median, -fences.lower[0])
    upper = _plausible_top(ordered, median, fences.upper[0])
    steps = [
        max(abs(bound - end), 1e-3 * (upper - lower)) / 4
        for bound, end in ((lower, ordered[0]), (upper, ordered[-1]))
    ]
    bounds = [to_step(lower, steps[0], math.floor), to_step(upper, steps[1], math.ceil)]
    if column[0].kind == "duration":
        bounds = [
            str(column[0].table.column(column[0].name).units.restore(bound)) for bound in bounds
        ]
    ends = np.array([[median - seen.ordered[0], seen.ordered[-1] - median] for seen in column])
    odd = (ends / (np.abs(np.median(ends, axis=0)) + 0.01 * np.abs(ends).mean() + 1e-300)).max(
        axis=1
    )
    is_usable = np.isfinite([lower, upper]).all() and lower < upper
    return Range(
        columns=[column[0].name], lower=bounds[0], upper=bounds[1]
    ) if is_usable else None, int(odd.argmax())


def open_range(column: Sequence[Seen], alpha: float, drifts: bool) -> Lesson:
    """For a column that moves on: only what it could never move to."""
    low, high = min(seen.ordered[0] for seen in column), max(seen.ordered[-1] for seen in column)
    name, odd = column[0].name, int(np.argmin([seen.ordered[0] for seen in column]))
    bounds: list[Any] = [0 if low >= 0 else None, None]
    if column[0].kind == "date":
        units = Units(ColumnType("date"))
        ends = low - max(10 * _YEAR, high - low), high + max(50 * _YEAR, high - low)
        bounds = (
            [str(units.restore(end).date()) for end in ends]
            if low > -5e10 and high < 1e11
            else [None, None]
        )
    elif drifts:
        reach = 10 * (high - low)
        bounds = [
            to_step(low - reach, reach / 10),
            to_step(high + max(reach, 10 * high), reach / 10),
        ]
    is_usable = bounds[0] is not None and column[0].kind != "duration"
    return Range(columns=[name], lower=bounds[0], upper=bounds[1]) if is_usable else None, odd


def _plausible_top(ordered: Floats, median: float, fence: float) -> float:
    top, shoulder = ordered[-1], nearest_quantiles(ordered, [0.95])[0]
    reach = max(top - median, 0.1 * (median - nearest_quantiles(ordered, [0.01])[0]))
    # A tail of only a few values says little of how far it goes.
    least = 3 if np.count_nonzero(ordered > median) >= max(50, len(ordered) / 5) else 20
    bound = median + np.clip(fence - median, least * reach, 20 * reach)
    if top > 0:
        return float(bound)
    # These values keep to one side of zero, and will unless their tail is heading across it.
    heading = top + 3 * (top - shoulder)
    far, near = nearest_quantiles(ordered, [0.01, 0.99])
    is_skewed = median - far > 1.8 * (near - median)
    if np.count_nonzero(np.diff(ordered)) < 20 if heading < 0 else is_skewed:
        heading = 0.0  # small counts may reach zero, and amounts crowd against it without crossing
    return (
        0.0
        if top == 0 == ordered[-3 - len(ordered) // 100]
        else float(min(bound, heading if heading > 0 else heading / 4))
    )


def levels(column: Sequence[Seen], alpha: float) -> Lesson:
    ordered = pooled(column)
    slack = significant(_NEGLIGIBLE * numbers_of(ordered, is_sorted=True).interquartile()[0], 1)
    knots = np.array(
        [to_step(knot, slack / 2) for knot in nearest_quantiles(ordered, SHARES)], object
    )
    sizes = np.array([len(seen.ordered) for seen in column])
    bounds = knots.astype(float)
    under = np.array([np.searchsorted(seen.ordered, bounds - slack) for seen in column])
    up_to = np.array([np.searchsorted(seen.ordered, bounds + slack, "right") for seen in column])
    weights = [
        min(weight_of(under[:, at], sizes), weight_of(up_to[:, at], sizes))
        for at in range(len(SHARES))
    ]
    # No batch passes the extremes of them all, so those take after the quantile next to them.
    weights[0], weights[-1] = (min(weights[at] * 2, sizes.sum(), 5000) for at in (1, -2))
    rule = UsualLevels(
        columns=[column[0].name],
        quantiles=knots.tolist(),
        slack=slack,
        weight=[significant(weight) for weight in weights]
        if len(column) > 1
        else significant(min(sizes.sum(), 5000)),
        alpha=alpha,
    )
    return rule, oddest(np.hstack([under, up_to]) / sizes[:, None])


def spikes(column: Sequence[Seen], alpha: float, listed: int = _COMMON) -> Lesson:
    sizes = np.array([seen.present for seen in column])
    totals: Counter[Any] = sum((Counter(seen.commonest) for seen in column), Counter())
    ranked = totals.most_common(listed + 1)
    if column[0].kind == "number" and 1 < len(totals) <= 10:  # its levels say it all
        return None, 0
    floor = max(
        _PUBLIC_COUNT, 0.02 * sizes.sum(), 1.5 * ranked[-1][1] if len(ranked) > listed else 0
    )
    common = [
        value
        for value, count in ranked
        if count >= floor and np.isfinite(value if isinstance(value, float) else 0)
    ]
    others = [
        max((n for value, n in seen.commonest.items() if value not in common), default=1)
        for seen in column
    ]
    counts = np.array(
        [*([seen.commonest.get(value, 0) for seen in column] for value in common), others]
    )
    shares = [significant(some.sum() / sizes.sum()) for some in counts]
    rule = UsualSpikes(
        columns=[column[0].name],
        share=shares[-1],
        common=[
            (to_step(v, 0) if isinstance(v, float) else v, share)
            for v, share in zip(common, shares, strict=False)
        ],
        decimals=decimal_places(pooled(column)) if column[0].kind == "number" else None,
        weight=significant(min(weight_of(some, sizes) for some in counts)),
        alpha=alpha,
    )
    return rule, oddest(counts.T / sizes[:, None])
