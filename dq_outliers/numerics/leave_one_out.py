"""The leave-one-out F test for multivariate outliers, repeated until no row is significant.

The test is the classical one. The candidate pools and batch removals that speed it up are our own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints, true_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix, take_rows
from dq_outliers.numerics.selection import order_statistic

_MIN_POOL = 1024
"""Candidate rows that are re-measured after each removal.

More make each removal slower; fewer need more passes over the table. A table of up to this many
rows is its own pool, and has its rows removed strictly one at a time.
"""
_POOL_ROWS_PER_OUTLIER = 4
"""Candidates added for each significant or just removed row, with the same trade-off."""
_MIN_ROWS_PER_CANDIDATE = 6
"""Caps the pool at one row in so many. Lower copies more of the table; higher needs more passes."""

_SPARSE_POOL_ROWS_PER_OUTLIER, _SPARSE_POOL_EXTRA_ROWS = 32, 4 * _MIN_POOL
"""A pool with more rows than these allow hands its furthest rows on to a smaller pool.

Lower exhausts the smaller pool too soon; higher re-measures many rows that will never be removed.
"""
_SUBPOOL_DIVISOR = 8
"""How many times smaller that pool is, with the same trade-off."""

_MAX_SINGLE_REMOVALS = 64
"""With more significant rows or steps than this, a long table loses rows in batches.

Higher follows the textbook order for longer, at one refit for each row.
"""
_BATCH_MARGIN = 4
"""A row joins a batch if it is past the cut-off by this multiple of the share of significant rows.

Lower may remove a row that removal one by one would keep; higher makes the batches smaller.
"""
_SINGULAR_TOLERANCE = 1e-13
"""A row is infinitely far if the covariance determinant without it shrinks below this share.

