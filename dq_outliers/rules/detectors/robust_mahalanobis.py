"""Multivariate outliers by robust distance, from the minimum covariance determinant (MCD).

The estimator is Rousseeuw's (1984), and the cut-off is our own. docs/methods.md has both.
"""

from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.opening import numbers_of
from dq_outliers.numerics import mcd
from dq_outliers.numerics.arrays import Bools, Floats, Reader, top_positions
from dq_outliers.numerics.beta_binomial import beta_binomial_upper_bound
from dq_outliers.numerics.ellipsoid import Ellipsoid, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules.adaptive_fences import adaptive_fences
from dq_outliers.rules.multivariate import EllipsoidDetector, EllipsoidFit

_MAX_STANDARDISED = 1e100
"""Standardised values are clipped to this. Much higher, and their squares would overflow."""
_SMALL_SAMPLE_ROWS_PER_COLUMN = 40
"""With fewer rows than this times (columns + 2), outliers must also pass Wilks's test as a set.

Lower gives more false alarms in small tables; higher misses more outliers in them.
"""
_ROUNDING_MARGIN = 1e-9
"""A cut-off at a row's own distance is raised by this share, lest rounding put the row outside."""

_TAIL_PROBABILITY = 0.025
"""The tail is the distances that normal rows exceed this often.

Lower leaves fewer rows to show a heavy tail; higher looks at the body of the distribution instead.
"""
_HEAVY_TAIL_ALPHA = 0.01
"""The level of the test for a heavy tail. Higher moves the cut-off out on more normal tables."""
_EFFECTIVE_SIZE_PER_ROW = 4.0
"""That test's effective sample size for each row, which allows for error in the fit.

Higher takes such error for a heavy tail; lower overlooks mildly heavy tails.
"""
_LOGNORMAL_FIT_LEVEL = 0.8
"""A lognormal tail is fitted to the median and this quantile.

Higher lets outliers stretch it; lower says less about the tail.
"""
_MIN_LOGNORMAL_END_LEVEL = 0.995
"""It never ends before this quantile. Lower flags more of a very heavy tail; higher hides outliers."""


class _ColumnScale(NamedTuple):
    """How to standardise one column."""

    median: float
    robust_scale: float
    standardised_range: float


class RobustMahalanobis(EllipsoidDetector):
    """Flags rows far from the bulk, measured by the minimum covariance determinant.

    A cluster of outliers cannot hide from it, and it says which columns make a row odd. The fit is
    deterministic and free of units. For normal data the cut-off holds `alpha`, in small samples
    too. Where the distances show a heavier tail, the cut-off is the nearer of two: where
    `Outliers` would put it, and where a lognormal tail would end (within the last 0.5%).
    If most rows obey an exact relation, it says so, and measures departures from it as `Hampel`
    measures departures from a tie. Rows with a missing value are not judged.

    >>> rows = [(i % 7, i % 7 + i % 3) for i in range(40)] + [(0, 30)] * 5
    >>> RobustMahalanobis().detect(rows).mask.nonzero()[0].tolist()
    [40, 41, 42, 43, 44]
    """

    def fewest_rows(self, width: int) -> int:
        """Enough for half of the rows to have a covariance of full rank."""
        return 2 * width + 2

    def shape(self, rows: RowMatrix, usable: Bools, population: int) -> EllipsoidFit:
        """Fit the MCD to the standardised columns that vary, and return it in the columns' units."""
        size = int(np.count_nonzero(usable))
        centre, scale, ranges = np.array([_column_scale(read, usable) for read in rows.columns]).T
        varying = np.flatnonzero(scale > 0)
        width = len(varying)
        if not width:
            return _fit_of_equal_rows(centre, usable)
        must_clip = ranges.max() > _MAX_STANDARDISED
        standardise = partial(_standardise, centre[varying], scale[varying], must_clip)
        standardised = RowMatrix(
            [rows.columns[at] for at in varying.tolist()], rows.length, standardise, rows.mapper
        )
        fit = mcd.fit(standardised, usable, _robust_scale)
        squared = standardised.squared_distances(fit.ellipsoid, usable)

        notes = []
        cutoff = prediction_cutoff(fit.support, width, self.alpha / population)
        if _has_heavy_tail(squared, cutoff, fit.support, width):
            cutoff = max(cutoff, self._heavy_tail_cutoff(squared, size, population))
            notes.append("The distances have a heavy tail, so the cut-off follows it.")
        if size < _SMALL_SAMPLE_ROWS_PER_COLUMN * (width + 2):
            complete_rows = standardised[np.flatnonzero(usable)]
            cutoff = self._small_sample_cutoff(complete_rows, squared[usable], cutoff)
        if fit.exact_fit:
            notes.append(
                f"There is an exact fit: {fit.exact_fit:,} of {size:,} rows lie in one subspace."
            )

        axes = np.zeros((len(centre), width))
        axes[varying] = fit.ellipsoid.axes / scale[varying, None]
        centre[varying] += fit.ellipsoid.centre * scale[varying]
        evidence = {"support": fit.support, "exact_fit": fit.exact_fit}
        is_outlier = squared > cutoff
        return EllipsoidFit(Ellipsoid(centre, axes), cutoff, squared, is_outlier, notes, evidence)

    def _heavy_tail_cutoff(self, squared: Floats, size: int, population: int) -> float:
        """The nearer of the distances' adaptive fence and the end of a lognormal tail, squared."""
        distances = numbers_of(np.sqrt(squared))
        lognormal_end = _lognormal_end(distances, self.alpha / population)
        fence = adaptive_fences(distances, self.alpha * size / population).upper[0]
        return float(min(fence, lognormal_end) ** 2)

    def _small_sample_cutoff(self, rows: Floats, squared: Floats, cutoff: float) -> float:
        """The cut-off, raised until only the rows that Wilks's test confirms lie past it."""
        size, width = rows.shape
        breakdown_count = (size - width - 1) // 2
        suspects = top_positions(squared, min(int((squared > cutoff).sum()), breakdown_count))
        confirmed = mcd.count_confirmed_outliers(
            np.delete(rows, suspects, axis=0), rows[suspects], self.alpha
        )
        furthest_inlier = float(np.sort(squared)[-confirmed - 1])
        return max(cutoff, furthest_inlier * (1 + _ROUNDING_MARGIN))


