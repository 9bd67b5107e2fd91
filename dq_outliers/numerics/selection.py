"""Exact order statistics of a long array, without sorting or copying it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, Reader, sample_positions
from dq_outliers.numerics.chunks import ChunkMapper, map_chunks

_SHORT = 50_000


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


def select(
    read: Reader, length: int, count: int, first: int, last: int, mapper: ChunkMapper = map_chunks
) -> Floats | None:
    """The values of rank `first` and `last`, which is the same or the next, or None if the sample misled.

    After Floyd and Rivest (1975): one pass keeps only the values that a sample says are near.
    """
    sample = np.sort(read(sample_positions(length, int(length**0.66))))
    sample = sample[: np.searchsorted(sample, np.nan)]
    if len(sample) < 100:
        return None
    low, high = bracket(sample, len(sample), first / count, last / count)

    def sift(block: slice) -> tuple[int, int, Floats]:
        values = read(block)
        over, under = values > low, values < high
        near = values.take(np.flatnonzero(over & under))
        return int(np.count_nonzero(over)), int(np.count_nonzero(under)), near

    sifted = mapper(sift, length)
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


def order_statistic(values: Floats, count: int, rank: int) -> float:
    """Among the `count` values that are not NaN."""
    found = select(values.__getitem__, len(values), count, rank, rank) if count > _SHORT else None
    return float(np.partition(values, rank)[rank] if found is None else found[0])


def _count(read: Reader, length: int, compare: np.ufunc, bound: float) -> int:
    return sum(map_chunks(lambda block: int(np.count_nonzero(compare(read(block), bound))), length))


def distance_of_rank(
    at_rank: Callable[[Ints], Floats], sizes: Ints, centres: Floats, ranks: Ints
) -> Floats:
    """For each of some sorted samples, the distance from its centre that has this 0-based rank.

    The nearest values stand side by side, so a bisection finds where they start.
    """
    low, high = np.zeros_like(ranks), np.maximum(sizes - ranks - 1, 0)
    for _ in range(int(high.max()).bit_length()):
        middle = (low + high) // 2
        following = np.minimum(middle + ranks + 1, np.maximum(sizes - 1, 0))
        is_later = (centres - at_rank(middle) > at_rank(following) - centres) & (low < high)
        low, high = np.where(is_later, middle + 1, low), np.where(is_later, high, middle)
    return np.asarray(np.maximum(abs(centres - at_rank(low)), abs(at_rank(low + ranks) - centres)))
