"""Explains a column's departure from its learned quantiles by a shift or a factor.

Each supposed fault is undone, and the batch's distribution function is then compared with the
reference by a chi-square sum over the learned quantiles: the misfit. The method is our own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from dq_outliers.diagnosis.causes import FAMILIAR_FACTORS, Factor, Shift
from dq_outliers.engines.numbers import Numbers
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.quantile_sketch import even_ranks

_FEWEST_QUANTILES, _FEWEST_VALUES = 6, 20
"""With fewer distinct quantiles or values, almost any shift or factor would fit."""
_BATCH_POINTS = 5000
"""Order statistics that stand for the batch. They resolve shares well within `_LEAST_VARIANCE`."""
_MOST_LEFT, _MOST_A_QUANTILE = 0.15, 12
"""A cause may leave this share of the misfit, and this much for each quantile. Higher bounds name
more causes, and more wrong ones."""
_FACTOR_ADVANTAGE = 0.7
"""A factor has more freedom than a shift, so its misfit must be under this share of the shift's."""
_FAMILIAR_ALLOWANCE, _FAMILIAR_MARGIN = 1.3, 4
"""A familiar factor wins unless its misfit is this multiple of the best factor's, plus the margin."""
_LEAST_VARIANCE, _TAIL_VARIANCE = 2e-4, 0.01
"""Floors on 1/n and on p(1 - p). Without them, in a large batch or at the extremes, the rounding
of the learned quantiles would rule out the true cause."""
_MOST_TIE_SLACK = 0.03
"""A quantile on a tie may stand anywhere within it, up to this share. More would excuse anything."""

_SHIFTS_TRIED, _SHIFT_RANGE = 41, [0.2, 0.8]
"""Shifts are tried between these quantiles of the differences at each learned quantile."""
_LOG_FACTORS = np.geomspace(0.1, 14, 500)
"""Factors from 1.1 to a million are tried, 1% apart in their logarithm. More would only be slower."""
_FACTORS_AT_ONCE = 100
_PARTS = np.arange(1, 41) / 100
"""The shares of a column that may be scaled, besides all. The series below diverges at a half."""
_TERMS = np.arange(12)
# With a part w scaled by f, G(x) = (1 - w) F(x) + w F(x / f). These weights solve for F as a series.
_WEIGHTS = (-_PARTS[:, None] / (1 - _PARTS[:, None])) ** _TERMS
_WEIGHTS /= _WEIGHTS.sum(axis=1, keepdims=True)


class Reference(NamedTuple):
    """A column's learned quantiles, and the effective sample size on which they rest."""

    levels: Sequence[float]
    quantiles: Floats
    sample_size: float


def explain_change(numbers: Numbers, reference: Reference) -> Shift | Factor | None:
    """The shift or the factor after whose undoing the values fit the reference again, if any."""
    quantiles, places = np.unique(reference.quantiles, return_inverse=True)
    count = int(numbers.count[0])
    if len(quantiles) < _FEWEST_QUANTILES or count < _FEWEST_VALUES:
        return None
    levels = np.bincount(places, reference.levels) / np.bincount(places)
    values = numbers.approximate_order_statistics(even_ranks(count, _BATCH_POINTS))
    fit = _Fit(values, quantiles, levels, 1 / count + 1 / reference.sample_size)
    most = min(_MOST_LEFT * fit.misfit_as_found(), _MOST_A_QUANTILE * len(quantiles))
    offset, shift_misfit = fit.best_shift()
    scaling = fit.best_factor(most)
    if min(shift_misfit, scaling.misfit) > most:
        return None
    if shift_misfit < scaling.misfit:
        amount = numbers.units.restore_width(abs(offset))
        return Shift(numbers.name, amount, "high" if offset > 0 else "low")
    if scaling.misfit < _FACTOR_ADVANTAGE * shift_misfit:
        return Factor(numbers.name, scaling.factor, scaling.share)
    return None


class _Scaling(NamedTuple):
    factor: float
    share: float
    misfit: float


