"""A deterministic minimum covariance determinant, after Hubert, Rousseeuw and Verdonck (2012).

The rows come standardised by a robust centre and scale, which makes the result free of units.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, new_row_cut

_SEARCHED_ROWS = 1500
_FLAT = 1e-13
_KEPT = 0.975


class RobustFit(NamedTuple):
    ellipsoid: Ellipsoid
    support: int
    """How many rows the reweighted estimate rests on."""
    exact_fit: int
    """How many rows lie exactly in a subspace, if most do; otherwise 0."""


def fit(rows: Floats, scale_of: Callable[[Floats], float]) -> RobustFit:
    """The reweighted estimate. A direction without variance takes its width from `scale_of`."""
    from scipy.special import chdtr, chdtri

    size, width = rows.shape
    half = (size + width + 1) // 2
    searched = rows
    if size > _SEARCHED_ROWS:  # chosen by length and not by position, so row order cannot matter
        by_length = np.argsort(np.einsum("ij,ij->i", rows, rows))
        searched = rows[by_length[np.linspace(0, size - 1, _SEARCHED_ROWS).astype(int)]]
    share = (len(searched) + width + 1) // 2
    tries = [_concentrate(searched, start, share, 30) for start in _starts(searched)]
    best, _, inside = min(tries, key=lambda attempt: round(attempt[1], 6))
    if size > _SEARCHED_ROWS:
        best, _, inside = _concentrate(rows, best, half, 4)

    raw, exact_fit = _widened(rows, inside, scale_of, 1.0)
    squared = raw.squared_distances(rows)
    squared *= chdtri(width, 0.5) / (np.median(squared) or 1.0)
    # The raw estimate is as noisy as a sample of far fewer rows (Hardin and Rocke 2005).
    inside |= squared <= new_row_cut(max(width + 3, size // 4), width, 1 - _KEPT)
    consistency = _KEPT / chdtr(width + 2, chdtri(width, 1 - _KEPT))
    ellipsoid, _ = _widened(rows, inside, scale_of, consistency)
    return RobustFit(ellipsoid, int(inside.sum()), exact_fit)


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


def _concentrate(
    rows: Floats, ellipsoid: Ellipsoid, half: int, steps: int
) -> tuple[Ellipsoid, float, Bools]:
    """Refit on the nearest half until the determinant stops falling."""
    volume = np.inf
    for _ in range(steps):
        squared = ellipsoid.squared_distances(rows)
        inside = squared <= np.partition(squared, half - 1)[half - 1] * (1 + 1e-7)
        centre, variances, directions = _principal(rows[inside])
        variances = np.maximum(variances, 1e-8)
        ellipsoid = Ellipsoid(centre, directions / np.sqrt(variances))
        volume, before = float(np.log(variances).sum()), volume
        if volume > before - 1e-6:
            break
    return ellipsoid, volume, inside


def _principal(rows: Floats) -> tuple[Floats, Floats, Floats]:
    centre = rows.mean(axis=0)
    centred = rows - centre
    variances, directions = np.linalg.eigh(centred.T @ centred / (len(rows) - 1))
    return centre, variances, directions


def _widened(
    rows: Floats, inside: Bools, scale_of: Callable[[Floats], float], factor: float
) -> tuple[Ellipsoid, int]:
    """The ellipsoid of the rows inside, and how many rows lie flat with them."""
    centre, variances, directions = _principal(rows[inside])
    flat = variances < _FLAT * max(variances[-1], 1.0)
    exact_fit = 0
    if flat.any():
        off = (rows - centre) @ directions[:, flat]
        off[np.abs(off) < 1e-6] = 0
        exact_fit = int((~off.any(axis=1)).sum())
        # Any basis of the flat directions would do; this one does not depend on rounding.
        signs = off / np.maximum(np.linalg.norm(off, axis=1, keepdims=True), 1e-300)
        turn = np.linalg.eigh(signs.T @ signs)[1]
        directions[:, flat], off = directions[:, flat] @ turn, off @ turn
        off[np.abs(off) < 1e-6] = 0
        variances[flat] = [max(scale_of(column), 1e-6) ** 2 for column in off.T]
    return Ellipsoid(centre, directions / np.sqrt(variances * factor)), exact_fit
