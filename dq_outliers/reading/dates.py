"""Parses dates as people write them: ISO, with month names, or with day and month in any order."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.text import matches_regex
from dq_outliers.numerics.arrays import Ints

_MONTHS_IN_A_YEAR = 12
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(,?[ T] ?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?)?$"
_YEAR_FIRST = r"(?i)^\d{4}[-/.]\d\d?[-/.]\d\d?" + _TIME
_YEAR_LAST = r"(?i)^(\d\d?[-/]\d\d?[-/](\d{4}|\d\d)|\d\d?\.\d\d?\.(\d{4}|\d\d))" + _TIME
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DAY_THEN_NAME = rf"{_DAY}[- /]?{_MONTH},?[- /]?(\d{{4}}|\d\d)"
_WITH_MONTH_NAME = rf"^([a-z]{{3,9}},? )?({_DAY_THEN_NAME}|{_MONTH} {_DAY},? \d{{4}}){_TIME}"
_WITH_TIME_ZONE = r"(?i):\d\d(\.\d+)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)$"
_LEADING_FIELDS = r"^(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)[-/.]"
_MONTH_OUT_OF_RANGE = r"^\d{4}-(1[3-9]|[2-9]\d)-"
_TWO_DIGIT_YEARS = [
    (r"^(\d\d?[-/.]\d\d?[-/.])(69|[7-9]\d)\b", r"\119\2"),
    (r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\120\2"),
]
"""Replacements that make 69 to 99 the years 1969 to 1999, and the rest 2000 to 2068."""


class DateParser:
    """Tells which strings of a column look like dates, and parses them.

    `text` is an Arrow array of the distinct strings, and `counts` says how many cells hold each.
    """

    def __init__(self, text: Any, counts: Ints) -> None:
        self._text = text
        self._year_last = matches_regex(text, _YEAR_LAST)
        self.matches = self._year_last | matches_regex(text, f"{_YEAR_FIRST}|{_WITH_MONTH_NAME}")
        """Which strings have the form of a date."""
        fields = pc.extract_regex(text.filter(self._year_last), _LEADING_FIELDS)
        self._first = np.asarray(fields.field("first").cast(pa.int64()))
        self._second = np.asarray(fields.field("second").cast(pa.int64()))
        # Nobody writes the month first with dots, as in 03.04.2026.
        is_dotted = np.asarray(pc.equal(fields.field("separator"), "."))
        is_month_first = self._second > _MONTHS_IN_A_YEAR
        is_day_first = (self._first > _MONTHS_IN_A_YEAR) | (is_dotted & ~is_month_first)
        counts = counts[self._year_last]
        votes = {"dmy": counts[is_day_first].sum(), "mdy": counts[is_month_first].sum()}
        self.order = max(votes, key=lambda order: votes[order]) if any(votes.values()) else None
        """The order of day and month, or None if every string can be read in both orders."""

    def ambiguity(self) -> Ambiguity | None:
        """An example of a string whose date depends on the order of day and month, if any."""
        ambiguous = self._text.filter(self._year_last).filter(self._first != self._second)
        if not len(ambiguous):
            return None
        return Ambiguity("date_order", ambiguous[0].as_py())

    def parse(self, order: str) -> pd.Series:
        """The date of each string, or NaT. One that is valid only in the other order gives NaT."""
        day, month = (r"\1", r"\2") if order == "dmy" else (r"\2", r"\1")
        text = pc.if_else(self.matches, self._text, None)
        for pattern, replacement in [
            *_TWO_DIGIT_YEARS,
            (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", rf"\3-{month}-{day}"),
            (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", r"\1-\2-\3"),
        ]:
            text = pc.replace_substring_regex(text, pattern, replacement)
        strings = pd.Series(text.to_pandas(), dtype=object)
        dates = pd.to_datetime(strings, format="ISO8601", errors="coerce", utc=True)
        dates = dates.dt.as_unit("us")
        # The lenient parser would swap the day and the month of a date that is out of range.
        has_valid_month = ~matches_regex(text.fill_null(""), _MONTH_OUT_OF_RANGE)
        unparsed = dates.isna().to_numpy() & self.matches & has_valid_month
        if unparsed.any():
            others = pd.to_datetime(strings[unparsed], format="mixed", errors="coerce", utc=True)
            dates = dates.fillna(others.dt.as_unit("us"))
        if matches_regex(self._text, _WITH_TIME_ZONE).any():
            return dates
        return dates.dt.tz_localize(None)
