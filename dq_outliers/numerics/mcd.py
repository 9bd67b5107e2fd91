"""A deterministic minimum covariance determinant, after Hubert, Rousseeuw and Verdonck (2012).

The rows come standardised by a robust centre and scale, which makes the result free of units.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dq_outliers.numerics.arrays import Bools, Floats, Ints, finite_values
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.numerics.selection import order_statistic

_SEARCHED_ROWS = 1500
_FLAT = 1e-13
_KEPT = 0.975


class RobustFit(NamedTuple):
    ellipsoid: Ellipsoid
    support: int
    """How many rows the reweighted estimate rests on."""
    exact_fit: int
    """How many rows lie exactly in a subspace, if most do; otherwise 0."""


def fit(rows: RowMatrix, usable: Bools, scale_of: Callable[[Floats], float]) -> RobustFit:
    """The reweighted estimate. A direction without variance takes its width from `scale_of`."""
    from scipy.special import chdtr, chdtri

    size, width = int(np.count_nonzero(usable)), rows.width
    places = _spread(rows, usable) if size > _SEARCHED_ROWS else np.flatnonzero(usable)
    places = places[np.lexsort(rows[places].T)]  # so that not even rounding depends on row order
    searched = rows[places]
    few, all_of_them = RowMatrix.of(searched), np.ones(len(searched), bool)
    tries = [_concentrate(few, all_of_them, start, 30) for start in _starts(searched)]
    best = min(tries, key=lambda half: round(half.volume, 6))
    if size > _SEARCHED_ROWS:
        best = _concentrate(rows, usable, best.ellipsoid, 4)
    inside = best.inside
    if size <= _SEARCHED_ROWS:
        inside = usable.copy()
        inside[places] = best.inside
    raw, exact_fit = _widened(rows, usable, best.scatter, scale_of, 1.0)
    squared = rows.squared_distances(raw, usable)
    median = np.mean(
        [order_statistic(squared, size, rank) for rank in {(size - 1) // 2, size // 2}]
    )
    squared *= chdtri(width, 0.5) / (median or 1.0)
    # The raw estimate is as noisy as a sample of far fewer rows (Hardin and Rocke 2005).
    inside |= squared <= prediction_cutoff(max(width + 3, size // 4), width, 1 - _KEPT)
    del squared
    consistency = _KEPT / chdtr(width + 2, chdtri(width, 1 - _KEPT))
    ellipsoid, _ = _widened(rows, usable, rows.scatter(inside), scale_of, consistency)
    return RobustFit(ellipsoid, int(inside.sum()), exact_fit)


def _spread(rows: RowMatrix, usable: Bools) -> Ints:
    """Rows to search among, chosen by length and not by position, so row order cannot matter."""
    lengths = rows.squared_distances(Ellipsoid(np.zeros(rows.width), np.eye(rows.width)), usable)
    ordered = finite_values(lengths.__getitem__, rows.length)
    ordered.sort()
    chosen = ordered[np.linspace(0, len(ordered) - 1, _SEARCHED_ROWS).astype(int)]
    del ordered
    wanted, shares = np.unique(chosen, return_counts=True)
    index, found = pd.Index(wanted), []
    # Rows of one length may differ, so a length that is chosen often brings as many rows.
    for block in chunks(rows.length):
        which = index.get_indexer(lengths[block])
        near = np.flatnonzero((which >= 0) & (shares[which] > 0))
        near = near[np.argsort(which[near], kind="stable")]
        turn = np.arange(len(near)) - np.searchsorted(which[near], which[near])
        near = near[turn < shares[which[near]]]
        shares -= np.bincount(which[near], minlength=len(shares))
        found.append(near + block.start)
    return np.sort(np.concatenate(found))


def confirmed(rows: Floats, worst_first: Floats, alpha: float) -> int:
    """How many of the suspects stand out by Wilks's test, allowing for every subset of that size.

    `rows` are the others. In a small sample the search for a tight half makes ordinary rows look
    distant; this bound holds however the suspects were chosen.
    """
    from scipy.special import betainc, gammaln

    everything = np.vstack([rows, worst_first[::-1]])
    size = len(everything)
    for k in range(len(worst_first), 0, -1):
        # Suspects already cleared stay in; those further out than any sum can hold are certain.
        rest = Scatter.of(everything[: size - k]).ellipsoid()
        rank = rest.axes.shape[1]
        if rank < Scatter.of(everything).ellipsoid().axes.shape[1] or rank == 0:
            return k
        along = (everything - rest.centre) @ rest.axes / np.sqrt(size - k - 1)
        log_ratio = -2 * np.log(np.linalg.svd(along - along.mean(axis=0), compute_uv=False)).sum()
        # Rao's approximation to the law of Wilks's ratio.
        power = np.sqrt((rank**2 * k**2 - 4) / (rank**2 + k**2 - 5)) if rank * k > 2 else 1.0
        freedom = (size - 1 - (rank + k + 1) / 2) * power - rank * k / 2 + 1
        chance = betainc(freedom / 2, rank * k / 2, min(1.0, np.exp(log_ratio / power)))
        subsets = gammaln(size + 1) - gammaln(k + 1) - gammaln(size - k + 1)
        if np.log(chance) + subsets < np.log(alpha * (0.8 if k == 1 else 0.4 / (k * (k + 1)))):
            return k
    return 0


def _starts(rows: Floats) -> Iterator[Ellipsoid]:
    """Rough shapes from bounded transforms of the rows, which outliers cannot dominate."""
    lengths = np.linalg.norm(rows, axis=1)
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in rows.T])
    shapes = [
        np.tanh(rows),
        ranks - ranks.mean(axis=0),
        rows / np.maximum(lengths, 1e-12)[:, None],
        rows[lengths <= np.median(lengths) * (1 + 1e-9)],
    ]
    for directions in [np.eye(rows.shape[1]), *(np.linalg.eigh(s.T @ s)[1] for s in shapes)]:
        along = rows @ directions
        centre = np.median(along, axis=0)
        spread = np.maximum(np.median(np.abs(along - centre), axis=0), 1e-6)
        yield Ellipsoid(directions @ centre, directions / spread)


class _Half(NamedTuple):
    inside: Bools
    scatter: Scatter
    ellipsoid: Ellipsoid
    volume: float


def _concentrate(rows: RowMatrix, usable: Bools, ellipsoid: Ellipsoid, steps: int) -> _Half:
    """Refit on the nearest half until the determinant stops falling."""
    volume, size = np.inf, int(np.count_nonzero(usable))
    for _ in range(steps):
        squared = rows.squared_distances(ellipsoid, usable)
        inside = squared <= order_statistic(squared, size, (size + rows.width - 1) // 2) * (
            1 + 1e-7
        )
        del squared
        scatter = rows.scatter(inside)
        variances, directions = _principal(scatter)
        variances = np.maximum(variances, 1e-8)
        ellipsoid = Ellipsoid(scatter.mean, directions / np.sqrt(variances))
        volume, before = float(np.log(variances).sum()), volume
        if volume > before - 1e-6:
            break
    return _Half(inside, scatter, ellipsoid, volume)


def _principal(scatter: Scatter) -> tuple[Floats, Floats]:
    covariance = scatter.products * np.outer(scatter.scale, scatter.scale) / (scatter.size - 1)
    variances, directions = np.linalg.eigh(covariance)
    return variances, directions


def _widened(
    rows: RowMatrix,
    usable: Bools,
    inner: Scatter,
    scale_of: Callable[[Floats], float],
    factor: float,
) -> tuple[Ellipsoid, int]:
    """The ellipsoid of the inner rows, and how many rows lie flat with them."""
    variances, directions = _principal(inner)
    flat = np.flatnonzero(variances < _FLAT * max(variances[-1], 1.0))

    def off(some: Floats, along: int | Ints) -> Floats:
        apart: Floats = (some - inner.mean) @ directions[:, along]
        apart[np.abs(apart) < 1e-6] = 0
        return apart

    def departures(some: Floats) -> tuple[int, Floats]:
        signs = (apart := off(some, flat))[apart.any(axis=1)]
        signs /= np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), 1e-300)
        return len(some) - len(signs), signs.T @ signs

    exact_fit = 0
    if len(flat):
        counts, products = zip(*rows.each_block(departures, usable), strict=True)
        exact_fit = sum(counts)
        # Any basis of the flat directions would do; this one does not depend on rounding.
        directions[:, flat] = directions[:, flat] @ np.linalg.eigh(sum(products))[1]
        for along in flat.tolist():
            apart = rows.each_row(partial(off, along=along)) if exact_fit < usable.sum() else None
            scale = 0.0 if apart is None else scale_of(apart if usable.all() else apart[usable])
            variances[along] = max(scale, 1e-6) ** 2
    return Ellipsoid(inner.mean, directions / np.sqrt(variances * factor)), exact_fit
