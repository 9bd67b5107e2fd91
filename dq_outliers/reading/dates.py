"""Dates as people write them: ISO, with month names, or in either order of day and month."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.text import matches_regex
from dq_outliers.numerics.arrays import Ints

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(,?[ T] ?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?)?$"
_YEAR_FIRST = r"(?i)^\d{4}[-/.]\d\d?[-/.]\d\d?" + _TIME
_YEAR_LAST = r"(?i)^(\d\d?[-/]\d\d?[-/](\d{4}|\d\d)|\d\d?\.\d\d?\.(\d{4}|\d\d))" + _TIME
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DAY_THEN_NAME = rf"{_DAY}[- /]?{_MONTH},?[- /]?(\d{{4}}|\d\d)"
_NAMED = rf"^([a-z]{{3,9}},? )?({_DAY_THEN_NAME}|{_MONTH} {_DAY},? \d{{4}}){_TIME}"
_ZONED = r"(?i):\d\d(\.\d+)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)$"
_PARTS = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.]"


class Dates:
    """What some distinct spellings would be as dates."""

    def __init__(self, text: Any, counts: Ints) -> None:
        self._text = text
        self._year_last = matches_regex(text, _YEAR_LAST)
        self.possible = self._year_last | matches_regex(text, f"{_YEAR_FIRST}|{_NAMED}")
        parts = pc.extract_regex(text.filter(self._year_last), _PARTS)
        self._first, self._second = (np.asarray(parts.field(at).cast(pa.int64())) for at in (0, 2))
        counts = counts[self._year_last]
        dotted = np.asarray(pc.equal(parts.field(1), ".")) & (
            self._second <= 12
        )  # never month first
        votes = {
            "dmy": counts[(self._first > 12) | dotted].sum(),
            "mdy": counts[self._second > 12].sum(),
        }
        self.order = max(votes, key=lambda order: votes[order]) if any(votes.values()) else None
        """The order of day and month, if some spelling leaves no choice."""

    def doubt(self) -> Ambiguity | None:
        unclear = self._text.filter(self._year_last).filter(self._first != self._second)
        if not len(unclear):
            return None
        return Ambiguity("date_order", unclear[0].as_py())

    def read(self, order: str) -> pd.Series:
        """A spelling in the other order is not turned round, but left unread."""
        day, month = (r"\1", r"\2") if order == "dmy" else (r"\2", r"\1")
        text = pc.if_else(self.possible, self._text, None)
        for pattern, iso in [
            (r"^(\d\d?[-/.]\d\d?[-/.])(69|[7-9]\d)\b", r"\119\2"),
            (r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\120\2"),
            (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", rf"\3-{month}-{day}"),
            (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", r"\1-\2-\3"),
        ]:
            text = pc.replace_substring_regex(text, pattern, iso)
        spellings = pd.Series(text.to_pandas(), dtype=object)
        dates = pd.to_datetime(spellings, format="ISO8601", errors="coerce", utc=True).dt.as_unit(
            "us"
        )
        is_month = ~matches_regex(text.fill_null(""), r"^\d{4}-(1[3-9]|[2-9]\d)-")
        if (left := dates.isna().to_numpy() & self.possible & is_month).any():
            others = pd.to_datetime(spellings[left], format="mixed", errors="coerce", utc=True)
            dates = dates.fillna(others.dt.as_unit("us"))
        return dates if matches_regex(self._text, _ZONED).any() else dates.dt.tz_localize(None)
