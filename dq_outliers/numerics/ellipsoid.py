"""The centre and scatter of some rows, and distances measured by them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import EPSILON, Floats

FLAT = 1e-12
"""A direction whose variance is below this share of the greatest has none."""


class Ellipsoid(NamedTuple):
    """The squared distance of a row is the squared length of (row - centre) @ axes."""

    centre: Floats
    axes: Floats

    def squared_distances(self, rows: Floats) -> Floats:
        along = self.axes.T @ (rows - self.centre).T
        squared: Floats = np.einsum("ij,ij->j", along, along)
        squared[np.isnan(squared)] = np.inf
        return squared

    def blame(self, rows: Floats) -> Floats:
        """For each row and column, the share of the distance that mending that one cell removes."""
        offsets = np.nan_to_num(rows - self.centre)
        offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True), 1e-300)
        along = offsets @ self.axes
        along /= np.maximum(np.abs(along).max(axis=1, keepdims=True, initial=0), 1e-300)
        pull = (along @ self.axes.T / np.hypot.reduce(self.axes, axis=1, initial=0)) ** 2
        shares: Floats = np.nan_to_num(pull / (along**2).sum(axis=1, keepdims=True))
        # A column without any variance is wholly to blame if a row differs there.
        return np.where(self.axes.any(axis=1), shares, 3.0 * (np.abs(offsets) > 1e-9))


class Scatter(NamedTuple):
    """Sums of products about the mean, with each column divided by `scale` against overflow."""

    size: int
    mean: Floats
    scale: Floats
    products: Floats

    @classmethod
    def of(cls, rows: Floats) -> Scatter:
        width = rows.shape[1]
        if not len(rows):
            return cls(0, np.zeros(width), np.full(width, 1e-300), np.zeros((width, width)))
        centred = np.subtract(rows, rows[len(rows) // 2], order="F", dtype=float)
        scale = np.maximum(np.maximum(centred.max(axis=0), -centred.min(axis=0)), 1e-300)
        centred /= scale
        shift = centred.mean(axis=0)
        centred -= shift
        return cls(len(rows), rows[len(rows) // 2] + shift * scale, scale, centred.T @ centred)

    def joined(self, other: Scatter) -> Scatter:
        if not self.size or not other.size:
            return self if self.size else other
        size, apart = self.size + other.size, other.mean - self.mean
        scale = np.maximum(np.maximum(self.scale, other.scale), np.abs(apart))
        products = np.outer(apart / scale, apart / scale) * (self.size * other.size / size)
        for part in (self, other):
            products += part.products * np.outer(part.scale / scale, part.scale / scale)
        return Scatter(size, self.mean + apart * (other.size / size), scale, products)

    def ellipsoid(self) -> Ellipsoid:
        """Distances by the sample covariance, in the directions that have any variance."""
        deviation = np.sqrt(np.diag(self.products) / max(self.size - 1, 1))
        varies = self.scale > 4 * EPSILON * np.abs(self.mean)
        weight = np.divide(
            1, deviation, out=np.zeros_like(deviation), where=varies & (deviation > 0)
        )
        correlation = self.products * np.outer(weight, weight) / max(self.size - 1, 1)
        variances, directions = np.linalg.eigh(correlation)
        rounding = (4 * EPSILON * np.abs(self.mean) / self.scale * weight)[weight > 0]
        real = variances > max(FLAT * variances[-1], (rounding**2).sum())
        axes = directions[:, real] / np.sqrt(variances[real])
        return Ellipsoid(self.mean, axes * (weight / self.scale)[:, None])


def prediction_cutoff(size: int, rank: int, tail: float) -> float:
    """The squared distance from `size` normal rows that one more exceeds with chance `tail`."""
    from scipy.special import betaincinv

    if rank == 0 or size <= rank:
        return np.inf
    share = float(betaincinv((size - rank) / 2, rank / 2, tail))
    return (size**2 - 1) / size * (1 - share) / share if share else np.inf
