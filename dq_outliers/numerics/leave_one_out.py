"""The leave-one-out F test for multivariate outliers, repeated until no row is significant."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, new_row_cut

_POOL = 1024
_SINGLY = 64


def left_out(squared: Floats, size: int) -> Floats:
    """Each row's squared distance from the other rows, given that from all (a rank-one update)."""
    rest = 1 - size * squared / (size - 1) ** 2
    scaled = size**2 * (size - 2) / (size - 1) ** 3 * squared
    return np.asarray(np.divide(scaled, rest, out=np.full_like(scaled, np.inf), where=rest > 1e-13))


def f_statistic(squared: float, size: int, rank: int) -> float:
    return (size - 1) * (size - 1 - rank) * squared / (size * (size - 2) * max(rank, 1))


class Removal:
    """Removes the furthest row while it is significant. `tail` gives the level for a sample size.

    Only a pool of the furthest rows is measured between full passes. While many rows are
    significant at once, the further half go together, so the cost does not grow with their number.
    """

    def __init__(self, rows: Floats, tail: Callable[[int], float]) -> None:
        self._rows, self._tail = rows, tail
        self.kept: Bools = np.ones(len(rows), bool)
        self._when_removed = np.zeros(len(rows))
        self.steps: list[tuple[float, float]] = []
        while True:
            inside = np.flatnonzero(self.kept)
            remaining = rows if len(inside) == len(rows) else rows[inside]
            self.ellipsoid: Ellipsoid = Scatter.of(remaining).ellipsoid()
            squared, self.cut = self._measure(self.ellipsoid, remaining, len(inside))
            significant = int(np.count_nonzero(squared > self.cut))
            pooled = min(len(inside), 2 * significant + _POOL)
            order = np.argpartition(squared, len(inside) - pooled)
            others = np.sort(order[:-pooled])
            if not significant or not self._thin(
                inside[order[-pooled:]], Scatter.of(remaining[others])
            ):
                self._record(float(squared.max()), self.cut, len(inside), self.ellipsoid)
                break
        # A row that alone leaves a subspace is infinitely far, which the final ellipsoid cannot
        # show.
        self.squared: Floats = np.maximum(
            self.ellipsoid.squared_distances(rows), self._when_removed
        )
        self.squared[inside] = squared

    def _measure(self, ellipsoid: Ellipsoid, rows: Floats, size: int) -> tuple[Floats, float]:
        cut = new_row_cut(size - 1, ellipsoid.axes.shape[1], self._tail(size))
        return left_out(ellipsoid.squared_distances(rows), size), cut

    def _thin(self, pool: Ints, others: Scatter) -> bool:
        before = len(self.steps)
        while len(pool):
            rows = self._rows[pool]
            scatter = others.joined(Scatter.of(rows))
            ellipsoid = scatter.ellipsoid()
            squared, cut = self._measure(ellipsoid, rows, scatter.size)
            significant = int(np.count_nonzero(squared > cut))
            if not significant:
                break
            self._record(float(squared.max()), cut, scatter.size, ellipsoid)
            count = significant // 2 if significant > _SINGLY and len(pool) > _POOL else 1
            furthest = np.argpartition(squared, -count)[-count:]
            self.kept[pool[furthest]] = False
            self._when_removed[pool[furthest]] = squared[furthest]
            if len(pool) > 2 * (needed := 2 * significant + _POOL):
                order = np.argpartition(squared, -needed)
                others, pool = (
                    others.joined(Scatter.of(rows[order[:-needed]])),
                    pool[order[-needed:]],
                )
            pool = pool[self.kept[pool]]
        return len(self.steps) > before

    def _record(self, squared: float, cut: float, size: int, ellipsoid: Ellipsoid) -> None:
        rank = ellipsoid.axes.shape[1]
        self.steps.append((f_statistic(squared, size, rank), f_statistic(cut, size, rank)))
