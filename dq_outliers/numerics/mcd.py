"""A deterministic minimum covariance determinant (MCD), after Hubert, Rousseeuw and Verdonck (2012).

The rows must come standardised by a robust centre and scale, which makes the result free of units
and gives the tolerances below their meaning. The subsampling, the treatment of exact fits and the
small-sample check in `confirmed` are our own additions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints, sorted_finite
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.constants import TINY
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.numerics.selection import order_statistic

_SUBSAMPLE_ROWS = 1500
"""Rows on which the starting estimates are compared. More choose better, and take longer."""
_BUCKET_BITS = 16
"""The size of the hash table that finds those rows. Fewer bits collide more; more leave the cache."""
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
"""2 ** 64 over the golden ratio, which spreads any pattern of bits over the buckets."""
_MAX_SUBSAMPLE_STEPS, _MAX_FULL_STEPS = 30, 4
"""Concentration steps from each start, and then on all rows. More converge further, and take longer."""
_LOG_DETERMINANT_DIGITS = 6
"""Log determinants that agree to these decimals are equal. With more, rounding picks the winner."""

_REWEIGHTING_LEVEL = 0.975
"""The share of normal rows that reweighting keeps. Higher is more efficient, and less robust."""
_RAW_EFFICIENCY = 0.25
"""The raw estimate is as noisy as a sample of far fewer rows (Hardin and Rocke 2005): this share.

Lower widens the reweighting cut-off and admits outliers; higher drops clean rows of small samples.
"""
_MIN_SPARE_ROWS = 3
"""That sample has at least this many rows more than columns, or the cut-off would be boundless."""

_ONE_OUTLIER_ALPHA_SHARE, _MORE_OUTLIERS_ALPHA_SHARE = 0.8, 0.2
"""How `confirmed` divides alpha. What one test gains in power, the others lose."""

# Tolerances. If lower, rounding error decides the result; if higher, real differences are lost.
_RANK_TOLERANCE = 1e-13
"""An eigenvalue below this share of the largest marks a direction without variance."""
_MIN_SCALE = 1e-6
"""The least scale of any direction, and the least distance from a subspace that counts."""
_MIN_STEP_VARIANCE = 1e-8
"""The least variance during concentration, which keeps a singular subset invertible."""
_MIN_NORM = 1e-12
"""Rows shorter than this are not scaled up to unit length."""
_NORM_TIE_TOLERANCE, _DISTANCE_TIE_TOLERANCE = 1e-9, 1e-7
"""Relative differences within which rows tie at the edge of a subset, and all enter it."""

ScaleEstimator = Callable[[Floats], float]


class RobustFit(NamedTuple):
    """The reweighted MCD estimate."""

    ellipsoid: Ellipsoid
    support: int
    """How many rows the reweighted estimate rests on."""
    exact_fit: int
    """How many rows lie exactly in a subspace, if most do; otherwise 0."""


class _Subset(NamedTuple):
    """About half of the rows, and the estimate that they give."""

    mask: Bools
    scatter: Scatter
    ellipsoid: Ellipsoid
    log_determinant: float


def fit(rows: RowMatrix, usable: Bools, scale_of: ScaleEstimator) -> RobustFit:
    """The reweighted MCD estimate of the `usable` rows.

    Where the chosen rows have no variance in some direction, `scale_of` is given all the rows'
    offsets in that direction, and returns the scale to use.
    """
    from scipy.special import chdtr, chdtri

    size, width = int(np.count_nonzero(usable)), rows.width
    subset = _raw_mcd(rows, usable, size)
    raw, exact_fit = _full_rank_ellipsoid(rows, usable, subset.scatter, scale_of, 1.0)

    squared = rows.squared_distances(raw, usable)
    middle_ranks = {(size - 1) // 2, size // 2}
    median = np.mean([order_statistic(squared, size, rank) for rank in middle_ranks])
    squared *= chdtri(width, 0.5) / (median or 1.0)  # to match the median of chi-square
    effective_size = max(width + _MIN_SPARE_ROWS, int(size * _RAW_EFFICIENCY))
    support = subset.mask
    support |= squared <= prediction_cutoff(effective_size, width, 1 - _REWEIGHTING_LEVEL)
    del squared

    consistency = _REWEIGHTING_LEVEL / chdtr(width + 2, chdtri(width, 1 - _REWEIGHTING_LEVEL))
    ellipsoid, _ = _full_rank_ellipsoid(rows, usable, rows.scatter(support), scale_of, consistency)
    return RobustFit(ellipsoid, int(support.sum()), exact_fit)


def _raw_mcd(rows: RowMatrix, usable: Bools, size: int) -> _Subset:
    """The half of the `size` usable rows with the smallest covariance determinant found."""
    if size > _SUBSAMPLE_ROWS:
        best, _ = _best_of_starts(rows, _subsample(rows, usable))
        return _concentrate(rows, usable, best.ellipsoid, _MAX_FULL_STEPS)
    best, members = _best_of_starts(rows, np.flatnonzero(usable))
    mask = np.zeros(rows.length, bool)
    mask[members] = True
    return best._replace(mask=mask)


def _best_of_starts(rows: RowMatrix, positions: Ints) -> tuple[_Subset, Ints]:
    """Concentrate from every start on some rows. Return the best subset, and its rows' positions."""
    # Sorted, so that not even rounding depends on the order of the rows.
    positions = positions[np.lexsort(rows[positions].T)]
    sample = rows[positions]
    matrix, all_rows = RowMatrix.of(sample), np.ones(len(sample), bool)
    subsets = [
        _concentrate(matrix, all_rows, start, _MAX_SUBSAMPLE_STEPS) for start in _starts(sample)
    ]
    best = min(subsets, key=lambda subset: round(subset.log_determinant, _LOG_DETERMINANT_DIGITS))
    return best, positions[best.mask]


