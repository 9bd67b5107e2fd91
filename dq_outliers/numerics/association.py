"""How strongly two labellings of the same rows go together."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, sample_positions, sorted_value_counts
from dq_outliers.numerics.chunks import fill_chunks

_RANKED = 20_000
_KNOTS = 48


class Association(NamedTuple):
    strength: float
    """Cramér's V, less what chance alone would give."""
    chance: float
    table: Ints


def associate(left: Ints, right: Ints) -> Association:
    """Pearson's test of independence for two arrays of small codes."""
    width = int(right.max()) + 1
    cells = left.astype(np.intp) * width + right
    table = np.bincount(cells, minlength=(int(left.max()) + 1) * width).reshape(-1, width)
    seen = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(seen.shape) < 2:
        return Association(0.0, 1.0, table)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(left)
    # Cells that expect under one row would make the statistic far from chi-square.
    statistic = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum()
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    strength = np.sqrt(max(0, statistic - freedom) / (len(left) * (min(seen.shape) - 1)))
    return Association(float(strength), _chi_square_tail(freedom, float(statistic)), table)


def _chi_square_tail(freedom: int, statistic: float) -> float:
    """Abramowitz and Stegun 26.4.4 and 26.4.5. Importing scipy's takes longer than most runs."""
    half = statistic / 2
    if half <= 0:
        return 1.0
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return sum(terms) + (math.erfc(math.sqrt(half)) if freedom % 2 else 0.0)


def rank_scores(values: Floats) -> Floats:
    """Mid-ranks scaled to mean 0 and variance about 1. What is not finite scores 0."""
    sample = values[sample_positions(len(values), _RANKED)].astype(float)
    knots, counts = sorted_value_counts(np.sort(sample[np.isfinite(sample)]))
    if len(knots) < 2:
        return np.zeros(len(values), np.float32)
    size = counts.sum()
    ranks = np.cumsum(counts) - counts / 2 - size / 2
    ranks /= np.sqrt(counts @ ranks**2 / size)
    if len(values) > _RANKED:  # ranks are read off those of a sample, which spares sorting
        kept = np.unique(np.linspace(0, len(knots) - 1, _KNOTS).round().astype(int))
        knots, ranks = knots[kept], ranks[kept]

    def scores(block: slice) -> Floats:
        some = values[block]
        low, high = np.fmin.reduce(some), np.fmax.reduce(some)
        if float(high) - float(low) < len(some) / 8 and not (np.floor(some) < some).any():
            # Few whole numbers are quicker to look up than to interpolate.
            table = np.append(np.interp(np.arange(high - float(low) + 1) + low, knots, ranks), 0)
            return np.asarray(
                table.take(np.fmin(some - float(low), len(table) - 1).astype(np.intp))
            )
        some = some.astype(float, copy=False)
        found: Floats = np.interp(some / 2, knots / 2, ranks)
        found[~np.isfinite(some)] = 0
        return found

    if len(values) > _RANKED:
        return fill_chunks(scores, len(values), np.float32)
    found = np.zeros(len(values), np.float32)
    present = np.flatnonzero(np.isfinite(sample))
    found[present[np.argsort(sample[present])]] = np.repeat(ranks, counts)
    return found
