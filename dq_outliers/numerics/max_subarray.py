"""The maximum subarray problem: the contiguous range of an array that has the greatest sum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, LazyArray
from dq_outliers.numerics.chunks import CHUNK, chunks

_VALUES_PER_SUM = 32
"""Values that `chunk_sums` adds up at a time. More make the bound cheaper, and looser."""


class Subarray(NamedTuple):
    """The range `start:stop` of an array, and the sum of its values."""

    start: int
    stop: int
    total: float


def max_sums_ending_at(prefix_sums: Floats) -> Floats:
    """For each position on the last axis, the greatest sum of a range that ends there.

    That is the prefix sum less the lowest one so far, the empty prefix included (Kadane's algorithm).
    """
    lowest = np.minimum.accumulate(prefix_sums, axis=-1)
    np.minimum(lowest, 0, out=lowest)
    return np.subtract(prefix_sums, lowest, out=lowest)


def max_subarray(values: Floats | LazyArray) -> Subarray:
    """The contiguous range with the greatest sum. It is empty if no value is positive."""
    best = Subarray(0, 0, 0.0)
    carried = best  # the best range that ends where the next chunk starts
    for chunk in chunks(len(values), CHUNK // 4):
        # Entry 0 stands for the start of the carried range, and entry 1 for that of the chunk.
        prefix_sums = np.cumsum(np.concatenate([[0.0, carried.total], values[chunk]]))
        sums = max_sums_ending_at(prefix_sums)
        ranges = []
        for end in (int(sums.argmax()), len(sums) - 1):
            lowest = end - int(prefix_sums[end::-1].argmin())
            start = chunk.start + lowest - 1 if lowest else carried.start
            ranges.append(Subarray(start, chunk.start + end - 1, float(sums[end])))
        best_in_chunk, carried = ranges
        best = max(best, best_in_chunk, carried, key=lambda subarray: subarray.total)
    return best


def chunk_sums(values: Floats) -> Floats:
    """The input of `max_subarray_bound`: two rows, with a column for each few values.

    The first row is their sum, and the second the magnitude of the sum of the negative ones.
    """
    padding = -len(values) % _VALUES_PER_SUM
    if padding:
        values = np.concatenate([values, np.zeros(padding, values.dtype)])
    grouped = values.reshape(-1, _VALUES_PER_SUM)
    ones = np.ones(_VALUES_PER_SUM, values.dtype)
    return np.array([grouped @ ones, np.minimum(grouped, 0) @ -ones])


def max_subarray_bound(sums: Floats) -> float:
    """An upper bound on the sum of the maximum subarray, from the array's `chunk_sums`.

    At best, a range avoids all the negative values in the chunks where it starts and ends.
    """
    totals, losses = sums
    prefix_sums = np.cumsum(totals, dtype=float)
    lowest_start = np.minimum.accumulate(prefix_sums - totals - losses)
    lowest_earlier_start = np.append(np.inf, lowest_start[:-1])
    across_chunks = prefix_sums + losses - lowest_earlier_start
    within_chunk = totals + losses
    return float(np.maximum(across_chunks, within_chunk).max())
