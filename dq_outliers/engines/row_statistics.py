"""Statistics that need every row at hand, so they are asked of `table.fetch(...)`.

Only the memory backend has a translation for them. Positions count rows of the table asked.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from dq_outliers.engines.statistics import Statistic
from dq_outliers.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class RowCodes(Statistic[Ints]):
    """A code from 0 for each distinct row of some columns. Missing cells are equal."""

    is_cached = False

    columns: tuple[str, ...]


class Repeats(NamedTuple):
    """The rows that equal some other, ascending. For each: the first such row, and their number."""

    rows: Ints
    first_rows: Ints
    counts: Ints


@dataclass(frozen=True)
class RepeatedRows(Statistic[Repeats]):
    """The rows that are equal in some columns."""

    is_cached = False

    columns: tuple[str, ...]


@dataclass(frozen=True)
class DiffersFromKeyMode(Statistic[list[Bools]]):
    """For each of `columns`, where its value is not the single most frequent one for its `key`."""

    is_cached = False

    key: tuple[str, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class MatchingText(Statistic[list[Any]]):
    """The distinct values of a text column that match a regular expression once trimmed."""

    column: str
    pattern: str


@dataclass(frozen=True)
class RowsMatching(Statistic[Ints]):
    """The rows of a text column that hold a match of a regular expression, which is not ASCII."""

    is_cached = False

    column: str
    pattern: str


class Spikes(NamedTuple):
    """Rows that stand out from their window, their scores, and the median around the worst."""

    rows: Ints
    scores: Floats
    median_at_worst: float


@dataclass(frozen=True)
class RollingSpikes(Statistic[Spikes]):
    """The rows whose `RollingScores` are above a threshold."""

    is_cached = False

    column: str
    window: int
    threshold: float


@dataclass(frozen=True)
class RollingScores(Statistic[Floats]):
    """How many robust deviations each value lies from the median of its centred window."""

    is_cached = False

    column: str
    window: int


class Misalignment(NamedTuple):
    """Rows whose fields moved by `step` (negative is left), from the column at `first` on."""

    step: int
    first: int
    rows: Ints
    scores: Floats


@dataclass(frozen=True)
class Misalignments(Statistic[list[Misalignment]]):
    """The rows whose fields slid sideways among some columns, given in the file's order."""

    is_cached = False

    columns: tuple[str, ...]


class Slip(NamedTuple):
    """From `start` to `stop`, row t of `column` goes with row t - `lag` of `partner`."""

    column: str
    partner: str
    lag: int
    start: int
    stop: int
    correlation: float
    correlation_realigned: float
    is_attributed: bool
    """Whether it is clear that `column` moved, and not `partner`."""


@dataclass(frozen=True)
class Slips(Statistic[list[Slip]]):
    """The columns that run up to `max_lag` rows ahead of the others, or behind them."""

    columns: tuple[str, ...]
    max_lag: int
