"""A distribution in a few hundred numbers: order statistics, closest together in the tails."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dq_outliers.caching import cached_attribute
from dq_outliers.numerics.arrays import Floats, Ints

_EVEN_POINTS = 257
"""Points spread evenly over the ranks, which place any share to within 0.4%. More would make a
summary larger, and learned tolerances hardly tighter."""
_TAIL_RATIO = 1.2
"""From each end, every rank kept is this multiple of the one before, so far tails keep their shape."""
_MOST_POOLED = 200_000
"""Values to which several sketches are expanded together. More would only slow a fit."""


def even_ranks(count: int, most: int) -> Ints:
    """All the ranks of `count` values, or `most` evenly spaced ones with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sketch_ranks(count: int) -> Ints:
    """The ranks that a sketch of `count` values keeps."""
    if count <= _EVEN_POINTS:
        return np.arange(count)
    # Further in than this, the even points are the closer ones.
    deepest = count / (_EVEN_POINTS - 1) / (_TAIL_RATIO - 1)
    depths = (_TAIL_RATIO ** np.arange(math.ceil(math.log(deepest, _TAIL_RATIO)))).astype(int)
    return np.unique(np.concatenate([even_ranks(count, _EVEN_POINTS), depths, count - 1 - depths]))


@dataclass(frozen=True, eq=False)
class QuantileSketch:
    """The `values` at the `sketch_ranks` of a sample of `count`. A short sample is there whole."""

    count: int
    values: Floats

    @cached_attribute
    def _ranks(self) -> Ints:
        return sketch_ranks(self.count)

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        """For each level from 0 to 1, the value of the nearest rank that is kept."""
        halfway = (self._ranks[1:] + self._ranks[:-1]) / 2
        return self.values[np.searchsorted(halfway, np.multiply(levels, self.count - 1))]

    def count_below(self, bounds: Floats, side: Literal["left", "right"] = "left") -> Ints:
        """How many values are < each bound, or with "right" <=, interpolated between kept ranks."""
        after = np.searchsorted(self.values, bounds, side)
        ranks = np.concatenate([[-1], self._ranks, [self.count]])
        halves = np.concatenate([self.values[:1], self.values, self.values[-1:]]) / 2
        step = halves[after + 1] - halves[after]
        along = np.clip((bounds / 2 - halves[after]) / np.where(step > 0, step, np.inf), 0, 1)
        skipped = ranks[after + 1] - ranks[after] - 1
        return np.asarray(ranks[after] + 1 + np.round(along * skipped), int)


def pooled_values(sketches: Sequence[QuantileSketch]) -> Floats:
    """Sorted values with the distribution of several samples together. The extremes stay."""
    kept = min(1.0, _MOST_POOLED / sum(sketch.count for sketch in sketches))
    sizes = [min(sketch.count, math.ceil(kept * sketch.count) + 1) for sketch in sketches]
    parts = [
        sketch.quantiles(np.linspace(0, 1, size))
        for sketch, size in zip(sketches, sizes, strict=True)
    ]
    return np.sort(np.concatenate(parts))
