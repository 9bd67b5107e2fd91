"""An upper prediction bound for a count whose underlying proportion is itself an estimate."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from dq_outliers.numerics.arrays import Floats

_PSEUDO_COUNT = 0.3
"""Added to successes and to failures, so that an observed proportion of 0 is not taken as certain.

Higher tolerates more occurrences of something never seen; lower raises more false alarms on them.
"""
_RANGE_IN_DEVIATIONS = 12
"""How far from the mean the mass is summed. Lower cuts off the tail; higher coarsens the grid."""
_RANGE_IN_DECAY_LENGTHS = 30
"""Further range for the exponential tail of a proportion near 0 or 1, with the same trade-off."""
_GRID_POINTS = 600
"""Counts at which the mass is evaluated. More make the bound finer, and slower."""
_DENSE_END_POINTS = 30
"""Consecutive counts added at each end of the grid. Fewer miss mass where the density is steep."""


@lru_cache(maxsize=16_384)
def beta_binomial_upper_bound(
    size: int, proportion: float, effective_size: float, alpha: float
) -> int:
    """The count of successes in `size` trials that is exceeded with probability at most `alpha`.

    The count is beta-binomial: `proportion` was estimated from a sample of `effective_size`.
    """
    from scipy.special import gammaln

    a = proportion * effective_size + _PSEUDO_COUNT
    b = (1 - proportion) * effective_size + _PSEUDO_COUNT
    counts = _grid_of_counts(size, a, b)
    log_mass = gammaln(counts + a) - gammaln(counts + 1)
    log_mass += gammaln(size - counts + b) - gammaln(size - counts + 1)
    mass = np.exp(log_mass - log_mass.max())
    if len(counts) > 1:
        mass *= np.gradient(counts)  # a grid point stands for the counts around it
    upper_tail = np.cumsum(mass[::-1])[::-1]
    return int(counts[np.flatnonzero(upper_tail > alpha * upper_tail[0])[-1]])


def _grid_of_counts(size: int, a: float, b: float) -> Floats:
    """Ascending counts that span nearly all the mass of BetaBinomial(size, a, b)."""
    mean = a / (a + b)
    deviation = np.sqrt(size * mean * (1 - mean) * (a + b + size) / (a + b + 1))
    radius = _RANGE_IN_DEVIATIONS * deviation + _RANGE_IN_DECAY_LENGTHS * (1 + size / (a + b))
    first = max(0, int(size * mean - radius))
    last = min(size, int(size * mean + radius))
    grid = np.linspace(first, last, min(last - first + 1, _GRID_POINTS)).round()
    ends = [*range(first, first + _DENSE_END_POINTS), *range(last - _DENSE_END_POINTS, last)]
    return np.unique(np.clip([*grid, *ends], first, last))
