"""The unbroken stretch of an array whose sum is greatest."""

from __future__ import annotations

import numpy as np

from dq_outliers.numerics.arrays import Floats, LazyArray
from dq_outliers.numerics.chunks import CHUNK, chunks

_CHUNK = 32


def max_subarray(gains: Floats | LazyArray) -> tuple[int, int, float]:
    """The start, stop and sum of the stretch whose sum is greatest."""
    best, open_start, open_sum = (0, 0, 0.0), 0, 0.0
    for block in chunks(len(gains), CHUNK // 4):
        # The first entry stands for where the stretch that is still open began.
        total = np.cumsum(np.concatenate([[0.0, open_sum], gains[block]]))
        rise = total - np.minimum.accumulate(total)
        for stop in (int(rise.argmax()), len(total) - 1):
            lowest = stop - int(total[stop::-1].argmin())
            start = block.start + lowest - 1 if lowest else open_start
            if rise[stop] > best[2]:
                best = start, block.start + stop - 1, float(rise[stop])
        open_start, open_sum = start, rise[-1]
    return best


def chunk_sums(gains: Floats) -> Floats:
    """For each few gains: their sum, and the sum of the losses among them."""
    if short := -len(gains) % _CHUNK:
        gains = np.concatenate([gains, np.zeros(short, gains.dtype)])
    chunks, ones = gains.reshape(-1, _CHUNK), np.ones(_CHUNK, gains.dtype)
    return np.array([chunks @ ones, np.minimum(chunks, 0) @ -ones])


def max_subarray_bound(sums: Floats) -> float:
    """No stretch has a greater sum, since at best it avoids the losses in its two outer chunks."""
    totals, losses = sums
    after = np.cumsum(totals, dtype=float)
    lowest_start = np.minimum.accumulate(after - totals - losses)
    earlier = np.append(np.inf, lowest_start[:-1])
    return float(np.maximum(after + losses - earlier, totals + losses).max())
