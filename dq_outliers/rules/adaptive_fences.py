"""Fences where each tail of a distribution should end, whatever its shape. The method is our own."""

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.numbers import Numbers
from dq_outliers.numerics import tail_extrapolation
from dq_outliers.numerics.arrays import Floats, next_above
from dq_outliers.rules.fence_finding import Fences


def adaptive_fences(values: Numbers, alpha: float) -> Fences:
    """Climb each side of the median by itself. Values tied with the median belong to neither."""
    median, count = values.median(), values.count
    noise = values.rounding_tolerance(median)
    below, up_to = values.count_below(np.array([median - noise, next_above(median + noise)]))
    sizes = below, count - up_to
    depths = [tail_extrapolation.tail_quantile_ranks(size) for size in sizes]
    found = values.order_statistics(np.vstack([depths[0] - 1, count - depths[1]]))
    rungs = np.split(np.abs(found - median), [len(depths[0])])
    rungs = [np.where(depth > 0, rung, np.nan) for depth, rung in zip(depths, rungs, strict=True)]
    bulk = values.interquartile()
    # The second rung shows a skew better, unless it lies in a cluster of outliers.
    inner = [
        np.where(side[:2][-1] < 4 * side[0], side[:2][-1], side[0] * (1.7 if len(side) > 1 else 1))
        for side in rungs
    ]
    skew = np.log(np.fmax(inner[1], 0) / np.fmax(inner[0], 0))
    skew = np.where(np.isnan(skew), 0, skew).clip(-2.5, 2.5)
    # A side that is all but empty, as below a pile of zeros, says less about the other.
    skew = np.where(np.minimum(*sizes) < count / 8, skew / 3, skew)
    reaches = [
        tail_extrapolation.upper_bound(
            rungs[side], depths[side], bulk, skew if side else -skew, alpha / 2
        )
        for side in (0, 1)
    ]
    distances = []
    for side in (0, 1):
        # A side that is empty, or small and wholly out of proportion, is held to the other's reach.
        other = np.fmax(reaches[1 - side].distance, 6 * bulk)
        lone = (sizes[side] <= 1) & (sizes[1 - side] == 0)
        minor = (
            (sizes[side] <= sizes[1 - side]) & (sizes[side] < count / 4) & (rungs[side][0] > other)
        )
        own = np.where(lone, 3 * values.robust_scale() if lone.any() else 0, reaches[side].distance)
        distances.append(np.where(minor | (sizes[side] == 0), other, own))
    fences = Fences(median - distances[0], median + distances[1], median, bulk)
    if len(count) == 1:
        tied = float((up_to - below)[0] / count[0])
        shape = _shape(tied, distances[0], distances[1], *(r.tail_index for r in reaches))
        fences.note, fences.details = f"The fences allow for {shape}.", {0: {"shape": shape}}
    return fences


def _shape(tied: float, low: Floats, high: Floats, *tail_indices: Floats) -> str:
    traits = [f"{wording.percent(tied)} tied values"] if tied > 0.1 else []
    if max(low[0], high[0]) > 2 * min(low[0], high[0]):
        traits.append(f"a skew to the {'right' if high[0] > low[0] else 'left'}")
    heavy = max(index[0] for index in tail_indices) > 0.25
    return wording.listed([*traits, "a heavy tail" if heavy else "moderate tails"])
