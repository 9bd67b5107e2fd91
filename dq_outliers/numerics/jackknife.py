"""Three scale estimates under every deletion of k values, or under a sample of them.

No deletion copies the values: each estimate is read off the sorted whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.chunks import CHUNK, chunks
from dq_outliers.numerics.moments import Moments
from dq_outliers.numerics.selection import distance_of_rank

ESTIMATES = ("s", "Q", "S")
_WORK_FOR_ALL, _WORK_FOR_A_SAMPLE, _FEWEST_SAMPLED = 2_000_000, 100_000, 30


@lru_cache(maxsize=8)
def deletions(size: int, k: int) -> tuple[Ints, bool]:
    """Which ranks to delete, ascending in each row, and whether that is every choice.

    A sample always has the deletions at the two ends and in the middle, which move estimates most.
    """
    if math.comb(size, min(k, size - k, 30)) * size <= _WORK_FOR_ALL:
        return np.array(list(combinations(range(size), k))), True
    rng, block = np.random.default_rng(0), np.arange(k)
    ends = [(block - high) % size for high in {0, k // 2, k}]
    count = max(_WORK_FOR_A_SAMPLE // size, _FEWEST_SAMPLED)
    drawn = [rng.choice(size, k, replace=False) for _ in range(count)]
    return np.sort([*ends, block + (size - k) // 2, *drawn], axis=1), False


def scales_after_deletions(ordered: Floats, chosen: Ints) -> Floats:
    """The standard deviation, interquartile distance and MAD scale, one column for each deletion."""
    k = chosen.shape[1]
    outer = min(k, len(ordered) // 2)
    inner = Moments.of(ordered[outer : len(ordered) - outer])
    some = chunks(len(chosen), max(1, CHUNK // (4 * k + 4)))
    return np.hstack([_scales(ordered, chosen[block], inner) for block in some])


def _scales(ordered: Floats, chosen: Ints, inner: Moments) -> Floats:
    count, k = chosen.shape
    size, kept_before = len(ordered) - k, (chosen - np.arange(k)).T.copy()

    def at_rank(ranks: Ints) -> Floats:
        values: Floats = ordered[ranks + (kept_before <= ranks).sum(axis=0)]
        return values

    def quantile(of: Callable[[Ints], Floats], share: float) -> Floats:
        below, weight = divmod(share * (size - 1), 1)
        low = of(np.full(count, int(below)))
        return low * (1 - weight) + of(np.full(count, int(below) + 1)) * weight if weight else low

    first, median, third = (quantile(at_rank, share) for share in (0.25, 0.5, 0.75))
    mad = quantile(
        lambda ranks: distance_of_rank(at_rank, np.full(count, size), median, ranks), 0.5
    )
    return np.array([_deviations(ordered, chosen, inner), third - first, 1.4826 * mad])


def _deviations(ordered: Floats, chosen: Ints, inner: Moments) -> Floats:
    """The outer values that stay are added, since subtracting a huge one would wreck the sums."""
    outer, size = (len(ordered) - inner.size) // 2, len(ordered) - chosen.shape[1]
    ends = np.concatenate([ordered[:outer], ordered[len(ordered) - outer :]])
    is_inner = (chosen >= outer) & (chosen < outer + inner.size)
    stays = np.ones((len(chosen), len(ends) + 1), bool)
    places = np.where(is_inner, -1, np.where(chosen < outer, chosen, chosen - inner.size))
    np.put_along_axis(stays, places, False, axis=1)

    def total(power: int, centre: Floats) -> Floats:
        added = np.where(stays[:, :-1], ends - centre[:, None], 0) ** power
        taken = np.where(is_inner, ordered[chosen] - centre[:, None], 0) ** power
        sums = added.sum(axis=1) - taken.sum(axis=1)
        return np.asarray(sums + inner.size * (inner.mean - centre) ** power)

    mean = total(1, np.zeros(len(chosen))) / size
    return np.asarray(np.sqrt(np.maximum(total(2, mean) + inner.root**2, 0) / (size - 1)))