def _subsample(rows: RowMatrix, usable: Bools) -> Ints:
    """The rows at evenly spaced quantiles of the norm, a choice that ignores the order of the rows."""
    norms = rows.squared_distances(Ellipsoid(np.zeros(rows.width), np.eye(rows.width)), usable)
    ordered = sorted_finite(norms.__getitem__, rows.length)
    quantiles = ordered[np.linspace(0, len(ordered) - 1, _SUBSAMPLE_ROWS).astype(int)]
    del ordered
    # Rows of equal norm may differ, so a norm that was chosen several times brings as many rows.
    wanted, quota = np.unique(quantiles, return_counts=True)
    chosen = []
    for chunk in chunks(rows.length):
        matches, which = _find_in(norms[chunk], wanted)
        order = np.argsort(which, kind="stable")
        matches, which = matches[order], which[order]
        occurrence = np.arange(len(which)) - np.searchsorted(which, which)
        within_quota = occurrence < quota[which]
        quota -= np.bincount(which[within_quota], minlength=len(quota))
        chosen.append(matches[within_quota] + chunk.start)
    return np.sort(np.concatenate(chosen))


def _find_in(values: Floats, wanted: Floats) -> tuple[Ints, Ints]:
    """The positions of the values that occur in the sorted array `wanted`, and where they occur."""
    # A binary search for every value would slow the whole fit by a quarter, so most are ruled out
    # by their bucket in a small hash table.
    is_occupied = np.zeros(1 << _BUCKET_BITS, bool)
    is_occupied[_buckets(wanted)] = True
    candidates = np.flatnonzero(is_occupied.take(_buckets(values)))
    which = np.searchsorted(wanted[:-1], values[candidates])
    is_match = wanted[which] == values[candidates]
    return candidates[is_match], which[is_match]


def _buckets(values: Floats) -> Ints:
    """A multiplicative hash of each float's bits."""
    hashes = values.view(np.uint64) * _HASH_FACTOR
    hashes >>= np.uint64(64 - _BUCKET_BITS)
    return hashes.view(np.int64)


def _starts(rows: Floats) -> Iterator[Ellipsoid]:
    """Initial estimates from bounded transforms of the rows, which outliers cannot dominate."""
    norms = np.linalg.norm(rows, axis=1)
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in rows.T])
    spatial_signs = rows / np.maximum(norms, _MIN_NORM)[:, None]
    central_half = rows[norms <= np.median(norms) * (1 + _NORM_TIE_TOLERANCE)]
    transforms = [np.tanh(rows), ranks - ranks.mean(axis=0), spatial_signs, central_half]
    bases = [np.eye(rows.shape[1]), *(np.linalg.eigh(t.T @ t)[1] for t in transforms)]
    for directions in bases:
        projected = rows @ directions
        centre = np.median(projected, axis=0)
        mad = np.maximum(np.median(np.abs(projected - centre), axis=0), _MIN_SCALE)
        yield Ellipsoid(directions @ centre, directions / mad)


def _concentrate(rows: RowMatrix, usable: Bools, ellipsoid: Ellipsoid, max_steps: int) -> _Subset:
    """Concentration steps: refit on the nearest half until the determinant stops falling."""
    size = int(np.count_nonzero(usable))
    last_rank = (size + rows.width - 1) // 2
    log_determinant = np.inf
    for _ in range(max_steps):
        squared = rows.squared_distances(ellipsoid, usable)
        mask = squared <= order_statistic(squared, size, last_rank) * (1 + _DISTANCE_TIE_TOLERANCE)
        del squared
        scatter = rows.scatter(mask)
        variances, directions = _principal_components(scatter)
        variances = np.maximum(variances, _MIN_STEP_VARIANCE)
        ellipsoid = Ellipsoid(scatter.mean, directions / np.sqrt(variances))
        previous, log_determinant = log_determinant, float(np.log(variances).sum())
        if log_determinant > previous - 10.0**-_LOG_DETERMINANT_DIGITS:
            break
    return _Subset(mask, scatter, ellipsoid, log_determinant)


