"""The medcouple of Brys, Hubert and Struyf (2004), a robust measure of skewness.

It is computed exactly and in linear memory. Think of a matrix with a row for each distance below
the median and a column for each distance above it. The kernel rises with the ratio above / below,
so each row is sorted, and randomised selection finds the median without forming the matrix.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import EPSILON, Floats, Ints, LazyArray, sorted_finite
from dq_outliers.numerics.chunks import CHUNK, fill_chunks, position_type
from dq_outliers.numerics.constants import ROUNDING_TOLERANCE

_RATIO_TOLERANCE = 1 + 16 * EPSILON
"""Ratios within this factor are tied. Lower, and rounding could keep the selection from ending."""
_SAMPLED_PAIRS = 20_000
"""Pairs drawn in each round to choose pivots. More make rounds fewer, and each slower."""
_PIVOT_MARGIN = 250
"""How far on either side of the target's rank in that sample the two pivots lie.

Lower narrows the candidates faster, but more often leaves the target outside the pivots.
"""
_SEARCH_CHUNK = CHUNK // 16
"""Rows searched at once. Fewer shorten each binary search, and add Python calls."""


class _Sides(NamedTuple):
    """The ascending distances from the median on each side, and how many values equal it."""

    above: Floats
    below: Floats
    ties: int


class _Pair(NamedTuple):
    """One distance above the median, and one below."""

    above: float
    below: float


def medcouple(values: Floats | LazyArray) -> float:
    """The median of (above - below) / (above + below) over all pairs of distances from the median.

    Values that are not finite are ignored.

    >>> medcouple(np.array([1.0, 4, 4, 4, 6, 9]))
    0.125
    """
    sides = _split_at_median(sorted_finite(values.__getitem__, len(values)))
    above, below, ties = sides
    # Pairs with a value on the median count as -1, 0 or 1, by the paper's rule for ties.
    minus_ones = ties * len(below) + ties * (ties - 1) // 2
    untied_pairs = len(above) * len(below)
    all_pairs = (len(above) + ties) * (len(below) + ties)
    negative = int(_ranks_in_rows(sides, 1.0, 1.0, "left").sum()) if ties else 0
    kernels, untied_ranks = [], []
    for rank in sorted({(all_pairs - 1) // 2 - minus_ones, all_pairs // 2 - minus_ones}):
        if rank < 0:
            kernels.append(-1.0)
        elif rank < negative:
            untied_ranks.append(rank)
        elif rank < negative + ties:
            kernels.append(0.0)
        elif rank < untied_pairs + ties:
            untied_ranks.append(rank - ties)
        else:
            kernels.append(1.0)
    if untied_ranks:
        with np.errstate(over="ignore", under="ignore"):
            pairs = _select_pairs(sides, untied_ranks)
        kernels += [(pair.above - pair.below) / (pair.above + pair.below) for pair in pairs]
    return float(np.mean(kernels))


def _split_at_median(ordered: Floats) -> _Sides:
    """Overwrites `ordered`. The distances are halved, so that none overflows."""
    ordered /= 2
    if not len(ordered):
        return _Sides(ordered, ordered, 1)
    median = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    tolerance = ROUNDING_TOLERANCE * abs(median)
    start = int(np.searchsorted(ordered, median - tolerance))
    stop = int(np.searchsorted(ordered, median + tolerance, "right"))
    ordered -= median
    np.abs(ordered, out=ordered)
    return _Sides(ordered[stop:], ordered[:start][::-1], stop - start)


def _ranks_in_rows(
    sides: _Sides, numerator: float, denominator: float, side: Literal["left", "right"]
) -> Ints:
    """Where the ratio numerator / denominator falls in each row, as `np.searchsorted` would say."""

    def search(rows: slice) -> Ints:
        targets = sides.below[rows] / denominator * numerator
        if not len(targets):
            return np.zeros(0, int)
        # The targets ascend, so all fall between the first and the last, which stays in cache.
        first, last = np.searchsorted(sides.above, targets[[0, -1]], side)
        return np.asarray(first + np.searchsorted(sides.above[first:last], targets, side))

    return fill_chunks(search, len(sides.below), position_type(len(sides.above)), _SEARCH_CHUNK)


class _Candidates:
    """The pairs that may still have a wanted rank: columns `start[i]:stop[i]` of each row i."""

    def __init__(self, sides: _Sides) -> None:
        self._sides = sides
        self.start: Ints = np.zeros(len(sides.below), position_type(len(sides.above)))
        self.stop: Ints = np.full_like(self.start, len(sides.above))

    def sample(self, rng: np.random.Generator) -> tuple[Floats, Floats, int]:
        """The distances above and below of a sample (all, if few), and the number of candidates."""
        row_ends: Ints = np.subtract(self.stop, self.start, dtype=np.int64)
        count = int(np.cumsum(row_ends, out=row_ends)[-1])
        picks: Ints
        if count <= _SAMPLED_PAIRS:
            picks = np.arange(count)
        else:
            picks = np.sort(rng.integers(count, size=_SAMPLED_PAIRS))
        rows = np.searchsorted(row_ends, picks, side="right")
        columns = self.stop[rows] - (row_ends[rows] - picks)
        return self._sides.above[columns], self._sides.below[rows], count

    def drop_up_to(self, pivot: _Pair, lowest_rank: int) -> bool:
        """Drop the pairs up to `pivot`, unless one has the wanted rank. Return whether they went."""
        boundary = self.boundary_after(pivot)
        if boundary.sum() > lowest_rank:
            return False
        self.start = boundary
        return True

    def drop_from(self, pivot: _Pair, highest_rank: int) -> bool:
        """Drop the pairs from `pivot` on, unless one has the wanted rank. Return whether they went."""
        boundary = self.boundary_before(pivot)
        if boundary.sum() <= highest_rank:
            return False
        self.stop = boundary
        return True

    def boundary_before(self, pivot: _Pair) -> Ints:
        """For each row, the first candidate column that is not below `pivot` or its ties."""
        columns = _ranks_in_rows(self._sides, pivot.above / _RATIO_TOLERANCE, pivot.below, "left")
        return columns.clip(self.start, self.stop, out=columns)

    def boundary_after(self, pivot: _Pair) -> Ints:
        """For each row, the first candidate column that is above `pivot` and its ties."""
        columns = _ranks_in_rows(self._sides, pivot.above * _RATIO_TOLERANCE, pivot.below, "right")
        return columns.clip(self.start, self.stop, out=columns)


def _select_pairs(sides: _Sides, ranks: list[int]) -> list[_Pair]:
    """The pairs whose ratios above / below have these ranks, which are one or two adjacent ones."""
    rng = np.random.default_rng(0)
    candidates = _Candidates(sides)
    while True:
        above, below, count = candidates.sample(rng)
        order = np.argsort(above / below)
        ranks_among_candidates = np.subtract(ranks, candidates.start.sum())
        if count <= _SAMPLED_PAIRS:
            return [_Pair(float(above[i]), float(below[i])) for i in order[ranks_among_candidates]]
        rank_in_sample = int(ranks_among_candidates[0]) * _SAMPLED_PAIRS // count
        for offset in (-_PIVOT_MARGIN, _PIVOT_MARGIN):
            i = order[np.clip(rank_in_sample + offset, 0, _SAMPLED_PAIRS - 1)]
            pivot = _Pair(float(above[i]), float(below[i]))
            attempts = [(candidates.drop_up_to, ranks[0]), (candidates.drop_from, ranks[-1])]
            if offset > 0:  # each attempt is a pass over the rows, so the likely one goes first
                attempts.reverse()
            if any(drop(pivot, rank) for drop, rank in attempts):
                continue
            # The pivot ties with a wanted rank, or lies between the two.
            tied = range(
                candidates.boundary_before(pivot).sum(), candidates.boundary_after(pivot).sum()
            )
            del candidates, attempts
            return [pivot if rank in tied else _select_pairs(sides, [rank])[0] for rank in ranks]
