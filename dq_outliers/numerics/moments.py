"""The count, mean and sum of squares of a sample, in a form that can be merged."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats
from dq_outliers.numerics.chunks import CHUNK, chunks


class Moments(NamedTuple):
    """A summary of some values. `root` is the square root of their sum of squared deviations.

    The root is kept in place of the sum, which would overflow for values past 1e154.
    """

    size: int
    mean: float
    root: float

    @classmethod
    def of(cls, values: Floats) -> Moments:
        """In two passes, about the middle value and scaled, so that no sum cancels or overflows."""
        if not len(values):
            return cls(0, 0.0, 0.0)
        if len(values) > CHUNK:
            return cls.of_parts(cls.of(values[chunk]) for chunk in chunks(len(values)))
        middle = values[len(values) // 2]
        deviations = values / 2 - middle / 2  # halves, since the difference itself may overflow
        scale = max(deviations.max(), -deviations.min()) or 1.0
        deviations /= scale
        shift = deviations.mean()
        deviations -= shift
        root = np.sqrt(np.einsum("i,i", deviations, deviations))
        return cls(len(values), float(middle + 2 * shift * scale), float(2 * root * scale))

    @classmethod
    def of_parts(cls, parts: Iterable[Moments]) -> Moments:
        """The moments of several samples together."""
        return reduce(cls.merged, parts, cls(0, 0.0, 0.0))

    def merged(self, other: Moments) -> Moments:
        """The moments of two samples together: the squares within each, and those between them."""
        if not self.size or not other.size:
            return self if self.size else other
        size, apart = self.size + other.size, other.mean - self.mean
        between = apart * np.sqrt(self.size * other.size / size)
        root = np.hypot(np.hypot(self.root, other.root), between)
        return Moments(size, self.mean + apart * (other.size / size), float(root))
