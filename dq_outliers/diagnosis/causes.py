"""Causes as facts. A sentence is made from them last, after any redaction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from dq_outliers import wording

UNIT_CONVERSIONS = [
    (1.609344, "miles", "km"),
    (1.852, "knots", "km/h"),
    (2.20462, "kg", "pounds"),
    (2.54, "inches", "cm"),
    (3.28084, "metres", "feet"),
    (3.6, "m/s", "km/h"),
    (3.78541, "gallons", "litres"),
    (12, "feet", "inches"),
    (12, "years", "months"),
    (24, "days", "hours"),
    (60, "minutes", "seconds"),
    (100, "whole units", "hundredths"),
    (1000, "whole units", "thousandths"),
    (3600, "hours", "seconds"),
]
"""The factor by which a value grows when it is converted from the first unit to the second."""
FAMILIAR_FACTORS = np.array([10, 1e4, 1e6, *(factor for factor, _, _ in UNIT_CONVERSIONS)])

_CONVERSION_TOLERANCE = 0.02
"""A conversion is suggested for a factor this close, relatively. More would suggest one by chance."""
_AS_GOOD_AS_ALL = 0.97
"""A larger share of a column is called all of it, since the share is only an estimate."""


@dataclass(frozen=True)
class Cause(ABC):
    """Something that happened to a column."""

    kind: ClassVar[str]
    revealing: ClassVar[tuple[str, ...]] = ()
    """The fields that may equal a cell, and that redaction sets to None."""

    column: str

    @abstractmethod
    def sentence(self) -> str:
        """The cause as people read it."""

    def facts(self) -> dict[str, Any]:
        """The cause as programs read it."""
        return {"kind": self.kind, **vars(self)}

    def redacted(self) -> Self:
        """The same cause, without any value from the table."""
        hidden: dict[str, Any] = dict.fromkeys(self.revealing)
        return replace(self, **hidden)


@dataclass(frozen=True)
class RepeatedValue(Cause):
    """One value stands `count` times, as a default or a code for missing does."""

    kind = "repeated_value"
    revealing = ("value",)

    value: Any
    count: int

    def sentence(self) -> str:
        """As in "-999 appears 5 times in `kg`."."""
        return f"{_shown(self.value)} appears {self.count:,} times in {wording.named(self.column)}."


@dataclass(frozen=True)
class NearZero(Cause):
    """`count` values are tiny beside the others, as when a sensor is off."""

    kind = "near_zero"

    count: int

    def sentence(self) -> str:
        """As in "100 values of `flow` read near zero."."""
        return f"{self.count:,} values of {wording.named(self.column)} read near zero."


@dataclass(frozen=True)
class Factor(Cause):
    """A `share` of the true values was multiplied by `factor`."""

    kind = "factor"

    factor: float
    share: float

    def sentence(self) -> str:
        """As in "All of `kg` is about 2.2 times too large (kg to pounds?)."."""
        is_too_large, size = self.factor > 1, max(self.factor, 1 / self.factor)
        conversions = [
            f"{old} to {new}" if is_too_large else f"{new} to {old}"
            for known, old, new in UNIT_CONVERSIONS
            if abs(np.log(size / known)) < _CONVERSION_TOLERANCE
        ]
        hint = f" ({', or '.join(conversions)}?)" if conversions else ""
        part = "All" if self.share > _AS_GOOD_AS_ALL else wording.percent(self.share)
        return (
            f"{part} of {wording.named(self.column)} is about {wording.number(size)} times too"
            f" {'large' if is_too_large else 'small'}{hint}."
        )


@dataclass(frozen=True)
class Shift(Cause):
    """Every value is too high or too low by `amount`, a number or a duration."""

    kind = "shift"
    revealing = ("amount",)

    amount: Any
    direction: Literal["high", "low"]

    def sentence(self) -> str:
        """As in "All of `km` is about 30 too high."."""
        amount = _shown(self.amount, digits=2)
        return f"All of {wording.named(self.column)} is about {amount} too {self.direction}."


@dataclass(frozen=True)
class ValueOffset(Cause):
    """In `count` rows, the value differs from a reference table's by `offset`."""

    kind = "value_offset"
    revealing = ("offset",)

    offset: float | None
    count: int

    def sentence(self) -> str:
        """As in "`spot` is off by 1 in 30 of them."."""
        column = wording.named(self.column)
        return f"{column} is off by {_shown(self.offset)} in {self.count:,} of them."


@dataclass(frozen=True)
class RowOffset(Cause):
    """`count` rows have the value that a reference table gives `offset` rows further down."""

    kind = "row_offset"

    offset: int
    count: int

    def sentence(self) -> str:
        """As in "30 of them have the `spot` of the key 1 row further down the reference."."""
        way = "down" if self.offset > 0 else "up"
        return (
            f"{self.count:,} of them have the {wording.named(self.column)} of the key"
            f" {wording.counted(abs(self.offset), 'row')} further {way} the reference."
        )


@dataclass(frozen=True)
class Stretch(Cause):
    """The flagged values stand together in `rows`, and are near zero or about `level`.

    Only rows that have an order can show this, so it locates a finding and is never its `cause`.
    """

    kind = "stretch"
    revealing = ("level",)

    rows: str
    level: Any
    is_near_zero: bool

    def sentence(self) -> str:
        """As in "Lines 282 to 381 of `flow` read near zero."."""
        reading = "near zero" if self.is_near_zero else f"about {_shown(self.level, digits=3)}"
        return f"{wording.capitalised(self.rows)} of {wording.named(self.column)} read {reading}."


def _shown(value: Any, **options: int) -> str:
    return wording.HIDDEN if value is None else wording.cell(value, **options)