Lower gives such a row a finite distance made of rounding error; higher calls finite ones infinite.
"""


class Step(NamedTuple):
    """One test: the F statistic of the furthest row, and its critical value."""

    statistic: float
    critical: float


def leave_one_out_distances(squared: Floats, size: int) -> Floats:
    """Each row's squared distance from the other rows, given its distance from all `size` rows.

    Deleting a row changes the scatter matrix by rank one, so nothing needs to be inverted again.
    """
    determinant_ratio = 1 - size / (size - 1) ** 2 * squared
    determinant_ratio[determinant_ratio <= _SINGULAR_TOLERANCE] = 0
    return np.asarray(size**2 * (size - 2) / (size - 1) ** 3 * squared / determinant_ratio)


def _f_statistic(squared: float, size: int, rank: int) -> float:
    """A leave-one-out squared distance, scaled to follow F(rank, size - 1 - rank)."""
    return (size - 1) * (size - 1 - rank) * squared / (size * (size - 2) * max(rank, 1))


def _leave_one_out_distances(ellipsoid: Ellipsoid, rows: Floats, size: int) -> Floats:
    return leave_one_out_distances(ellipsoid.squared_distances(rows), size)


class LeaveOneOutTest:
    """Removes the furthest row while it is significant. Constructing it runs the test.

    Between passes over the table, only a pool of the furthest rows is re-measured. Where a long
    table has many significant rows, those well past the cut-off are removed together, so the cost
    does not grow with their number.
    """

    kept: Bools
    """The usable rows that were not removed."""
    ellipsoid: Ellipsoid
    """The metric of the kept rows."""
    squared: Floats
    """Each usable row's squared distance from the kept rows other than itself."""
    steps: list[Step]
    """The tests made, in order. The last is not significant."""

    def __init__(
        self, rows: RowMatrix, usable: Bools, tail_probability: Callable[[int], float]
    ) -> None:
        """`tail_probability` gives the significance level of one test on that many rows."""
        self.kept = usable.copy()
        self.steps = []
        self._rows = rows
        self._tail_probability = tail_probability
        self._allows_batches = np.count_nonzero(usable) > _MIN_POOL
        self._removals: list[tuple[Ints, Floats]] = []
        self._scatter = rows.scatter(usable)
        pool_size = _MIN_POOL
        while removed := self._full_pass(pool_size):
            pool_size = _POOL_ROWS_PER_OUTLIER * removed + _MIN_POOL
        self.squared = self._final_distances(usable)

    def _final_distances(self, usable: Bools) -> Floats:
        squared = self._rows.squared_distances(self.ellipsoid, usable)

        def leave_out(chunk: slice) -> None:
            part = squared[chunk]
            np.copyto(
                part, leave_one_out_distances(part, self._scatter.size), where=self.kept[chunk]
            )

        self._rows.mapper(leave_out, self._rows.length)
        # A row that alone leaves a subspace is infinitely far, which the final metric cannot show.
        for removed, squared_at_removal in self._removals:
            squared[removed] = np.maximum(squared[removed], squared_at_removal)
        return squared

    def _full_pass(self, pool_size: int) -> int:
        """Measure every row, remove outliers among the furthest, and return how many were removed."""
        self.ellipsoid = self._scatter.ellipsoid()
        size = self._scatter.size
        cutoff = self._cutoff(self.ellipsoid, size)
        squared = self._rows.each_row(
            lambda rows: _leave_one_out_distances(self.ellipsoid, rows, size)
        )
        np.putmask(squared, ~self.kept, np.nan)
        furthest = float(np.fmax.reduce(squared))
        significant = int(np.count_nonzero(squared > cutoff))
        if significant:
            max_pool_size = min(max(_MIN_POOL, size // _MIN_ROWS_PER_CANDIDATE), size)
            pool_size = min(pool_size + _POOL_ROWS_PER_OUTLIER * significant, max_pool_size)
            pool = _furthest_rows(squared, size, pool_size)
            del squared
            outside_pool = self.kept.copy()
            outside_pool[pool] = False
            self._remove_from_pool(pool, self._rows.scatter(outside_pool))
        if self._scatter.size == size:
            self._record_step(furthest, cutoff, size, self.ellipsoid)
        return size - self._scatter.size

    def _remove_from_pool(self, pool: Ints, others: Scatter) -> None:
        """Test and remove rows of `pool`. `others` summarises the kept rows outside it."""
        rows = self._rows[pool]
        # Once half the pool has gone, the next furthest rows may well be outside it.
        exhausted_at = len(pool) // 2 if others.size else 0
        scatter = others.merged(Scatter.of(rows))
        while len(pool) > exhausted_at:
            ellipsoid = scatter.ellipsoid()
            squared = _leave_one_out_distances(ellipsoid, rows, scatter.size)
            cutoff = self._cutoff(ellipsoid, scatter.size)
            if squared.max() <= cutoff:
                return
            significant = int(np.count_nonzero(squared > cutoff))
            if len(pool) > _SPARSE_POOL_ROWS_PER_OUTLIER * significant + _SPARSE_POOL_EXTRA_ROWS:
                self._remove_from_subpool(pool, rows, squared, others)
            if self.kept[pool].all():  # no smaller pool has removed a row in this round
                self._record_step(float(squared.max()), cutoff, scatter.size, ellipsoid)
                batch = self._next_batch(squared, cutoff, significant, scatter.size)
                self.kept[pool[batch]] = False
                self._removals.append((pool[batch], squared[batch]))
            remaining = np.flatnonzero(self.kept[pool])
            pool, rows = pool[remaining], take_rows(rows, remaining)
            self._scatter = scatter = others.merged(Scatter.of(rows))

    def _remove_from_subpool(
        self, pool: Ints, rows: Floats, squared: Floats, others: Scatter
    ) -> None:
        """Work on the furthest rows alone. This makes Mahalanobis 1.9 times as fast on skewed data."""
        split = len(pool) - len(pool) // _SUBPOOL_DIVISOR
        order = np.argpartition(squared, split)
        nearer = Scatter.of(take_rows(rows, np.sort(order[:split])))
        self._remove_from_pool(pool[np.sort(order[split:])], others.merged(nearer))

    def _next_batch(self, squared: Floats, cutoff: float, significant: int, size: int) -> Bools:
        """The rows to remove next: the furthest, and in a long table all well past the cut-off.

        Deleting rows only raises the leverage of the rest, so such rows would stay significant.
        """
        batch = np.zeros(len(squared), bool)
        if self._allows_batches and max(significant, len(self.steps)) > _MAX_SINGLE_REMOVALS:
            batch = squared > cutoff * (1 + _BATCH_MARGIN * significant / size)
        batch[squared.argmax()] = True
        return batch

    def _cutoff(self, ellipsoid: Ellipsoid, size: int) -> float:
        return prediction_cutoff(size - 1, ellipsoid.axes.shape[1], self._tail_probability(size))

    def _record_step(self, squared: float, cutoff: float, size: int, ellipsoid: Ellipsoid) -> None:
        rank = ellipsoid.axes.shape[1]
        self.steps.append(Step(_f_statistic(squared, size, rank), _f_statistic(cutoff, size, rank)))


def _furthest_rows(squared: Floats, size: int, count: int) -> Ints:
    """The ascending positions of the `count` largest among the `size` distances that are not NaN."""
    threshold = order_statistic(squared, size, size - count)
    above = true_positions(squared > threshold)
    tied = true_positions(squared == threshold)[: count - len(above)]
    return np.sort(np.append(above, tied))