def _has_heavy_tail(squared: Floats, cutoff: float, support: int, width: int) -> bool:
    """Whether too many rows lie just short of the cut-off. Those past it may be outliers."""
    within = int(np.count_nonzero(squared <= cutoff))
    tail_start = prediction_cutoff(support, width, _TAIL_PROBABILITY)
    in_tail = within - int(np.count_nonzero(squared <= tail_start))
    return in_tail > beta_binomial_upper_bound(
        within, _TAIL_PROBABILITY, _EFFECTIVE_SIZE_PER_ROW * within, _HEAVY_TAIL_ALPHA
    )


def _lognormal_end(distances: Numbers, tail_probability: float) -> float:
    """The distance that a lognormal fitted to the distances exceeds with this probability."""
    levels = [0.5, _LOGNORMAL_FIT_LEVEL, _MIN_LOGNORMAL_END_LEVEL]
    log_median, log_upper, log_min_end = np.log(distances.quantiles(levels)[:, 0])
    z_ratio = -NormalDist().inv_cdf(tail_probability) / NormalDist().inv_cdf(_LOGNORMAL_FIT_LEVEL)
    if not np.isfinite(log_median):
        return np.inf
    end: float = np.exp(max(log_median + z_ratio * (log_upper - log_median), log_min_end))
    return end


def _fit_of_equal_rows(centre: Floats, usable: Bools) -> EllipsoidFit:
    point = Ellipsoid(centre, np.zeros((len(centre), 0)))
    squared = np.where(usable, 0.0, np.nan)
    is_outlier = np.zeros(len(usable), bool)
    return EllipsoidFit(point, np.inf, squared, is_outlier, ["All rows are the same."])


def _column_scale(read: Reader, usable: Bools) -> _ColumnScale:
    values = read(slice(None))
    numbers = numbers_of(values if usable.all() else values[usable])
    scale, extent = numbers.robust_scale()[0], numbers.extent()
    standardised_range = (extent.high[0] - extent.low[0]) / scale if scale else 0.0
    return _ColumnScale(numbers.median()[0], scale, standardised_range)


def _robust_scale(values: Floats) -> float:
    return float(numbers_of(values).robust_scale()[0])


def _standardise(centre: Floats, scale: Floats, must_clip: bool, rows: Floats) -> None:
    """Works in place, since `rows` is a copy made for the purpose."""
    rows -= centre
    rows /= scale
    if must_clip:
        rows.clip(-_MAX_STANDARDISED, _MAX_STANDARDISED, out=rows)