def _principal_components(scatter: Scatter) -> tuple[Floats, Floats]:
    """The covariance's eigenvalues, ascending, and its eigenvectors as columns."""
    covariance = scatter.products * np.outer(scatter.scale, scatter.scale) / (scatter.size - 1)
    variances, directions = np.linalg.eigh(covariance)
    return variances, directions


def _full_rank_ellipsoid(
    rows: RowMatrix, usable: Bools, subset: Scatter, scale_of: ScaleEstimator, consistency: float
) -> tuple[Ellipsoid, int]:
    """The metric of a subset's covariance times `consistency`, and the size of any exact fit.

    If the subset lies in a subspace, each direction out of it takes its scale from `scale_of`.
    """
    variances, directions = _principal_components(subset)
    null_space = np.flatnonzero(variances < _RANK_TOLERANCE * max(variances[-1], 1.0))

    def offsets(block: Floats, axes: int | Ints) -> Floats:
        projected: Floats = (block - subset.mean) @ directions[:, axes]
        projected[np.abs(projected) < _MIN_SCALE] = 0
        return projected

    def summarise_offsets(block: Floats) -> tuple[int, Floats]:
        """How many rows lie in the subspace, and the scatter of the others' spatial signs."""
        projected = offsets(block, null_space)
        signs = projected[projected.any(axis=1)]
        signs /= np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), TINY)
        return len(block) - len(signs), signs.T @ signs

    exact_fit = 0
    if len(null_space):
        counts, products = zip(*rows.each_block(summarise_offsets, usable), strict=True)
        exact_fit = sum(counts)
        # Any basis of the null space would do; this one does not depend on rounding.
        directions[:, null_space] = directions[:, null_space] @ np.linalg.eigh(sum(products))[1]
        for axis in null_space.tolist():
            scale = 0.0
            if exact_fit < np.count_nonzero(usable):
                along_axis = rows.each_row(partial(offsets, axes=axis))
                scale = scale_of(along_axis if usable.all() else along_axis[usable])
            variances[axis] = max(scale, _MIN_SCALE) ** 2
    return Ellipsoid(subset.mean, directions / np.sqrt(variances * consistency)), exact_fit


def count_confirmed_outliers(others: Floats, suspects: Floats, alpha: float) -> int:
    """How many of the `suspects`, which come furthest first, are outliers by Wilks's test.

    In a small sample, the search for a tight half makes ordinary rows look distant. The test has a
    Bonferroni correction for every subset of k rows, so it holds however the suspects were chosen.
    """
    from scipy.special import gammaln

    rows = np.vstack([others, suspects[::-1]])
    size = len(rows)
    for k in range(len(suspects), 0, -1):
        rest = Scatter.of(rows[: size - k]).ellipsoid()
        rank = rest.axes.shape[1]
        # Suspects that leave the subspace of the other rows are infinitely far from them.
        if rank == 0 or rank < Scatter.of(rows).ellipsoid().axes.shape[1]:
            return k
        log_subsets = gammaln(size + 1) - gammaln(k + 1) - gammaln(size - k + 1)
        if np.log(_wilks_p_value(rows, rest, k)) + log_subsets < np.log(alpha * _alpha_share(k)):
            return k
    return 0


def _alpha_share(k: int) -> float:
    """The share of alpha that is spent on testing k suspects. The shares sum to 1."""
    if k == 1:
        return _ONE_OUTLIER_ALPHA_SHARE
    return _MORE_OUTLIERS_ALPHA_SHARE * 2 / (k * (k + 1))


def _wilks_p_value(rows: Floats, rest: Ellipsoid, k: int) -> float:
    """The p-value of Wilks's lambda for the last k rows, by Rao's approximation.

    Lambda is the determinant of the scatter matrix without them (`rest`) over that with them.
    """
    from scipy.special import betainc

    size, rank = len(rows), rest.axes.shape[1]
    whitened = (rows - rest.centre) @ rest.axes / np.sqrt(size - k - 1)
    singular_values = np.linalg.svd(whitened - whitened.mean(axis=0), compute_uv=False)
    log_lambda = -2 * np.log(singular_values).sum()
    root = np.sqrt((rank**2 * k**2 - 4) / (rank**2 + k**2 - 5)) if rank * k > 2 else 1.0
    degrees = (size - 1 - (rank + k + 1) / 2) * root - rank * k / 2 + 1
    return float(betainc(degrees / 2, rank * k / 2, min(1.0, np.exp(log_lambda / root))))
