"""The leave-one-out F test for multivariate outliers, repeated until no row is significant."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints, true_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.numerics.selection import order_statistic

_POOL = 1024
_SINGLY = 64


def left_out(squared: Floats, size: int) -> Floats:
    """Each row's squared distance from the other rows, given that from all (a rank-one update)."""
    rest = 1 - size / (size - 1) ** 2 * squared
    rest[rest <= 1e-13] = 0
    return np.asarray(size**2 * (size - 2) / (size - 1) ** 3 * squared / rest)


def f_statistic(squared: float, size: int, rank: int) -> float:
    return (size - 1) * (size - 1 - rank) * squared / (size * (size - 2) * max(rank, 1))


class LeaveOneOutTest:
    """Removes the furthest row while it is significant. `tail` gives the level for a sample size.

    Only a pool of the furthest rows is measured between full passes. Where a long table has
    many significant rows, those well past the cut go together, so the cost does not grow with
    their number.
    """

    def __init__(self, rows: RowMatrix, usable: Bools, tail: Callable[[int], float]) -> None:
        self._rows, self._tail, self.kept = rows, tail, usable.copy()
        self._is_long = np.count_nonzero(usable) > _POOL
        self._removed: list[tuple[Ints, Floats]] = []
        self.steps: list[tuple[float, float]] = []
        self._scatter, pooled = rows.scatter(usable), _POOL
        while removed := self._pass(pooled):
            pooled = 4 * removed + _POOL
        self.squared = rows.squared_distances(self.ellipsoid, usable)

        def leave_out(block: slice) -> None:
            some = self.squared[block]
            np.copyto(some, left_out(some, self._scatter.size), where=self.kept[block])

        rows.mapper(leave_out, rows.length)
        # A row that alone leaves a subspace is infinitely far, which the final ellipsoid cannot show.
        for gone, when_removed in self._removed:
            self.squared[gone] = np.maximum(self.squared[gone], when_removed)

    def _pass(self, pooled: int) -> int:
        """Measure every row, thin out the furthest, and tell how many went."""
        self.ellipsoid, size = self._scatter.ellipsoid(), self._scatter.size
        cut = self._cut(self.ellipsoid, size)
        squared = self._rows.each_row(lambda rows: self._measure(self.ellipsoid, rows, size))
        np.putmask(squared, ~self.kept, np.nan)
        furthest = float(np.fmax.reduce(squared))
        if significant := int(np.count_nonzero(squared > cut)):
            pooled = min(pooled + 4 * significant, max(_POOL, size // 6), size)
            edge = order_statistic(squared, size, size - pooled)
            pool = true_positions(squared > edge)
            pool = np.append(pool, true_positions(squared == edge)[: pooled - len(pool)])
            del squared
            rest = self.kept.copy()
            rest[pool] = False
            self._thin(np.sort(pool), self._rows.scatter(rest))
        if self._scatter.size == size:
            self._record(furthest, cut, size, self.ellipsoid)
        return size - self._scatter.size

    def _cut(self, ellipsoid: Ellipsoid, size: int) -> float:
        return prediction_cutoff(size - 1, ellipsoid.axes.shape[1], self._tail(size))

    @staticmethod
    def _measure(ellipsoid: Ellipsoid, rows: Floats, size: int) -> Floats:
        return left_out(ellipsoid.squared_distances(rows), size)

    def _thin(self, pool: Ints, others: Scatter) -> None:
        """A pool with few significant rows hands them on to a smaller one."""
        rows, removed = self._rows[pool], False
        # Once half the pool has gone, the next furthest rows may well be outside it.
        enough = len(pool) // 2 if others.size else 0
        while True:
            scatter = others.joined(Scatter.of(rows))
            self._scatter = scatter if removed else self._scatter
            if len(pool) <= enough:
                return
            ellipsoid = scatter.ellipsoid()
            squared = self._measure(ellipsoid, rows, scatter.size)
            cut = self._cut(ellipsoid, scatter.size)
            if squared.max() <= cut:
                return
            if len(pool) > 32 * np.count_nonzero(squared > cut) + 4 * _POOL:
                order = np.argpartition(squared, edge := len(pool) - len(pool) // 8)
                rest = Scatter.of(rows.T.take(np.sort(order[:edge]), 1).T)
                self._thin(pool[np.sort(order[edge:])], others.joined(rest))
            if (is_kept := self.kept[pool]).all():
                self._record(float(squared.max()), cut, scatter.size, ellipsoid)
                going = self._going(squared, cut, scatter.size)
                self.kept[pool[going]], is_kept = False, ~going
                self._removed.append((pool[going], squared[going]))
            stay, removed = np.flatnonzero(is_kept), True
            pool, rows = pool[stay], rows.T.take(stay, 1).T

    def _going(self, squared: Floats, cut: float, size: int) -> Bools:
        """Deleting rows only raises the leverage of the rest, so a row well past the cut stays past it."""
        significant = int(np.count_nonzero(squared > cut))
        going = np.zeros(len(squared), bool)
        if self._is_long and (significant > _SINGLY or len(self.steps) > _SINGLY):
            going = squared > cut * (1 + 4 * significant / size)
        going[squared.argmax()] = True
        return going

    def _record(self, squared: float, cut: float, size: int, ellipsoid: Ellipsoid) -> None:
        rank = ellipsoid.axes.shape[1]
        self.steps.append((f_statistic(squared, size, rank), f_statistic(cut, size, rank)))
