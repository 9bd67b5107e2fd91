"""The medcouple of Brys, Hubert and Struyf (2004), exact, in linear memory."""

from __future__ import annotations

import numpy as np

from dq_outliers.numerics.arrays import EPSILON, Floats

_ROUNDING = 1 + 16 * EPSILON
_SAMPLE = 20_000


def medcouple(values: Floats) -> float:
    """The median over pairs around the median of (above - below) / (above + below).

    >>> medcouple(np.array([1.0, 4, 4, 4, 6, 9]))
    0.125
    """
    ordered = np.sort(values) / 2
    median = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    noise = 4 * EPSILON * abs(median)
    above = ordered[ordered > median + noise] - median
    below = median - ordered[ordered < median - noise][::-1]
    ties = len(ordered) - len(above) - len(below)
    # Pairs with a value on the median count as -1, 0 or 1, by the paper's rule for ties.
    at_minus_one = ties * len(below) + ties * (ties - 1) // 2
    pairs, total = len(above) * len(below), (len(above) + ties) * (len(below) + ties)
    negative = int(np.searchsorted(above, below).sum()) if ties else 0

    def kernel(rank: int) -> float:
        rank -= at_minus_one
        if rank < 0:
            return -1.0
        if negative <= rank < negative + ties:
            return 0.0
        rank -= ties if rank >= negative else 0
        if rank >= pairs:
            return 1.0
        high, low = _pair_of_rank(above, below, rank)
        return (high - low) / (high + low)

    with np.errstate(over="ignore", under="ignore"):
        return float(np.mean([kernel(rank) for rank in {(total - 1) // 2, total // 2}]))


def _pair_of_rank(above: Floats, below: Floats, rank: int) -> tuple[float, float]:
    """The pair whose ratio above / below has this rank, by narrowing each row's candidates."""
    rng = np.random.default_rng(0)
    start, stop = np.zeros(len(below), int), np.full(len(below), len(above))
    while True:
        ends = np.cumsum(stop - start)
        left, wanted = int(ends[-1]), rank - int(start.sum())
        picks = np.arange(left) if left <= _SAMPLE else np.sort(rng.integers(left, size=_SAMPLE))
        rows = np.searchsorted(ends, picks, side="right")
        highs, lows = above[stop[rows] - (ends[rows] - picks)], below[rows]
        order = np.argsort(highs / lows)
        if left <= _SAMPLE:
            return float(highs[order[wanted]]), float(lows[order[wanted]])
        for margin in (-250, 250):
            pivot = order[np.clip(wanted * _SAMPLE // left + margin, 0, _SAMPLE - 1)]
            scaled = below / lows[pivot] * highs[pivot]
            up_to = np.clip(np.searchsorted(above, scaled * _ROUNDING, side="right"), start, stop)
            if up_to.sum() <= rank:
                start = up_to
                continue
            stop = np.clip(np.searchsorted(above, scaled / _ROUNDING), start, stop)
            if stop.sum() <= rank:
                return float(highs[pivot]), float(lows[pivot])
