"""The delete-k jackknife of three scale estimates, over all deletions or a sample of them.

No deletion copies the values: each estimate is read off the one sorted array.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.chunks import CHUNK, chunks
from dq_outliers.numerics.constants import MAD_TO_SIGMA
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import distance_of_rank

ESTIMATES = ("s", "Q", "S")
"""The standard deviation, the interquartile range, and the scaled median absolute deviation."""

_EXHAUSTIVE_BUDGET = 2_000_000
"""Every deletion is tried while deletions times values stay below this. Higher is slower."""
_SAMPLING_BUDGET = 100_000
"""Deletions times values, where deletions are sampled. Lower may miss the worst; higher is slower."""
_MIN_SAMPLED = 30
"""Deletions sampled even when over budget, with the same trade-off."""
_K_OVER_ANY_BUDGET = 30
"""From this k on there are far too many deletions, so their exact, huge number is not computed."""


class Deletions(NamedTuple):
    """The subsets of a sorted sample that the jackknife deletes."""

    ranks: Ints
    """One deletion in each row, as ascending ranks."""
    is_exhaustive: bool


@lru_cache(maxsize=8)
def deletions(size: int, k: int) -> Deletions:
    """Every way to delete `k` of `size` values, or a seeded sample if there are too many.

    A sample always has the deletions at the two ends and in the middle, which move estimates most.
    """
    if math.comb(size, min(k, size - k, _K_OVER_ANY_BUDGET)) * size <= _EXHAUSTIVE_BUDGET:
        return Deletions(np.array(list(combinations(range(size), k))), is_exhaustive=True)
    rng = np.random.default_rng(0)
    lowest = np.arange(k)
    at_ends = [(lowest - from_top) % size for from_top in {0, k // 2, k}]
    in_middle = lowest + (size - k) // 2
    count = max(_SAMPLING_BUDGET // size, _MIN_SAMPLED)
    at_random = [rng.choice(size, k, replace=False) for _ in range(count)]
    return Deletions(np.sort([*at_ends, in_middle, *at_random], axis=1), is_exhaustive=False)


def scales_after_deletions(ordered: Floats, deleted: Ints) -> Floats:
    """The `ESTIMATES` of a sorted sample, one in each row, with a column for each deletion."""
    k = deleted.shape[1]
    tail_size = min(k, len(ordered) // 2)
    inner = Moments.of(ordered[tail_size : len(ordered) - tail_size])
    batches = chunks(len(deleted), max(1, CHUNK // (4 * k + 4)))
    return np.hstack([_scales(ordered, deleted[batch], inner) for batch in batches])


def _scales(ordered: Floats, deleted: Ints, inner: Moments) -> Floats:
    count, k = deleted.shape
    size = len(ordered) - k
    kept_before = (deleted - np.arange(k)).T.copy()

    def value_at(ranks: Ints) -> Floats:
        """For each deletion, the order statistic of this rank among the values that remain."""
        values: Floats = ordered[ranks + (kept_before <= ranks).sum(axis=0)]
        return values

    def quantile(order_statistic: Callable[[Ints], Floats], level: float) -> Floats:
        rank, fraction = divmod(level * (size - 1), 1)
        low = order_statistic(np.full(count, int(rank)))
        if not fraction:
            return low
        high = order_statistic(np.full(count, int(rank) + 1))
        return np.asarray(low * (1 - fraction) + high * fraction)

    q1, median, q3 = (quantile(value_at, level) for level in (0.25, 0.5, 0.75))
    mad = quantile(
        lambda ranks: distance_of_rank(value_at, np.full(count, size), median, ranks), 0.5
    )
    return np.array([_standard_deviations(ordered, deleted, inner), q3 - q1, MAD_TO_SIGMA * mad])


def _standard_deviations(ordered: Floats, deleted: Ints, inner: Moments) -> Floats:
    """The standard deviation after each deletion, given the moments of all but the tails.

    Tail values that remain are added to `inner`. Subtracting a huge one would lose all precision.
    """
    tail_size = (len(ordered) - inner.size) // 2
    size = len(ordered) - deleted.shape[1]
    tails = np.concatenate([ordered[:tail_size], ordered[len(ordered) - tail_size :]])
    is_inner = (deleted >= tail_size) & (deleted < tail_size + inner.size)
    position_in_tails = np.where(deleted < tail_size, deleted, deleted - inner.size)
    position_in_tails[is_inner] = -1  # a spare last column takes the deletions of inner values
    remains = np.ones((len(deleted), len(tails) + 1), bool)
    np.put_along_axis(remains, position_in_tails, False, axis=1)

    def power_sum(power: int, centre: Floats) -> Floats:
        """The sum of (value - centre) ** power, with all of `inner` placed at its mean."""
        added = np.where(remains[:, :-1], tails - centre[:, None], 0) ** power
        removed = np.where(is_inner, ordered[deleted] - centre[:, None], 0) ** power
        sums = added.sum(axis=1) - removed.sum(axis=1)
        return np.asarray(sums + inner.size * (inner.mean - centre) ** power)

    mean = power_sum(1, np.zeros(len(deleted))) / size
    return np.asarray(np.sqrt(np.maximum(power_sum(2, mean) + inner.root**2, 0) / (size - 1)))
