"""Exact order statistics of a long array, without sorting or copying it.

After Floyd and Rivest (1975): a sample gives two values that bracket the wanted ranks, and only
the few values between them are sorted. Every engine shares `bracket` and `locate_ranks`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints, Reader, sample_positions
from dq_outliers.numerics.chunks import ChunkMapper, map_chunks

_MARGIN_DEVIATIONS, _MARGIN_VALUES = 4, 8
"""A bracket reaches this many standard errors and sample values past its ranks. A wider one
leaves more values to sort, and a narrower one misses more often, which costs a full sort."""
_SAMPLE_EXPONENT = 0.66
"""A sample of n to this power costs about as much to sort as the values that it then brackets."""
_SMALLEST_SAMPLE = 100
"""A smaller sample, which many missing values can leave, brackets too much to be of use."""
_PARTITIONED_UP_TO = 50_000
"""For so few values, numpy's partition of a copy is as quick."""


def bracket(pivots: Floats, sample_size: int, first: float, last: float) -> tuple[float, float]:
    """Two values that almost surely enclose the quantile levels `first` to `last` of the whole.

    `pivots` are evenly spaced order statistics of the sample.
    """
    levels = np.array([first, last])
    standard_error = np.sqrt(levels * (1 - levels) / sample_size)
    margin = _MARGIN_DEVIATIONS * standard_error + _MARGIN_VALUES / sample_size
    low = int(np.floor((first - margin[0]) * len(pivots))) - 1
    high = int(np.ceil((last + margin[1]) * len(pivots)))
    return (
        float(pivots[low]) if low >= 0 else -np.inf,
        float(pivots[high]) if high < len(pivots) else np.inf,
    )


def consecutive_runs(ranks: Ints) -> list[Ints]:
    """Distinct ascending ranks, cut wherever one is skipped. Each run can share a bracket."""
    return np.split(ranks, np.flatnonzero(np.diff(ranks) > 1) + 1)


class Located(NamedTuple):
    """Where some ranks fall: on the end of a bracket, or inside one."""

    values: Floats
    """The value of each rank that falls on an end, and NaN for the others."""
    inner_ranks: Ints
    """For the others, their rank among all the values inside brackets. Otherwise -1."""
    inner_count: int


def locate_ranks(ranks: Ints, ends: Floats, below: Ints, up_to: Ints) -> Located | None:
    """Place ranks among ascending brackets, or give None if one lies outside them all.

    `ends` alternate low and high. `below` and `up_to` count the values < and <= each end.
    """
    values, inner_ranks, inner_count = np.full(len(ranks), np.nan), np.full(len(ranks), -1), 0
    for end, start, stop in zip(ends, below, up_to, strict=True):
        values[(ranks >= start) & (ranks < stop)] = end
    for start, stop in zip(up_to[::2], below[1::2], strict=True):
        inside = (ranks >= start) & (ranks < stop)
        inner_ranks[inside] = ranks[inside] - start + inner_count
        inner_count += max(int(stop - start), 0)
    if (np.isnan(values) & (inner_ranks < 0)).any():
        return None
    return Located(values, inner_ranks, inner_count)


def select(
    read: Reader, length: int, count: int, ranks: Ints, mapper: ChunkMapper = map_chunks
) -> Floats | None:
    """The values of one rank or two consecutive ones, in one pass. None if the sample misled.

    Of the `length` positions, `count` hold a value that is not NaN.
    """
    sample = np.sort(read(sample_positions(length, int(length**_SAMPLE_EXPONENT))))
    sample = sample[: np.searchsorted(sample, np.nan)]
    if len(sample) < _SMALLEST_SAMPLE:
        return None
    low, high = bracket(sample, len(sample), ranks[0] / count, ranks[-1] / count)

    def sift(chunk: slice) -> tuple[int, int, Floats]:
        values = read(chunk)
        is_over, is_under = values > low, values < high
        inside = values.take(np.flatnonzero(is_over & is_under))
        return int(np.count_nonzero(is_over)), int(np.count_nonzero(is_under)), inside

    def count_where(compare: np.ufunc, end: float) -> int:
        return sum(mapper(lambda chunk: int(np.count_nonzero(compare(read(chunk), end))), length))

    over_low, under_high, parts = zip(*mapper(sift, length), strict=True)
    up_to_low, below_high = count - sum(over_low), sum(under_high)
    # Ties with an end cost another pass, so they are counted only if a rank is not inside.
    below_low = count_where(np.less, low) if ranks[0] < up_to_low else up_to_low
    up_to_high = count_where(np.less_equal, high) if ranks[-1] >= below_high else below_high
    located = locate_ranks(
        ranks,
        np.array([low, high]),
        np.array([below_low, below_high]),
        np.array([up_to_low, up_to_high]),
    )
    if located is None:
        return None
    is_inside = located.inner_ranks >= 0
    if is_inside.any():
        wanted, inside = located.inner_ranks[is_inside], np.concatenate(parts)
        inside.partition(wanted[0])  # at a single index, numpy's partition is several times faster
        located.values[is_inside] = [inside[wanted[0]], inside[wanted[-1] :].min()][: len(wanted)]
    return located.values


def order_statistic(values: Floats, count: int, rank: int) -> float:
    """The value of one 0-based rank, among the `count` values that are not NaN."""
    if count > _PARTITIONED_UP_TO:
        found = select(values.__getitem__, len(values), count, np.array([rank]))
        if found is not None:
            return float(found[0])
    return float(np.partition(values, rank)[rank])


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
