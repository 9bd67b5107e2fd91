"""Which numbers a statistic is about: a column's finite values, or something made from them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers.caching import cached_attribute


class FrozenArray:
    """An array that compares by value, so that it can be a field of a statistic or a predicate."""

    def __init__(self, array: Any) -> None:
        self.array: NDArray[Any] = np.asarray(array)

    @cached_attribute
    def _key(self) -> Hashable:
        return self.array.shape, self.array.dtype.kind, self.array.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenArray) and self._key == other._key

    def __repr__(self) -> str:
        return f"FrozenArray({self.array!r})"


@dataclass(frozen=True)
class Distances:
    """The absolute distances of some values from their group's `centre`."""

    of: Values
    centre: FrozenArray


@dataclass(frozen=True)
class StrictlyBetween:
    """Those of some values that lie strictly between their group's `low` and `high`."""

    of: Values
    low: FrozenArray
    high: FrozenArray


Values = str | Distances | StrictlyBetween
"""A column's name stands for its finite values, as floats in the column's `Units`."""


def column_name(values: Values) -> str:
    """The column from which some values come."""
    return values if isinstance(values, str) else column_name(values.of)
