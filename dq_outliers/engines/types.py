"""What a column holds, and how its values map to the floats that statistics use."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dq_outliers.numerics.constants import ROUNDING_TOLERANCE

Kind = Literal["number", "date", "duration", "boolean", "text", "other", "empty"]
ORDERED: frozenset[Kind] = frozenset({"number", "date", "duration"})
"""The kinds whose values lie on a line, and so have numerical statistics."""
PLURALS: dict[Kind, str] = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
    "boolean": "true or false values",
    "text": "text",
    "other": "nested or binary values",
    "empty": "nothing",
}
MISMATCHES_A_VALUE = 9
"""In a mixed column, a number, date or duration outvotes this many other cells, so a tenth suffices.

Higher takes text with a few numbers for a numeric column; lower takes a damaged one for text.
"""
LARGE_INTEGER = 2**45
"""Past this, a float's rounding comes too near a difference of 1."""
_FIRST_DATE, _LAST_DATE = -62_135_510_400, 253_402_214_400
"""The years 1 to 9999 in seconds, less a day at each end for time zones."""
_LONGEST_DURATION = 9e12
"""The seconds that 64 bits of microseconds can hold."""
MICROSECONDS = 1e6
"""In a second. Every backend divides a whole number of them by this, so their floats are equal."""
TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": MICROSECONDS, "ns": 1e9}
_MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class ColumnType:
    """What a column holds, whatever its dtype or engine."""

    kind: Kind
    integer: bool = False
    rounding_tolerance: float = ROUNDING_TOLERANCE
    """The relative difference that rounding alone can make, over a few operations."""
    zone: dt.tzinfo | None = None


FLOAT32 = ColumnType("number", rounding_tolerance=2 * float(np.finfo(np.float32).eps))


@dataclass(frozen=True)
class Units:
    """How a column's values map to floats.

    Dates and durations are seconds. Integers too large for a float count from `origin`.
    """

    type: ColumnType
    origin: int = 0

    def restore(self, value: float) -> Any:
        """A statistic in the column's own units."""
        value = float(value)
        if self.type.kind == "number" or not math.isfinite(value):
            return self.origin + round(value) if self.origin and math.isfinite(value) else value
        if self.type.kind == "duration":
            seconds = max(-_LONGEST_DURATION, min(value, _LONGEST_DURATION))
            return pd.Timedelta(np.timedelta64(round(seconds * MICROSECONDS), "us"))
        seconds = max(_FIRST_DATE, min(value, _LAST_DATE))
        moment = pd.Timestamp(np.datetime64(round(seconds * MICROSECONDS), "us"))
        return moment.tz_localize("UTC").tz_convert(self.type.zone) if self.type.zone else moment

    def restore_width(self, value: float) -> Any:
        """A difference between two values in the column's own units: for dates, a duration."""
        kind: Kind = "number" if self.type.kind == "number" else "duration"
        return Units(ColumnType(kind)).restore(value)

    def encode(self, value: Any) -> float:
        """The reverse of `restore`, also for dates and durations written as text."""
        if self.type.kind not in ("date", "duration"):
            return float(value - self.origin)
        if isinstance(value, int | float):
            raise TypeError("a number is neither a date nor a duration")
        if self.type.kind == "duration":
            return _seconds_in(value)
        moment = timestamp_in(value, self.type.zone)
        return float(
            moment.to_datetime64().astype("datetime64[us]").astype(np.int64) / MICROSECONDS
        )


def prevailing_kind(counts: Mapping[Kind, int]) -> Kind:
    """The kind of a column that has so many cells of each."""

    def votes(kind: Kind) -> int:
        return counts[kind] * (MISMATCHES_A_VALUE if kind in ORDERED else 1)

    return max(counts, key=votes) if any(counts.values()) else "empty"


def has_local_time(moment: pd.Timestamp) -> bool:
    """Whether a moment is within the years 1 to 9999 in every time zone."""
    seconds = moment.to_datetime64().astype("datetime64[s]").astype(np.int64)
    return bool(_FIRST_DATE <= seconds <= _LAST_DATE)


def in_zone(moment: pd.Timestamp, zone: Any) -> pd.Timestamp:
    """A moment in a time zone, or as it is if it may have no local time."""
    return moment.tz_convert(zone) if has_local_time(moment) else moment


def timestamp_in(value: Any, zone: dt.tzinfo | None) -> Any:
    """A date that can be compared with a column in this time zone."""
    moment = pd.Timestamp(value)
    if moment.tzinfo is None:
        return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return in_zone(moment, zone) if zone else moment.tz_convert(None)


def label_text(label: Any) -> str:
    """The name by which rules and results know a column, whatever its label is."""
    if isinstance(label, tuple):
        return ".".join(str(part) for part in label if part != "")
    return str(label)


def to_python(value: Any) -> Any:
    """A numpy number as Python's own."""
    if isinstance(value, np.float32):
        return float(str(value))
    return value.item() if isinstance(value, np.number | np.bool_) else value


def _seconds_in(duration: Any) -> float:
    """pandas parses text into nanoseconds, which hold only 292 years, so days are read apart."""
    days = 0
    if isinstance(duration, str) and (parts := re.fullmatch(r"(-?\d+) days ([+\d].*)", duration)):
        days, duration = int(parts[1]), parts[2]
    rest = pd.Timedelta(duration)
    if rest.nanoseconds and not days:
        return float(rest.value / TICKS_PER_SECOND["ns"])
    microseconds = int(rest.to_timedelta64().astype("timedelta64[us]").astype(np.int64))
    return (days * _MICROSECONDS_A_DAY + microseconds) / MICROSECONDS
