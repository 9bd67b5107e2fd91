"""The medcouple of Brys, Hubert and Struyf (2004), exact, in linear memory."""

from __future__ import annotations

from typing import Literal

import numpy as np

from dq_outliers.numerics.arrays import EPSILON, Floats, Ints, LazyArray, finite_values
from dq_outliers.numerics.chunks import CHUNK, fill_chunks, position_type

_ROUNDING = 1 + 16 * EPSILON
_SAMPLE = 20_000


def medcouple(values: Floats | LazyArray) -> float:
    """The median over pairs around the median of (above - below) / (above + below).

    Values that are not finite take no part.

    >>> medcouple(np.array([1.0, 4, 4, 4, 6, 9]))
    0.125
    """
    above, below, ties = _sides(finite_values(values.__getitem__, len(values)))
    # Pairs with a value on the median count as -1, 0 or 1, by the paper's rule for ties.
    at_minus_one = ties * len(below) + ties * (ties - 1) // 2
    pairs, total = len(above) * len(below), (len(above) + ties) * (len(below) + ties)
    negative = int(_partners(above, below, 1.0, 1.0, "left").sum()) if ties else 0
    kernels, among_pairs = [], []
    for rank in sorted({(total - 1) // 2 - at_minus_one, total // 2 - at_minus_one}):
        if rank < 0 or rank >= pairs + ties:
            kernels.append(-1.0 if rank < 0 else 1.0)
        elif negative <= rank < negative + ties:
            kernels.append(0.0)
        else:
            among_pairs.append(rank - ties if rank >= negative else rank)
    with np.errstate(over="ignore", under="ignore"):
        found = _pairs_of_ranks(above, below, among_pairs) if among_pairs else []
        kernels += [(high - low) / (high + low) for high, low in found]
    return float(np.mean(kernels))


def _sides(ordered: Floats) -> tuple[Floats, Floats, int]:
    """The ascending distances above and below the median, written over the values, and the ties."""
    ordered.sort()
    ordered /= 2
    if not len(ordered):
        return ordered, ordered, 1
    median = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    noise = 4 * EPSILON * abs(median)
    start = int(np.searchsorted(ordered, median - noise))
    stop = int(np.searchsorted(ordered, median + noise, "right"))
    ordered -= median
    np.abs(ordered, out=ordered)
    return ordered[stop:], ordered[:start][::-1], stop - start


def _partners(
    above: Floats, below: Floats, high: float, low: float, side: Literal["left", "right"]
) -> Ints:
    """For each distance below, how many above make a ratio under high / low, or up to it."""

    def count(block: slice) -> Ints:
        scaled = below[block] / low * high
        if not len(scaled):
            return np.zeros(0, int)
        first, last = np.searchsorted(above, scaled[[0, -1]], side)  # a short search stays in cache
        return np.asarray(first + np.searchsorted(above[first:last], scaled, side))

    return fill_chunks(count, len(below), position_type(len(above)), CHUNK // 16)


def _pairs_of_ranks(above: Floats, below: Floats, ranks: list[int]) -> list[tuple[float, float]]:
    """The pairs whose ratios above / below have these ranks, by narrowing each row's candidates."""
    rng = np.random.default_rng(0)
    start = np.zeros(len(below), position_type(len(above)))
    stop = np.full_like(start, len(above))
    while True:
        highs, lows, left = _drawn(above, below, start, stop, rng)
        order, wanted = np.argsort(highs / lows), np.subtract(ranks, start.sum())
        if left <= _SAMPLE:
            return [(float(highs[at]), float(lows[at])) for at in order[wanted]]
        for margin in (-250, 250):
            pivot = order[np.clip(int(wanted[0]) * _SAMPLE // left + margin, 0, _SAMPLE - 1)]
            high, low = float(highs[pivot]), float(lows[pivot])
            edge = _partners(above, below, high * _ROUNDING, low, "right")
            if (up_to := edge.clip(start, stop, out=edge).sum()) <= ranks[0]:
                start = edge
                continue
            edge = _partners(above, below, high / _ROUNDING, low, "left")
            if (under := edge.clip(start, stop, out=edge).sum()) > ranks[-1]:
                stop = edge
                continue
            del start, stop, edge
            return [
                (high, low) if under <= rank < up_to else _pairs_of_ranks(above, below, [rank])[0]
                for rank in ranks
            ]


def _drawn(
    above: Floats, below: Floats, start: Ints, stop: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats, int]:
    """All the candidate pairs or a sample of them, and how many there are."""
    ends: Ints = np.subtract(stop, start, dtype=np.int64)
    left = int(np.cumsum(ends, out=ends)[-1])
    picks: Ints = np.arange(left) if left <= _SAMPLE else np.sort(rng.integers(left, size=_SAMPLE))
    rows = np.searchsorted(ends, picks, side="right")
    return above[stop[rows] - (ends[rows] - picks)], below[rows], left
