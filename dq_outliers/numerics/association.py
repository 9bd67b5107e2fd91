"""Measures of association: the chi-square test for categories, and rank scores for numbers."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, sample_positions, sorted_value_counts
from dq_outliers.numerics.chunks import fill_chunks

_MAX_EXACTLY_RANKED = 20_000
"""Longer arrays are ranked against a sample of this size. Higher is more exact, and sorts more."""
_INTERPOLATION_POINTS = 48
"""Points kept of the sample's rank function. More follow it better, and slow each look-up."""
_MIN_VALUES_PER_TABLE_ENTRY = 8
"""When integers get a look-up table. Lower builds tables that cost more time than they save."""


class Association(NamedTuple):
    """The result of a chi-square test of independence."""

    cramers_v: float
    """Cramér's V, corrected for the value expected under independence."""
    p_value: float
    """The p-value."""
    table: Ints
    """The contingency table."""


def chi_square_test(left: Ints, right: Ints) -> Association:
    """Pearson's chi-square test of independence for two arrays of small category codes."""
    width = int(right.max()) + 1
    cells = left.astype(np.intp) * width + right
    table = np.bincount(cells, minlength=(int(left.max()) + 1) * width).reshape(-1, width)
    observed = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(observed.shape) < 2:
        return Association(0.0, 1.0, table)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(left)
    # Expected counts below 1 would make the statistic far from chi-square.
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 1)).sum()
    degrees = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    cramers_v = np.sqrt(max(0, statistic - degrees) / (len(left) * (min(observed.shape) - 1)))
    return Association(float(cramers_v), _chi_square_p_value(degrees, float(statistic)), table)


def _chi_square_p_value(degrees: int, statistic: float) -> float:
    """Abramowitz and Stegun 26.4.4 and 26.4.5. Importing scipy's takes longer than most runs."""
    half = statistic / 2
    if half <= 0:
        return 1.0
    powers = (degrees / 2 - step for step in range(1, degrees // 2 + 1))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return sum(terms) + (math.erfc(math.sqrt(half)) if degrees % 2 else 0.0)


def rank_scores(values: Floats) -> Floats:
    """Mid-ranks, standardised to mean 0 and variance about 1. NaN and infinities score 0.

    The ranks of a long array are interpolated from those of a sample, which avoids sorting it.
    """
    sample = values[sample_positions(len(values), _MAX_EXACTLY_RANKED)].astype(float)
    distinct, counts = sorted_value_counts(np.sort(sample[np.isfinite(sample)]))
    if len(distinct) < 2:
        return np.zeros(len(values), np.float32)
    size = counts.sum()
    ranks = np.cumsum(counts) - counts / 2 - size / 2
    ranks /= np.sqrt(counts @ ranks**2 / size)
    if len(sample) < len(values):
        return _interpolated_scores(values, distinct, ranks)
    scores = np.zeros(len(values), np.float32)
    finite = np.flatnonzero(np.isfinite(sample))
    scores[finite[np.argsort(sample[finite])]] = np.repeat(ranks, counts)
    return scores


def _interpolated_scores(values: Floats, distinct: Floats, ranks: Floats) -> Floats:
    """Score `values` by linear interpolation among a sample's distinct values and their ranks."""
    kept = np.unique(np.linspace(0, len(distinct) - 1, _INTERPOLATION_POINTS).round().astype(int))
    distinct, ranks = distinct[kept], ranks[kept]

    def score(chunk: slice) -> Floats:
        part = values[chunk]
        low, high = float(np.fmin.reduce(part)), float(np.fmax.reduce(part))
        is_narrow = high - low < len(part) / _MIN_VALUES_PER_TABLE_ENTRY
        if is_narrow and not (np.floor(part) < part).any():
            # Integers are looked up in a table, which makes SlippedColumns 3.8 times as fast.
            table = np.interp(np.arange(high - low + 1) + low, distinct, ranks)
            table = np.append(table, 0)  # fmin sends NaN to this last entry
            return np.asarray(table.take(np.fmin(part - low, len(table) - 1).astype(np.intp)))
        part = part.astype(float, copy=False)
        # Halved, so that differences between huge values do not overflow.
        scores: Floats = np.interp(part / 2, distinct / 2, ranks)
        scores[~np.isfinite(part)] = 0
        return scores

    return fill_chunks(score, len(values), np.float32)
