"""Exact order statistics of a long array, without sorting or copying it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, by_block, some_positions

Reader = Callable[[slice | Ints], Floats]
"""Gives the values at some positions. NaN stands for a value that takes no part."""


def bracket(pivots: Floats, sampled: int, first: float, last: float) -> tuple[float, float]:
    """Two values that almost surely enclose the quantiles `first` to `last` of the whole.

    `pivots` are evenly spaced order statistics of a sample of `sampled` values.
    """
    shares = np.array([first, last])
    margin = 4 * np.sqrt(shares * (1 - shares) / sampled) + 8 / sampled
    low = int(np.floor((first - margin[0]) * len(pivots))) - 1
    high = int(np.ceil((last + margin[1]) * len(pivots)))
    return (
        float(pivots[low]) if low >= 0 else -np.inf,
        float(pivots[high]) if high < len(pivots) else np.inf,
    )


def select(read: Reader, length: int, count: int, first: int, last: int) -> Floats | None:
    """The values of rank `first` and `last`, which is the same or the next, or None if the sample misled.

    After Floyd and Rivest (1975): one pass keeps only the values that a sample says are near.
    """
    sample = np.sort(read(some_positions(length, int(length**0.66))))
    sample = sample[: np.searchsorted(sample, np.nan)]
    if len(sample) < 100:
        return None
    low, high = bracket(sample, len(sample), first / count, last / count)

    def sift(block: slice) -> tuple[int, int, Floats]:
        values = read(block)
        over, under = values > low, values < high
        near = values.take(np.flatnonzero(over & under))
        return int(np.count_nonzero(over)), int(np.count_nonzero(under)), near

    sifted = by_block(sift, length)
    up_to_low = count - sum(part[0] for part in sifted)
    under_high = sum(part[1] for part in sifted)
    near = np.concatenate([part[2] for part in sifted])
    ranks = np.arange(first, last + 1)
    # A rank on either end of the bracket is a tie with that end, unless the bracket missed it.
    if first < up_to_low and first < _count(read, length, np.less, low):
        return None
    if last >= under_high and last >= _count(read, length, np.less_equal, high):
        return None
    places = np.clip(ranks - up_to_low + 1, 0, len(near) + 1)
    near = np.concatenate([[low], near, [high]])
    near.partition(places[0])
    return np.array([near[places[0]], near[places[-1] :].min()])[: len(ranks)]


def _count(read: Reader, length: int, compare: np.ufunc, bound: float) -> int:
    return sum(by_block(lambda block: int(np.count_nonzero(compare(read(block), bound))), length))
