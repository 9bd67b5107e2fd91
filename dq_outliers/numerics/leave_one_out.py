"""The leave-one-out F test for multivariate outliers, repeated until no row is significant."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints, by_block, rows_in
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, new_row_cut
from dq_outliers.numerics.rows import Rows
from dq_outliers.numerics.selection import value_of_rank

_POOL = 1024
_SINGLY = 64
_SURELY = 1.25
"""Deleting rows only raises the leverage of the rest, so a row this far past the cut stays past it."""


def left_out(squared: Floats, size: int) -> Floats:
    """Each row's squared distance from the other rows, given that from all (a rank-one update)."""
    rest = 1 - size * squared / (size - 1) ** 2
    scaled = size**2 * (size - 2) / (size - 1) ** 3 * squared
    return np.asarray(np.divide(scaled, rest, out=np.full_like(scaled, np.inf), where=rest > 1e-13))


def f_statistic(squared: float, size: int, rank: int) -> float:
    return (size - 1) * (size - 1 - rank) * squared / (size * (size - 2) * max(rank, 1))


class Removal:
    """Removes the furthest row while it is significant. `tail` gives the level for a sample size.

    Only a pool of the furthest rows is measured between full passes. While many rows of a long
    table are significant at once, the further ones go together, so the cost does not grow with
    their number.
    """

    def __init__(self, rows: Rows, usable: Bools, tail: Callable[[int], float]) -> None:
        self._rows, self._tail, self.kept = rows, tail, usable.copy()
        self._is_long = np.count_nonzero(usable) > _POOL
        self._removed: list[tuple[Ints, Floats]] = []
        self.steps: list[tuple[float, float]] = []
        while self._pass():
            pass
        self.squared = rows.squared_distances(self.ellipsoid, usable)

        def leave_out(block: slice) -> None:
            some = self.squared[block]
            np.copyto(some, left_out(some, self._size), where=self.kept[block])

        by_block(leave_out, rows.length)
        # A row that alone leaves a subspace is infinitely far, which the final ellipsoid cannot show.
        for removed, when_removed in self._removed:
            self.squared[removed] = np.maximum(self.squared[removed], when_removed)

    def _pass(self) -> bool:
        """Measure every row and thin out the furthest. False once none is significant."""
        scatter = self._rows.scatter(self.kept)
        self.ellipsoid, self._size = scatter.ellipsoid(), scatter.size
        cut = self._cut(self.ellipsoid, scatter.size)
        squared = self._rows.each_row(lambda rows: self._measure(self.ellipsoid, rows, self._size))
        np.putmask(squared, ~self.kept, np.nan)
        furthest, significant = np.fmax.reduce(squared), np.count_nonzero(squared > cut)
        if significant:
            pooled = max(4 * significant + _POOL, scatter.size // 32)
            pooled = min(pooled, max(_POOL, scatter.size // 8), scatter.size)
            edge = value_of_rank(squared, scatter.size, scatter.size - pooled)
            pool = rows_in(squared > edge)
            pool = np.append(pool, rows_in(squared == edge)[: pooled - len(pool)])
            del squared
            rest = self.kept.copy()
            rest[pool] = False
            if self._thin(np.sort(pool), self._rows.scatter(rest)):
                return True
        self._record(float(furthest), cut, scatter.size, self.ellipsoid)
        return False

    def _cut(self, ellipsoid: Ellipsoid, size: int) -> float:
        return new_row_cut(size - 1, ellipsoid.axes.shape[1], self._tail(size))

    @staticmethod
    def _measure(ellipsoid: Ellipsoid, rows: Floats, size: int) -> Floats:
        return left_out(ellipsoid.squared_distances(rows), size)

    def _thin(self, pool: Ints, others: Scatter) -> bool:
        before, rows = len(self.steps), self._rows[pool]
        # Once half the pool has gone, the next furthest rows may well be outside it.
        enough = len(pool) // 2 if others.size else 0
        while len(pool) > enough:
            scatter = others.joined(Scatter.of(rows))
            ellipsoid = scatter.ellipsoid()
            squared = self._measure(ellipsoid, rows, scatter.size)
            cut = self._cut(ellipsoid, scatter.size)
            if not (significant := int(np.count_nonzero(squared > cut))):
                break
            self._record(float(squared.max()), cut, scatter.size, ellipsoid)
            count = 1
            if significant > _SINGLY and self._is_long:
                count = max(significant // 2, int(np.count_nonzero(squared > _SURELY * cut)))
            needed = max(4 * significant, _POOL) + count
            order = np.argpartition(-squared, [count - 1, min(needed, len(pool) - 1)])
            self.kept[pool[order[:count]]] = False
            self._removed.append((pool[order[:count]], squared[order[:count]]))
            stay = order[count:]
            if len(pool) > 2 * needed and count == 1:
                others, stay = others.joined(Scatter.of(rows[order[needed:]])), order[count:needed]
                enough = len(stay) // 2
            stay.sort()
            pool, rows = pool[stay], rows.T.take(stay, 1).T
        return len(self.steps) > before

    def _record(self, squared: float, cut: float, size: int, ellipsoid: Ellipsoid) -> None:
        rank = ellipsoid.axes.shape[1]
        self.steps.append((f_statistic(squared, size, rank), f_statistic(cut, size, rank)))
