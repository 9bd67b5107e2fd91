"""Mean and covariance of the rows of a matrix, and Mahalanobis distances under them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats
from dq_outliers.numerics.constants import ROUNDING_TOLERANCE, TINY

_RANK_TOLERANCE = 1e-12
"""An eigenvalue below this share of the largest counts as zero.

Higher discards real but narrow directions; lower measures distances along rounding error.
"""
_CONSTANT_COLUMN_TOLERANCE = 1e-9
"""The offset in a constant column, relative to the row's largest, that counts as a difference.

Lower blames rounding error; higher overlooks a small real difference.
"""
_CONSTANT_COLUMN_CONTRIBUTION = 3.0
"""The contribution of such a difference. It is well above 1, so that it outranks any other."""


class Ellipsoid(NamedTuple):
    """A Mahalanobis metric: a row's distance is the length of `(row - centre) @ axes`.

    `axes` is a whitening matrix, with one column for each direction that has any variance.
    """

    centre: Floats
    axes: Floats

    def squared_distances(self, rows: Floats) -> Floats:
        """The squared Mahalanobis distance of each row. It is infinite where it is undefined."""
        whitened = self.axes.T @ (rows - self.centre).T
        squared: Floats = np.einsum("ij,ij->j", whitened, whitened)
        squared[np.isnan(squared)] = np.inf
        return squared

    def contributions(self, rows: Floats) -> Floats:
        """Each cell's contribution to its row's squared distance.

        That is the share of it that would go if this one cell took its best-fitting value.
        """
        # Each row is rescaled twice, so that no square overflows. The shares are unaffected.
        offsets = np.nan_to_num(rows - self.centre)
        offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True), TINY)
        whitened = offsets @ self.axes
        whitened /= np.maximum(np.abs(whitened).max(axis=1, keepdims=True, initial=0), TINY)
        reduction = (whitened @ self.axes.T / np.hypot.reduce(self.axes, axis=1, initial=0)) ** 2
        contributions: Floats = np.nan_to_num(reduction / (whitened**2).sum(axis=1, keepdims=True))
        differs = np.abs(offsets) > _CONSTANT_COLUMN_TOLERANCE
        if_constant = np.where(differs, _CONSTANT_COLUMN_CONTRIBUTION, 0.0)
        return np.where(self.axes.any(axis=1), contributions, if_constant)


class Scatter(NamedTuple):
    """The count, mean and scatter matrix of some rows, in a form that can be merged."""

    size: int
    mean: Floats
    scale: Floats
    """What each column was divided by, so that `products` cannot overflow."""
    products: Floats
    """The sums of products of the scaled deviations from the mean."""

    @classmethod
    def of(cls, rows: Floats) -> Scatter:
        """Summarise the rows of a matrix."""
        width = rows.shape[1]
        if not len(rows):
            return cls(0, np.zeros(width), np.full(width, TINY), np.zeros((width, width)))
        origin = rows[len(rows) // 2]  # subtracted first, so that a large offset costs no precision
        centred = np.subtract(rows, origin, order="F", dtype=float)
        scale = np.maximum(np.maximum(centred.max(axis=0), -centred.min(axis=0)), TINY)
        centred /= scale
        shift = centred.mean(axis=0)
        centred -= shift
        return cls(len(rows), origin + shift * scale, scale, centred.T @ centred)

    def merged(self, other: Scatter) -> Scatter:
        """The summary of both sets of rows together."""
        if not self.size:
            return other
        if not other.size:
            return self
        size = self.size + other.size
        delta = other.mean - self.mean
        scale = np.maximum(np.maximum(self.scale, other.scale), np.abs(delta))
        products = np.outer(delta / scale, delta / scale) * (self.size * other.size / size)
        for part in (self, other):
            products += part.products * np.outer(part.scale / scale, part.scale / scale)
        return Scatter(size, self.mean + delta * (other.size / size), scale, products)

    def ellipsoid(self) -> Ellipsoid:
        """The metric of the sample covariance. Directions without variance are left out."""
        degrees = max(self.size - 1, 1)
        deviation = np.sqrt(np.diag(self.products) / degrees)
        rounding_error = ROUNDING_TOLERANCE * np.abs(self.mean)
        varies = (self.scale > rounding_error) & (deviation > 0)
        inverse_deviation = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        correlation = self.products * np.outer(inverse_deviation, inverse_deviation) / degrees
        variances, directions = np.linalg.eigh(correlation)
        standardised_error = (rounding_error / self.scale * inverse_deviation)[varies]
        is_real = variances > max(_RANK_TOLERANCE * variances[-1], (standardised_error**2).sum())
        axes = directions[:, is_real] / np.sqrt(variances[is_real])
        return Ellipsoid(self.mean, axes * (inverse_deviation / self.scale)[:, None])


def prediction_cutoff(size: int, rank: int, tail_probability: float) -> float:
    """The squared distance that a new normal row exceeds with `tail_probability`.

    The mean and covariance are estimated from `size` other rows in `rank` dimensions, so the
    distance follows a scaled F distribution. Its quantile is computed here through the beta.
    """
    from scipy.special import betaincinv

    if rank == 0 or size <= rank:
        return np.inf
    quantile = float(betaincinv((size - rank) / 2, rank / 2, tail_probability))
    return (size**2 - 1) / size * (1 - quantile) / quantile if quantile else np.inf
