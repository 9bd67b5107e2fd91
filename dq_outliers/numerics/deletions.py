"""Three scale estimates under every deletion of k values, or under a sample of them."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

ESTIMATES = ("s", "Q", "S")
_WORK_FOR_ALL, _WORK_FOR_A_SAMPLE = 2_000_000, 100_000


def scales(samples: Floats) -> Floats:
    """For each ascending row: the standard deviation, the interquartile distance and the MAD scale."""
    first, median, third = (_quantile(samples, share) for share in (0.25, 0.5, 0.75))
    deviations = np.abs(samples - median[:, None])
    deviations.sort(axis=1, kind="stable")  # two runs, which this merges in one pass
    return np.array(
        [samples.std(axis=1, ddof=1), third - first, 1.4826 * _quantile(deviations, 0.5)]
    )


def _quantile(samples: Floats, share: float) -> Floats:
    below, weight = divmod(share * (samples.shape[1] - 1), 1)
    values: Floats = samples[:, int(below)] * (1 - weight) + samples[:, int(below) + 1] * weight
    return values


def deletions(size: int, k: int) -> tuple[Ints, bool]:
    """Which ranks to delete, and whether that is every choice.

    A sample always has the deletions at the two ends and in the middle, which move estimates most.
    """
    if math.comb(size, min(k, size - k, 30)) * size <= _WORK_FOR_ALL:
        return np.array(list(combinations(range(size), k))), True
    rng, block = np.random.default_rng(0), np.arange(k)
    ends = [(block - high) % size for high in {0, k // 2, k}]
    drawn = [rng.choice(size, k, replace=False) for _ in range(_WORK_FOR_A_SAMPLE // size)]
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