class _Fit:
    """Undoes a supposed fault in a batch's sorted values, and measures the misfit that is left."""

    def __init__(self, values: Floats, quantiles: Floats, levels: Floats, variance: float) -> None:
        self._values, self._quantiles, self._levels = values, quantiles, levels
        self._unit_variance = max(variance, _LEAST_VARIANCE)
        self._variance = self._variance_at(levels)
        tied = self._share(quantiles, "right") - self._share(quantiles, "left")
        self._slack = np.minimum(tied / 2, _MOST_TIE_SLACK)

    def misfit_as_found(self) -> float:
        return float(self._misfit(self._cdf(self._quantiles)))

    def best_shift(self) -> tuple[float, float]:
        differences = np.quantile(self._values, self._levels) - self._quantiles
        low, high = np.quantile(differences, _SHIFT_RANGE)
        offsets = np.linspace(low, high, _SHIFTS_TRIED)
        misfits = self._misfit(self._cdf(self._quantiles + offsets[:, None]))
        return float(offsets[misfits.argmin()]), float(misfits.min())

    def best_factor(self, most: float) -> _Scaling:
        """A familiar factor is preferred, unless another fits clearly better and within `most`."""
        familiar = self._best_of(np.concatenate([FAMILIAR_FACTORS, 1 / FAMILIAR_FACTORS]))
        factors = np.exp(np.concatenate([_LOG_FACTORS, -_LOG_FACTORS]))
        # A misfit is a sum over the quantiles, so two of them rule out most factors.
        count = len(self._quantiles)
        pair = slice(count // 4, None, count // 2)
        factors = factors[self._misfits(factors, pair).min(axis=1) <= most]
        if not len(factors):
            return familiar
        batches = np.array_split(factors, math.ceil(len(factors) / _FACTORS_AT_ONCE))
        best = min(map(self._best_of, batches), key=lambda scaling: scaling.misfit)
        is_as_good = familiar.misfit < _FAMILIAR_ALLOWANCE * best.misfit + _FAMILIAR_MARGIN
        return familiar if is_as_good else best

    def _best_of(self, factors: Floats) -> _Scaling:
        misfits = self._misfits(factors, slice(None))
        factor, part = np.unravel_index(misfits.argmin(), misfits.shape)
        share = np.append(_PARTS, 1)[part]
        return _Scaling(float(factors[factor]), float(share), float(misfits.min()))

    def _misfits(self, factors: Floats, which: slice) -> Floats:
        """For each factor, applied to each of `_PARTS` of the values and to them all."""
        quantiles = self._quantiles[which]
        of_part = _WEIGHTS @ self._cdf(quantiles / factors[:, None, None] ** _TERMS[:, None])
        of_all = self._cdf(quantiles * factors[:, None])[:, None]
        misfits = self._misfit(np.concatenate([of_part, of_all], axis=1), which)
        misfits[:, :-1] += self._misfit_beyond_reference(factors, which)
        return misfits

    def _misfit_beyond_reference(self, factors: Floats, which: slice) -> Floats:
        """Whether a scaled part stands where each factor would put it, outside the learned range.

        The learned quantiles alone cannot tell apart the factors that move it past them all.
        """
        scaled, parts = self._quantiles[which] * factors[:, None], _PARTS[:, None]
        found, total = self._cdf(scaled), np.zeros((len(factors), len(_PARTS)))
        sides = (scaled < self._quantiles[0], 0), (scaled > self._quantiles[-1], 1 - parts)
        for is_beyond, unscaled_below in sides:
            expected = unscaled_below + parts * self._levels[which]
            weights = 1 / self._variance_at(expected)
            # The sum of weights * (found - expected)², expanded so that no array has three axes.
            total += (is_beyond * found**2) @ weights.T
            total -= 2 * (is_beyond * found) @ (weights * expected).T
            total += is_beyond @ (weights * expected**2).T
        return total

    def _variance_at(self, levels: Floats) -> Floats:
        return (levels * (1 - levels) + _TAIL_VARIANCE) * self._unit_variance

    def _misfit(self, levels: Floats, which: slice = slice(None)) -> Floats:
        apart = np.maximum(np.abs(levels - self._levels[which]) - self._slack[which], 0)
        total: Floats = apart**2 @ (1 / self._variance[which])
        return total

    def _cdf(self, bounds: Floats) -> Floats:
        """The share of the values below each bound, with half of those on it."""
        return (self._share(bounds, "left") + self._share(bounds, "right")) / 2

    def _share(self, bounds: Floats, side: Literal["left", "right"]) -> Floats:
        ranks: Ints = np.searchsorted(self._values, bounds, side)
        return ranks / len(self._values)
