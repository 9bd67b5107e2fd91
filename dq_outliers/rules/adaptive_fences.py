"""Fences where each tail of a distribution should end, whatever its shape. The method is our own.

Each side of the median is extrapolated by itself, by `numerics.tail_extrapolation`. This module
fetches the quantiles for that, and deals with a side that is too small to speak for itself.
"""

from typing import NamedTuple

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.numbers import Numbers
from dq_outliers.numerics.arrays import Floats, Ints, next_above
from dq_outliers.numerics.tail_extrapolation import TailBound, tail_quantile_ranks, upper_bound
from dq_outliers.rules.fence_finding import Fences

# The skew, which is the log of the ratio of the two sides' lengths.
_MAX_QUANTILE_RATIO = 4
"""A second tail quantile this many times the first is taken to lie among outliers.

Higher lets a cluster of outliers pass for a skew; lower understates a strong skew.
"""
_NORMAL_QUANTILE_RATIO = 1.7
"""The second tail quantile over the first in a normal distribution, which then stands in."""
_MAX_SKEW = 2.5
"""Limits the skew, either way. Higher widens the long side's fence; lower flags more of its tail."""
_SPARSE_SIDE_SHARE, _SPARSE_SKEW_DIVISOR = 1 / 8, 3
"""If a side has less than this share of the values, the skew is divided by the second figure.

Raising either flags more of the tail above a pile of zeros; lowering them hides outliers there.
"""

# A side that is too small to set its own fence.
_MAX_CLUSTER_SHARE = 1 / 4
"""A side with less than this share of the values may be all outliers. Higher flags real modes."""
_MIN_BORROWED_IQRS = 6
"""The least distance of a fence borrowed from the other side. Lower flags more real values."""
_LONE_VALUE_SCALES = 3
"""The fence, in robust deviations, if all values but one are tied. Higher misses that one more often."""

# These only choose the words for the shape. Lower mentions a trait more often.
_NOTABLE_TIED_SHARE = 0.1
"""The share of values tied with the median above which ties are mentioned."""
_NOTABLE_FENCE_RATIO = 2
"""The ratio of the fences' distances from the median above which a skew is."""
_HEAVY_TAIL_INDEX = 0.25
"""The tail index above which a tail is called heavy."""


class _Side(NamedTuple):
    """The values on one side of the median. The last axis of each array runs over the groups."""

    size: Ints
    ranks: Ints
    """The rank of each tail quantile, from 1 at the extreme. 0 if the side is too small for it."""
    quantiles: Floats
    """The distances from the median beyond which lie a half, a quarter... of the side, or NaN."""


def adaptive_fences(values: Numbers, alpha: float) -> Fences:
    """Fences that a sample without outliers crosses with a probability of about `alpha` at most."""
    median, count = values.median(), values.count
    low, high = _split_at_median(values, median)
    iqr = values.interquartile()
    skew = _skew(low, high, count)
    low_bound = upper_bound(low.quantiles, low.ranks, iqr, -skew, alpha / 2)
    high_bound = upper_bound(high.quantiles, high.ranks, iqr, skew, alpha / 2)
    below = _fence_distance(values, iqr, low, low_bound, other=high, other_bound=high_bound)
    above = _fence_distance(values, iqr, high, high_bound, other=low, other_bound=low_bound)
    fences = Fences(median - below, median + above, median, iqr)
    if len(count) == 1:
        tied_share = float((count - low.size - high.size)[0] / count[0])
        tail_index = max(low_bound.tail_index[0], high_bound.tail_index[0])
        shape = _describe_shape(tied_share, below[0], above[0], tail_index)
        fences.note, fences.details = f"The fences allow for {shape}.", {0: {"shape": shape}}
    return fences


def _split_at_median(values: Numbers, median: Floats) -> tuple[_Side, _Side]:
    """The low side and the high side. Values tied with the median belong to neither."""
    count, tolerance = values.count, values.rounding_tolerance(median)
    tie_bounds = np.array([median - tolerance, next_above(median + tolerance)])
    low_size, up_to_median = values.count_below(tie_bounds)
    high_size = count - up_to_median
    low_ranks, high_ranks = tail_quantile_ranks(low_size), tail_quantile_ranks(high_size)
    # Both sides in one request, which is one query on an engine.
    quantiles = values.order_statistics(np.vstack([low_ranks - 1, count - high_ranks]))
    low_distances, high_distances = np.split(np.abs(quantiles - median), [len(low_ranks)])
    return (
        _Side(low_size, low_ranks, np.where(low_ranks > 0, low_distances, np.nan)),
        _Side(high_size, high_ranks, np.where(high_ranks > 0, high_distances, np.nan)),
    )


def _skew(low: _Side, high: _Side, count: Ints) -> Floats:
    """The log of the high side's length over the low side's, within limits."""
    skew = np.log(np.fmax(_side_length(high), 0) / np.fmax(_side_length(low), 0))
    skew = np.where(np.isnan(skew), 0, skew).clip(-_MAX_SKEW, _MAX_SKEW)
    # A side that is all but empty, as below a pile of zeros, says less about the other.
    has_sparse_side = np.minimum(low.size, high.size) < _SPARSE_SIDE_SHARE * count
    return np.where(has_sparse_side, skew / _SPARSE_SKEW_DIVISOR, skew)


def _side_length(side: _Side) -> Floats:
    """The second tail quantile, which shows a skew better than the first unless outliers hold it."""
    first: Floats = side.quantiles[0]
    if len(side.quantiles) == 1:
        return first
    second = side.quantiles[1]
    return np.where(second < _MAX_QUANTILE_RATIO * first, second, _NORMAL_QUANTILE_RATIO * first)


def _fence_distance(
    values: Numbers,
    iqr: Floats,
    side: _Side,
    bound: TailBound,
    other: _Side,
    other_bound: TailBound,
) -> Floats:
    """A side's own bound or, if the side is empty or is a small far cluster, the other side's."""
    own = bound.distance
    is_lone_value = (side.size <= 1) & (other.size == 0)
    if is_lone_value.any():
        own = np.where(is_lone_value, _LONE_VALUE_SCALES * values.robust_scale(), own)
    borrowed = np.fmax(other_bound.distance, _MIN_BORROWED_IQRS * iqr)
    is_small = (side.size <= other.size) & (side.size < _MAX_CLUSTER_SHARE * values.count)
    is_far_cluster = is_small & (side.quantiles[0] > borrowed)
    return np.where(is_far_cluster | (side.size == 0), borrowed, own)


def _describe_shape(tied_share: float, below: float, above: float, tail_index: float) -> str:
    """As in "a skew to the right and a heavy tail". `below` and `above` are the fences' distances."""
    traits = []
    if tied_share > _NOTABLE_TIED_SHARE:
        traits.append(f"{wording.percent(tied_share)} tied values")
    if max(below, above) > _NOTABLE_FENCE_RATIO * min(below, above):
        traits.append(f"a skew to the {'right' if above > below else 'left'}")
    traits.append("a heavy tail" if tail_index > _HEAVY_TAIL_INDEX else "moderate tails")
    return wording.listed(traits)
