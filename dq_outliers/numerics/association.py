"""How strongly two labellings of the same rows go together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, some_positions

_RANKED = 20_000
_KNOTS = 48


class Association(NamedTuple):
    strength: float
    """Cramér's V, less what chance alone would give."""
    chance: float
    table: Ints


def associate(left: Ints, right: Ints) -> Association:
    """Pearson's test of independence for two arrays of small codes."""
    from scipy.special import chdtrc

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
    return Association(float(strength), float(chdtrc(freedom, statistic)), table)


def uniform_scores(values: Floats) -> Floats:
    """Mid-ranks scaled to mean 0 and variance about 1. What is not finite scores 0."""
    present = np.isfinite(values)
    given = values if present.all() else values[present]
    knots, counts = np.unique(given[some_positions(len(given), _RANKED)], return_counts=True)
    scores = np.zeros(len(values), np.float32)
    if len(knots) > 1:
        # Ranks in a long column are read off those of a sample, which spares sorting it.
        kept = np.unique(
            np.linspace(0, len(knots) - 1, _KNOTS if len(given) > _RANKED else len(knots))
            .round()
            .astype(int)
        )
        ranks = np.interp(given / 2, knots[kept] / 2, (np.cumsum(counts) - counts / 2)[kept])
        ranks -= ranks.mean()
        scores[present] = ranks / (ranks.std() or 1)
    return scores
