"""The statistics that every backend computes. `table.get(statistic)` gives the answer.

A statistic is a frozen value, so equal ones are computed once a run. Each class here has one
translation in `memory/statistics.py` and one in `pushdown/statistics.py`. Unless a docstring says
otherwise, the last axis of an answer runs over the table's groups.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from dq_outliers.engines.expressions import FrozenArray, Values
from dq_outliers.engines.predicates import PercentileScale, Predicate
from dq_outliers.numerics.arrays import Bools, Floats, Ints

Answer = TypeVar("Answer", covariant=True)


class Statistic(Generic[Answer]):
    """Something to know about a table. The type parameter is that of the answer."""

    is_cached: ClassVar[bool] = True
    """Whether the table keeps the answer. Not so for one that may be as long as a column."""

    def derive(self, table: Any) -> Answer:
        """The answer, from other statistics. A statistic that has this needs no translation."""
        raise NotImplementedError(
            f"{type(self).__name__} has no translation for a {type(table).__name__}."
        )


@dataclass(frozen=True)
class NonNullCount(Statistic[Ints]):
    """How many cells of a column are not missing."""

    column: str


@dataclass(frozen=True)
class CompleteRowCount(Statistic[Ints]):
    """How many rows have a number in each of some columns."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class Varies(Statistic[Bools]):
    """Whether a column has two different values, missing cells aside."""

    column: str


ValueCounts = list[tuple[Any, int]]
"""Values with their counts, the most frequent first."""


@dataclass(frozen=True)
class TopValues(Statistic[list[ValueCounts]]):
    """For each group, a column's `count` most frequent values, missing cells aside."""

    column: str
    count: int


@dataclass(frozen=True)
class Signature(Statistic[Sequence[Hashable]]):
    """Something that equal columns share. A `thorough` one costs more, and fewer others share it."""

    column: str
    thorough: bool


@dataclass(frozen=True)
class DifferingCount(Statistic[Ints]):
    """In how many rows two columns of one kind differ. Missing cells are equal."""

    first: str
    second: str


class Extent(NamedTuple):
    """How many values are finite and infinite, and the least and greatest finite one."""

    finite: Ints
    infinite: Ints
    low: Floats
    high: Floats


@dataclass(frozen=True)
class CountAndRange(Statistic[Extent]):
    """The `Extent` of some values."""

    values: Values


@dataclass(frozen=True)
class PowerSum(Statistic[Floats]):
    """The sum of ((value - centre) / scale) ** power, for a `power` of 1 or 2."""

    is_cached = False

    values: Values
    centre: FrozenArray
    scale: FrozenArray
    power: Literal[1, 2]


@dataclass(frozen=True)
class OrderStatistics(Statistic[Floats]):
    """The values that would stand at these 0-based ranks if sorted."""

    is_cached = False

    values: Values
    ranks: FrozenArray


@dataclass(frozen=True)
class CountBelow(Statistic[Ints]):
    """How many values are less than each row of `bounds`."""

    is_cached = False

    values: Values
    bounds: FrozenArray


@dataclass(frozen=True)
class FractionalCount(Statistic[Ints]):
    """How many values are not whole numbers."""

    values: Values


@dataclass(frozen=True)
class SortedSample(Statistic[Floats]):
    """A column's finite values in ascending order: all, or a seeded sample. Groups are pooled."""

    is_cached = False

    column: str


class Medcouples(NamedTuple):
    """Each group's medcouple, and the number of rows used if that was only a sample."""

    values: Floats
    sampled_rows: int | None


@dataclass(frozen=True)
class Medcouple(Statistic[Medcouples]):
    """A robust measure of a column's skewness, from -1 to 1."""

    column: str


@dataclass(frozen=True)
class MatchingOrderStatistics(Statistic[Floats]):
    """Order statistics of a column's `count` finite values in the rows that meet a predicate.

    Groups are pooled.
    """

    column: str
    predicate: Predicate
    count: int
    ranks: FrozenArray


@dataclass(frozen=True)
class PercentileGapCounts(Statistic[list[int]]):
    """How many rows meet `PercentileGapAbove` with each of some bounds. Groups are pooled."""

    scales: tuple[PercentileScale, PercentileScale]
    bounds: tuple[float, ...]


SegmentCounts = dict[tuple[Any, ...], int]
"""For each combination of some columns' values, a number of rows. Zeros are left out."""


@dataclass(frozen=True)
class CountBySegment(Statistic[SegmentCounts]):
    """How many rows meet a predicate, for each combination of values in the columns `by`."""

    predicate: Predicate
    by: tuple[str, ...]
