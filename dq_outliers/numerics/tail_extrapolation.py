"""How far one tail of a distribution may plausibly reach, whatever its shape.

The tail is climbed by rungs: the distances from the median beyond which lie a half, a quarter, an
eighth... of that side's values. Each rung predicts the next from the spacing so far. A rung far
past its prediction starts a separate cluster; otherwise the last one predicts the extreme.
Every array has one column a group.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

_FEWEST_BEYOND = 3
_LIGHTEST, _HEAVIEST = 0.12, 0.8
_LIKE_EXPONENTIAL = 0.27
"""The tail index allowed to a tail that looks exponential, as Student's t on 5 degrees does."""


class Reach(NamedTuple):
    distance: Floats
    tail_index: Floats


def rung_depths(count: Ints) -> Ints:
    """How many of a side's `count` values lie at or beyond each rung. 0 marks no rung."""
    rungs = max(1, int(np.log2(max(count.max(), 1) / _FEWEST_BEYOND)))
    depths = count / 2.0 ** np.arange(1, rungs + 1)[:, None]
    usable = depths >= _FEWEST_BEYOND
    usable[0] = count > 0
    return np.where(usable, depths.astype(int) + 1, 0)


def reach(rungs: Floats, depths: Ints, bulk: Floats, skew: Floats, chance: float) -> Reach:
    """The distance that a clean tail exceeds with about this `chance`.

    `bulk` is the width of the distribution's middle, which is the least step ever allowed.
    `skew` is the log of how much longer this side is than the other.
    """
    at = np.arange(1, len(depths) + 1)[:, None]
    two_below = np.vstack([np.zeros((2, len(bulk))), rungs])[:-2]
    spacing = (rungs - two_below) / (np.minimum(at, 2) * np.log(2))
    first_spacing = np.maximum(rungs[0], bulk / 2) / np.log(2)
    growth = np.log(spacing / first_spacing) / (np.log(2) * np.maximum(at - 1.5, 1))
    growth = np.where(np.isnan(growth), 0, growth).clip(-1, 1)
    beyond = np.maximum(depths, 1)
    noise = 1 / np.sqrt(beyond)
    # In a small sample the spacing says little, and a skew is the surer sign of a heavy tail.
    by_spacing = np.maximum(growth + 0.1 * noise, _LIKE_EXPONENTIAL + 0.35 * growth)
    heaviness = np.maximum(by_spacing, 0.4 * skew / np.sqrt(at)).clip(_LIGHTEST, _HEAVIEST)
    ends = np.ones(depths.shape, bool)
    ends[:-1] = depths[1:] == 0
    folds = np.where(ends, np.log(beyond / chance), 1.9 + 3 * noise)
    scale = np.maximum(spacing, 0.8 * bulk * noise) * (1 + 0.5 * noise)
    step = scale * np.expm1(heaviness * folds) / heaviness
    bound = rungs + np.maximum(step, np.maximum(3 * bulk, rungs))
    ends[:-1] |= rungs[1:] > bound[:-1]
    last = ends.argmax(axis=0), np.arange(len(bulk))
    return Reach(bound[last], growth[last])
