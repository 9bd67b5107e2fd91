"""An upper bound for the values in one tail of a distribution of unknown shape.

This is our own heuristic, built on the quantile function of the generalised Pareto distribution.

It works on one side of the median. The tail quantiles of that side are the distances from the
median beyond which lie a half, a quarter, an eighth... of its values. At each of them, the
spacing so far gives a scale and a tail index, and from those a bound on the next quantile. A
quantile past its bound starts a separate cluster, and that bound is the result. If there is none,
the result is the bound that the last quantile gives for the sample's extreme.

Arrays have one row for each tail quantile and one column for each group. The "relative error" of a
quantile is 1 / sqrt(number of values beyond it).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

_MIN_EXCEEDANCES = 3
"""Values needed beyond a tail quantile. Fewer follow the tail further, and let outliers set it."""
_MIN_FIRST_QUANTILE = 0.5
"""In IQRs. Lower lets a crowded centre make the tail look heavy; higher hides a heavy tail."""
_MAX_ESTIMATED_INDEX = 1
"""Limits the estimated tail index, either way. Higher lets one odd spacing count for more."""

# Raising any constant below widens the bound: fewer false alarms, and more outliers missed.
_MIN_TAIL_INDEX, _MAX_TAIL_INDEX = 0.12, 0.8
"""The range of tail indices used to extrapolate."""
_INDEX_ERROR_MARGIN = 0.1
"""Added to the estimated tail index for each unit of relative error."""
_PRIOR_TAIL_INDEX = 0.27
"""The tail index allowed to a tail that looks exponential, as Student's t on 5 degrees does."""
_ESTIMATE_WEIGHT = 0.35
"""How far the estimate moves that allowance. For a light tail, more weight narrows the bound."""
_INDEX_PER_SKEW = 0.4
"""The tail index that a unit of skew implies at the first quantile. It fades at later ones."""
_LOG_RATIO_TO_NEXT, _LOG_RATIO_ERROR_MARGIN = 1.9, 3
"""The log of the fall in tail probability allowed from one quantile to the next, where log 2 is
expected, and what each unit of relative error adds to it."""
_MIN_SCALE = 0.8
"""The least scale, in IQRs for each unit of relative error, for when quantiles are tied."""
_SCALE_ERROR_MARGIN = 0.5
"""The relative increase of the scale for each unit of relative error."""
_MIN_MARGIN = 3
"""The least distance from a quantile to its bound, in IQRs."""

_LOG_2 = np.log(2)


class TailBound(NamedTuple):
    """For each group, the bound as a distance from the median, and the tail index estimated there."""

    distance: Floats
    tail_index: Floats


def tail_quantile_ranks(count: Ints) -> Ints:
    """The rank of each tail quantile, from 1 at the extreme, for sides that hold `count` values.

    A rank of 0 means that the group has too few values for that quantile.
    """
    quantile_count = max(1, int(np.log2(max(count.max(), 1) / _MIN_EXCEEDANCES)))
    exceedances = count / 2.0 ** np.arange(1, quantile_count + 1)[:, None]
    usable = exceedances >= _MIN_EXCEEDANCES
    usable[0] = count > 0
    return np.where(usable, exceedances.astype(int) + 1, 0)


def upper_bound(
    quantiles: Floats, ranks: Ints, iqr: Floats, skew: Floats, alpha: float
) -> TailBound:
    """The distance from the median that an outlier-free tail exceeds with probability about `alpha`.

    `quantiles` are the distances from the median at the `ranks` that `tail_quantile_ranks` gave. `iqr` is
    the interquartile range of the whole sample, and `skew` the log of the ratio of this side's
    length to the other's.
    """
    halvings = np.arange(1, len(ranks) + 1)[:, None]
    exceedances = np.maximum(ranks, 1)
    relative_error = 1 / np.sqrt(exceedances)
    is_last = np.ones(ranks.shape, bool)
    is_last[:-1] = ranks[1:] == 0

    local_scale = _local_scale(quantiles, halvings)
    estimated_index = _estimated_tail_index(local_scale, quantiles[0], iqr, halvings)
    index = _cautious_tail_index(estimated_index, relative_error, skew, halvings)
    scale = np.maximum(local_scale, _MIN_SCALE * iqr * relative_error)
    scale *= 1 + _SCALE_ERROR_MARGIN * relative_error

    log_probability_ratio = np.where(
        is_last,
        np.log(exceedances / alpha),
        _LOG_RATIO_TO_NEXT + _LOG_RATIO_ERROR_MARGIN * relative_error,
    )
    excess = scale * np.expm1(index * log_probability_ratio) / index  # generalised Pareto quantile
    bounds = quantiles + np.maximum(excess, np.maximum(_MIN_MARGIN * iqr, quantiles))

    ends_tail = is_last.copy()
    ends_tail[:-1] |= quantiles[1:] > bounds[:-1]
    first_end = ends_tail.argmax(axis=0), np.arange(len(iqr))
    return TailBound(bounds[first_end], estimated_index[first_end])


def _local_scale(quantiles: Floats, halvings: Ints) -> Floats:
    """The scale of an exponential tail that would give the spacing over the last two halvings."""
    two_earlier = np.vstack([np.zeros((2, quantiles.shape[1])), quantiles])[:-2]
    return np.asarray((quantiles - two_earlier) / (np.minimum(halvings, 2) * _LOG_2))


def _estimated_tail_index(
    local_scale: Floats, first_quantile: Floats, iqr: Floats, halvings: Ints
) -> Floats:
    """The growth of the scale since the first quantile. It is 2 ** index for each halving."""
    first_scale = np.maximum(first_quantile, _MIN_FIRST_QUANTILE * iqr) / _LOG_2
    # The first scale is centred on halving 0.5, and a later one on the halving before its own.
    halvings_between = np.maximum(halvings - 1.5, 1)
    index = np.log(local_scale / first_scale) / (_LOG_2 * halvings_between)
    return np.where(np.isnan(index), 0, index).clip(-_MAX_ESTIMATED_INDEX, _MAX_ESTIMATED_INDEX)


def _cautious_tail_index(
    estimate: Floats, relative_error: Floats, skew: Floats, halvings: Ints
) -> Floats:
    """The largest tail index that the spacing, the prior or the skew suggests."""
    by_spacing = estimate + _INDEX_ERROR_MARGIN * relative_error
    by_prior = _PRIOR_TAIL_INDEX + _ESTIMATE_WEIGHT * estimate
    # In a small sample the spacing says little, and a skew is the surer sign of a heavy tail.
    by_skew = _INDEX_PER_SKEW * skew / np.sqrt(halvings)
    largest: Floats = np.maximum(np.maximum(by_spacing, by_prior), by_skew)
    return largest.clip(_MIN_TAIL_INDEX, _MAX_TAIL_INDEX)
