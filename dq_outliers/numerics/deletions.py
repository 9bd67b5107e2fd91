"""Three scale estimates under every deletion of k values, or under a sample of them."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

ESTIMATES = ("s", "Q", "S")


def scales(samples: Floats) -> Floats:
    """For each row: the standard deviation, the interquartile distance and the MAD scale."""
    first, median, third = np.quantile(samples, [0.25, 0.5, 0.75], axis=1)
    mad = np.median(np.abs(samples - median[:, None]), axis=1)
    return np.array([samples.std(axis=1, ddof=1), third - first, 1.4826 * mad])


def deletions(size: int, k: int, most: int) -> tuple[Ints, bool]:
    """Which ranks to delete, and whether that is every choice.

    A sample always has the deletions at the two ends and in the middle, which move estimates most.
    """
    if math.comb(size, k) <= most:
        return np.array(list(combinations(range(size), k))), True
    rng, block = np.random.default_rng(0), np.arange(k)
    ends = [(block - high) % size for high in {0, k // 2, k}]
    drawn = [rng.choice(size, k, replace=False) for _ in range(max(0, most - 4))]
    return np.array([*ends, block + (size - k) // 2, *drawn]), False


def after_deletions(ordered: Floats, chosen: Ints) -> Floats:
    """The three estimates, one column for each deletion."""
    parts = []
    for some in np.array_split(
        chosen, max(1, min(len(chosen), len(chosen) * len(ordered) // 500_000))
    ):
        kept = np.ones((len(some), len(ordered)), bool)
        np.put_along_axis(kept, some, False, axis=1)
        parts.append(scales(np.broadcast_to(ordered, kept.shape)[kept].reshape(len(some), -1)))
    return np.hstack(parts)
