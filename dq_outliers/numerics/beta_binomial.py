"""Whether a count is plausible, given a share that is itself known only so well."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

_PRIOR = 0.3
"""Rows' worth of doubt on each side, so that a share of 0 is not taken as certain."""


@lru_cache(maxsize=16_384)
def beta_binomial_upper_bound(size: int, share: float, weight: float, chance: float) -> int:
    """The greatest count of `size` that is exceeded with at most this `chance`.

    The count is beta-binomial: `share` was seen in the equivalent of `weight` rows.
    """
    from scipy.special import gammaln

    hits, misses = share * weight + _PRIOR, (1 - share) * weight + _PRIOR
    mean = hits / (hits + misses)
    deviation = np.sqrt(size * mean * (1 - mean) * (hits + misses + size) / (hits + misses + 1))
    reach = 12 * deviation + 30 * (1 + size / (hits + misses))
    first, last = max(0, int(size * mean - reach)), min(size, int(size * mean + reach))
    # Every count near the ends, where the law can be steep; a grid of them between.
    grid = np.linspace(first, last, min(last - first + 1, 600)).round()
    counts = np.unique(
        np.clip([*grid, *range(first, first + 30), *range(last - 30, last)], first, last)
    )
    log_mass = gammaln(counts + hits) - gammaln(counts + 1)
    log_mass += gammaln(size - counts + misses) - gammaln(size - counts + 1)
    mass = np.exp(log_mass - log_mass.max())
    if len(counts) > 1:
        mass *= np.gradient(counts)
    at_least = np.cumsum(mass[::-1])[::-1]
    return int(counts[np.flatnonzero(at_least > chance * at_least[0])[-1]])
