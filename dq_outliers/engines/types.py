"""What a column holds, and how its values map to the floats that statistics use."""

from __future__ import annotations

import datetime as dt
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dq_outliers.numerics.arrays import EPSILON

Kind = Literal["number", "date", "duration", "boolean", "text", "other", "empty"]
ORDERED: frozenset[Kind] = frozenset({"number", "date", "duration"})
PLURALS: dict[Kind, str] = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
    "boolean": "true or false values",
    "text": "text",
    "other": "nested or binary values",
    "empty": "nothing",
}
LARGE_INTEGER = 2**45
"""Past this, a float's rounding comes too near a difference of 1."""
_DATE_SECONDS = (-62_135_510_400, 253_402_214_400)
_LONGEST_SECONDS = 9e12


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    integer: bool = False
    rounding_tolerance: float = 4 * EPSILON
    """The relative difference that rounding alone can make."""
    zone: dt.tzinfo | None = None


FLOAT32 = ColumnType("number", rounding_tolerance=2 * float(np.finfo(np.float32).eps))


@dataclass(frozen=True)
class Units:
    """Dates and durations are seconds. Integers too large for a float count from `origin`."""

    type: ColumnType
    origin: int = 0

    def restore(self, value: float) -> Any:
        """A statistic in the column's own units."""
        value = float(value)
        if self.type.kind == "number" or not math.isfinite(value):
            return self.origin + round(value) if self.origin and math.isfinite(value) else value
        if self.type.kind == "duration":
            seconds = max(-_LONGEST_SECONDS, min(value, _LONGEST_SECONDS))
            return pd.Timedelta(np.timedelta64(round(seconds * 1e6), "us"))
        seconds = max(_DATE_SECONDS[0], min(value, _DATE_SECONDS[1]))
        moment = pd.Timestamp(np.datetime64(round(seconds * 1e6), "us"))
        return moment.tz_localize("UTC").tz_convert(self.type.zone) if self.type.zone else moment

    def restore_width(self, value: float) -> Any:
        """A difference between two values: for dates, a duration."""
        kind: Kind = "number" if self.type.kind == "number" else "duration"
        return Units(ColumnType(kind)).restore(value)

    def encode(self, value: Any) -> float:
        """The reverse of `restore`, also for dates and durations written as text."""
        if self.type.kind not in ("date", "duration"):
            return float(value - self.origin)
        if isinstance(value, int | float):
            raise TypeError("a number is neither a date nor a duration")
        if self.type.kind == "duration":
            return float(pd.Timedelta(value).total_seconds())
        moment = moment_in(value, self.type.zone)
        return float(moment.to_datetime64().astype("datetime64[us]").astype(np.int64) / 1e6)


def moment_in(value: Any, zone: dt.tzinfo | None) -> Any:
    """A date that can be compared with a column in this time zone."""
    moment = pd.Timestamp(value)
    if moment.tzinfo is None:
        return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return moment.tz_convert(zone)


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
