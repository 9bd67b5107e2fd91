"""Conditions on a row, as values. Each backend has a translation for each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.types import FLOAT32, PLURALS, ColumnType, timestamp_in
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Floats, Ints

_NARROWEST = 1e-300
"""Dividing by a smaller width would overflow, which some engines treat as an error."""
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Predicate:
    """True of some rows. An array among its fields has an entry for each group of its table."""


@dataclass(frozen=True)
class IsIn(Predicate):
    """The cell is one of `values`, among which None stands for a missing cell."""

    column: str
    values: tuple[Any, ...]

    def in_type(self, column_type: ColumnType) -> list[Any]:
        """The values other than None, converted to the column's type."""
        given = (value for value in self.values if value is not None)
        return [_converted(value, self.column, column_type) for value in given]


@dataclass(frozen=True)
class InRange(Predicate):
    """The cell is not missing, and lies from `low` to `high`. None is no bound."""

    column: str
    low: Any = None
    high: Any = None

    def in_type(self, column_type: ColumnType) -> list[tuple[Callable[[Any, Any], Any], Any]]:
        """Each bound in the column's type, after the comparison that a cell must pass."""
        bounds = (operator.ge, self.low), (operator.le, self.high)
        return [
            (compare, _converted(bound, self.column, column_type))
            for compare, bound in bounds
            if bound is not None
        ]


Condition = IsIn | InRange
"""The predicates by which `where` selects rows."""


@dataclass(frozen=True)
class OutsideFences(Predicate):
    """The value is infinite, or past its group's fence. A NaN fence holds nothing back.

    A row's score is its distance from the fence, in widths between the fences.
    """

    column: str
    lower: FrozenArray
    upper: FrozenArray


@dataclass(frozen=True)
class TypeMismatch(Predicate):
    """The cell stands in a column of numbers or dates, and is something else."""

    column: str


@dataclass(frozen=True)
class MahalanobisAbove(Predicate):
    """The row is complete, and its score, the squared distance from `centre`, is above `cutoff`.

    `centre` and `axes` are those of an `Ellipsoid`, for values that count from `origins`.
    """

    columns: tuple[str, ...]
    origins: tuple[int, ...]
    centre: FrozenArray
    axes: FrozenArray
    cutoff: float


@dataclass(frozen=True)
class PercentileScale:
    """A column's percentiles: `levels` at some ascending `values`, linear between, and none outside."""

    column: str
    values: FrozenArray
    levels: FrozenArray


@dataclass(frozen=True)
class PercentileGapAbove(Predicate):
    """The row has a percentile on two scales, and its score, their difference, is above `bound`."""

    scales: tuple[PercentileScale, PercentileScale]
    bound: float


@dataclass(frozen=True)
class RaggedRow(Predicate):
    """The row came from a line of a file that has too few or too many fields."""


@dataclass(frozen=True)
class AnyOf(Predicate):
    """At least one of some predicates holds."""

    predicates: tuple[Predicate, ...]


@dataclass(frozen=True, eq=False)
class AtPositions(Predicate):
    """The row is one that a rule picked among rows in memory, by position in the whole table."""

    rows: Ints


def _converted(value: Any, name: str, column_type: ColumnType) -> Any:
    kind, is_number = column_type.kind, isinstance(value, int | float)
    with suppress(ValueError):
        if column_type == FLOAT32 and is_number and abs(value) < _LARGEST_FLOAT32:
            return float(np.float32(value))  # 5.1 means the value that prints as 5.1
        if kind in ("empty", "other") or (kind == "number" and is_number):
            return value
        if kind == "boolean" and is_number:
            return bool(value)
        if kind == "date" and not is_number:
            return timestamp_in(value, column_type.zone)
        if kind == "duration" and not is_number:
            return pd.Timedelta(value)
        if kind == "text" and not isinstance(value, bool):
            return str(value)
    raise PreconditionFailed(
        f"`where` gives a value that {wording.named(name)} cannot hold: it holds {PLURALS[kind]}.",
        name,
    )


def fence_width(lower: Floats, upper: Floats) -> Floats:
    """The unit of `OutsideFences` scores: the distance between the fences, or 1 if that is no use."""
    width = np.subtract(upper, lower)
    return np.where((width > _NARROWEST) & (width < np.inf), width, 1)
