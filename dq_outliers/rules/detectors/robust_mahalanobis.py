from functools import partial
from statistics import NormalDist

import numpy as np

from dq_outliers.engines.opening import numbers_of
from dq_outliers.numerics import mcd
from dq_outliers.numerics.arrays import Bools, Floats, Reader, top_positions
from dq_outliers.numerics.beta_binomial import beta_binomial_upper_bound
from dq_outliers.numerics.ellipsoid import Ellipsoid, prediction_cutoff
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules.adaptive_fences import adaptive_fences
from dq_outliers.rules.multivariate import EllipsoidDetector, EllipsoidFit

_SHOULDER = 0.025
_FAR = 1e100
"""Squares of values further out would overflow."""
_SMALL_ROWS_PER_COLUMN = 40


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
        return 2 * width + 2

    def fit_ellipsoid(self, rows: RowMatrix, usable: Bools, population: int) -> EllipsoidFit:
        size = int(np.count_nonzero(usable))
        centre, scale, reach = np.array([_location(read, usable) for read in rows.columns]).T
        varies = np.flatnonzero(scale > 0)
        if not len(varies):
            flat = Ellipsoid(centre, np.zeros((len(centre), 0)))
            nothing = np.where(usable, 0.0, np.nan)
            return EllipsoidFit(flat, np.inf, nothing, nothing > 0, ["All rows are the same."])
        standardise = partial(_standardise, centre[varies], scale[varies], reach.max() > _FAR)
        standard = RowMatrix(
            [rows.columns[at] for at in varies.tolist()], rows.length, standardise, rows.mapper
        )
        fit = mcd.fit(standard, usable, lambda values: float(numbers_of(values).robust_scale()[0]))
        squared = standard.squared_distances(fit.ellipsoid, usable)
        cut, notes = self._cut(squared, size, fit.support, len(varies), population)
        if size < _SMALL_ROWS_PER_COLUMN * (len(varies) + 2):
            some, distances = standard[np.flatnonzero(usable)], squared[usable]
            suspects = top_positions(
                distances, min(int((distances > cut).sum()), (size - len(varies) - 1) // 2)
            )
            count = mcd.count_confirmed_outliers(
                np.delete(some, suspects, axis=0), some[suspects], self.alpha
            )
            cut = max(cut, float(np.sort(distances)[-count - 1]) * (1 + 1e-9))
        if fit.exact_fit:
            notes.append(
                f"There is an exact fit: {fit.exact_fit:,} of {size:,} rows lie in one subspace."
            )
        axes = np.zeros((len(centre), len(varies)))
        axes[varies] = fit.ellipsoid.axes / scale[varies, None]
        centre[varies] += fit.ellipsoid.centre * scale[varies]
        evidence = {"support": fit.support, "exact_fit": fit.exact_fit}
        return EllipsoidFit(Ellipsoid(centre, axes), cut, squared, squared > cut, notes, evidence)

    def _cut(
        self, squared: Floats, size: int, support: int, width: int, population: int
    ) -> tuple[float, list[str]]:
        cut = prediction_cutoff(support, width, self.alpha / population)
        # Outliers lie past the cut. Too many rows just short of it mean a heavy tail.
        within = int(np.count_nonzero(squared <= cut))
        shoulder = within - np.count_nonzero(
            squared <= prediction_cutoff(support, width, _SHOULDER)
        )
        if shoulder <= beta_binomial_upper_bound(within, _SHOULDER, 4.0 * within, 0.01):
            return cut, []
        chance = self.alpha * size / population
        distances = numbers_of(np.sqrt(squared))
        median, upper, rare = np.log(distances.quantiles([0.5, 0.8, 0.995])[:, 0])
        deviations = -NormalDist().inv_cdf(self.alpha / population) / NormalDist().inv_cdf(0.8)
        lognormal = (
            np.exp(max(median + deviations * (upper - median), rare))
            if np.isfinite(median)
            else np.inf
        )
        fence = min(adaptive_fences(distances, chance).upper[0], lognormal)
        return max(cut, float(fence**2)), [
            "The distances have a heavy tail, so the cut-off follows it."
        ]


def _location(read: Reader, usable: Bools) -> tuple[float, float, float]:
    """The robust centre and scale, and how many of those the values span."""
    values = read(slice(None))
    numbers = numbers_of(values if usable.all() else values[usable])
    (scale,), (_, _, (low,), (high,)) = numbers.robust_scale(), numbers.extent()
    return numbers.median()[0], scale, (high - low) / scale if scale else 0.0


def _standardise(centre: Floats, scale: Floats, clipped: bool, rows: Floats) -> None:
    rows -= centre
    rows /= scale
    if clipped:
        rows.clip(-_FAR, _FAR, out=rows)
