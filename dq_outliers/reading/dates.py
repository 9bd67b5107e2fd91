"""Parses dates as people write them: ISO, with month names, or with day and month in any order."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.text import matches_regex
from dq_outliers.numerics.arrays import Ints
from dq_outliers.reading.survey import DateSurvey

_MONTHS_IN_A_YEAR, _LONGEST_MONTH = 12, 31
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_ZONE = r"(z|utc|gmt|[-+]\d\d(:?\d\d)?)"
_TIME = rf"(,?[ T] ?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?{_ZONE})?)?$"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(\d{4}|\d\d)"
# What stands before a year that comes last.
_NUMERIC = r"(?:\d\d?[-/]\d\d?[-/]|\d\d?\.\d\d?\.)"
_NAMED = rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH}[- ]{_DAY},?[- ])"
_YEAR_LAST = f"(?i)^{_NUMERIC}{_YEAR}{_TIME}"
_ANY_DATE = rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|({_NUMERIC}|{_NAMED}){_YEAR}){_TIME}"
_WITH_ZONE = rf"(?i):\d\d(\.\d+)?( ?[ap]m)? ?{_ZONE}$"
_LEADING_FIELDS = r"^(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)[-/.]"
_MONTH_OUT_OF_RANGE = r"^\d{4}-(1[3-9]|[2-9]\d)-"
_VERSION = r"^(\d\.[1-9]?\d|[1-9]\d\.\d)\.[1-9]\d$"
"""No zero pads it, and one of its first two fields has a single digit."""
_CENTURIES = {r"69|[7-9]\d": "19", r"\d\d": "20"}
"""As in POSIX, the years 69 to 99 are 1969 to 1999, and the rest 2000 to 2068."""


def looks_like_date(text: str) -> bool:
    """Whether one cell has the form of a date."""
    return bool(re.match(_ANY_DATE, text))


class DateParser:
    """Tells which strings of a column look like dates, and parses them.

    `text` is an Arrow array of distinct strings, and `counts` says how many cells hold each.
    """

    def __init__(self, text: Any, counts: Ints) -> None:
        self._text, self._counts = text, counts
        self.matches = matches_regex(text, _ANY_DATE)
        """Which strings have the form of a date."""
        self._depends_on_order = matches_regex(text, _YEAR_LAST)
        self._parsed: dict[str | None, Any] = {}

    def survey(self) -> DateSurvey:
        """The counts from which the column's type and order are decided."""
        numeric = self._text.filter(self._depends_on_order)
        fields = pc.extract_regex(numeric, _LEADING_FIELDS)
        first, second = (
            np.asarray(fields.field(at).cast(pa.int64())) for at in ("first", "second")
        )
        # Nobody writes the month first with dots, as in 03.04.2026.
        is_dotted = np.asarray(pc.equal(fields.field("separator"), "."))
        is_month_first = second > _MONTHS_IN_A_YEAR
        is_day_first = (first > _MONTHS_IN_A_YEAR) | (is_dotted & ~is_month_first)
        counts = self._counts[self._depends_on_order]
        ambiguous = numeric.filter(first != second)
        is_version_like = matches_regex(numeric, _VERSION) & (first <= _MONTHS_IN_A_YEAR)
        day_and_month = {"dmy": (first, second), "mdy": (second, first), "ymd": (1, second)}
        in_any_order = self._valid_in_any_order()
        valid = {
            order: in_any_order + int(counts[_may_be_dates(*parts)].sum())
            for order, parts in day_and_month.items()
        }
        return DateSurvey(
            valid=Counter(valid),
            most_distinct=int(self.matches.sum()),
            only_with=Counter(dmy=counts[is_day_first].sum(), mdy=counts[is_month_first].sum()),
            ambiguous=int(counts[first != second].sum()),
            examples={"ambiguous": ambiguous[0].as_py()} if len(ambiguous) else {},
            version_like=int(counts[is_version_like].sum()),
            with_zone=int(self._counts[self.matches & self._has_zone()].sum()),
        )

    def parse(self, order: str | None, has_zone: bool) -> Any:
        """An Arrow array of each string's date or null.

        A string has no date if it is valid only in another order, or needs an order that is not
        known. Nor has one with a UTC offset where the column has none, or the reverse, as the two
        cannot be compared.
        """
        dates = self._in_utc(order or "dmy")
        if order is None:
            dates = pc.if_else(pc.equal(dates, self._in_utc("mdy")), dates, None)
        dates = pc.if_else(self._has_zone() == has_zone, dates, None)
        return dates if has_zone else dates.cast(pa.timestamp("us"))

    def _valid_in_any_order(self) -> int:
        others = self.matches & ~self._depends_on_order
        if not others.any():
            return 0
        return int(self._counts[others & np.asarray(self._in_utc("dmy").is_valid())].sum())

    def _has_zone(self) -> Any:
        return matches_regex(self._text, _WITH_ZONE)

    def _in_utc(self, order: str) -> Any:
        key = order if self._depends_on_order.any() else None
        if key not in self._parsed:
            self._parsed[key] = _parse(pc.if_else(self.matches, self._text, None), order)
        return self._parsed[key]


def _may_be_dates(day: Any, month: Any) -> Any:
    return (day >= 1) & (day <= _LONGEST_MONTH) & (month >= 1) & (month <= _MONTHS_IN_A_YEAR)


def _parse(text: Any, order: str) -> Any:
    replacements = []
    if order == "ymd":  # as day, month and year
        replacements.append((r"^(\d\d)([-/.]\d\d?[-/.])(\d\d?)($|[, T])", r"\3\2\1\4"))
    replacements += [
        (rf"(?i)^({_NUMERIC}|{_NAMED})({years})($|[, T])", rf"\1{century}\2\3")
        for years, century in _CENTURIES.items()
    ]
    day, month = (r"\2", r"\1") if order == "mdy" else (r"\1", r"\2")
    replacements += [
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", rf"\3-{month}-{day}"),
        (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", r"\1-\2-\3"),
    ]
    for pattern, replacement in replacements:
        text = pc.replace_substring_regex(text, pattern, replacement)
    strings = pd.Series(text.to_pandas(), dtype=object)
    dates = pd.to_datetime(strings, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # The lenient parser would swap the day and the month of a date that is out of range.
    has_valid_month = ~matches_regex(text.fill_null(""), _MONTH_OUT_OF_RANGE)
    unparsed = dates.isna().to_numpy() & np.asarray(text.is_valid()) & has_valid_month
    if unparsed.any():
        others = pd.to_datetime(strings[unparsed], format="mixed", errors="coerce", utc=True)
        dates = dates.fillna(others.dt.as_unit("us"))
    return pa.array(dates, pa.timestamp("us", "UTC"))
