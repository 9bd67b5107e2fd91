"""Parses numbers as people write them: with a decimal point or comma, thousands and currency."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.text import NUMBER_PATTERN, matches_regex
from dq_outliers.numerics.arrays import Ints

_SPACES = " '\u2019\u00a0\u202f\u2009"
"""The spaces and apostrophes that may separate thousands."""
_THOUSANDS_SEPARATOR = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
"""For each decimal mark, a pattern for the separators that go with it."""
_UNIT_SYMBOLS = "$\u20ac\u00a3\u00a5%"
_IP_ADDRESS = r"^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$"
_IDENTIFIER = r"^(0\d+|\d{20,})$"
"""Digits with a leading zero, or too many for a 64-bit integer."""
_INTEGER = r"^-?\d{1,19}$"
_INFINITY = r"^[-+]?(?i:inf|infinity)$"
_PLAIN_NUMBER = f"{NUMBER_PATTERN}|{_INFINITY}"
_DIGITS_WITHOUT_WORDS = r"^[^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?$"
_NEGATIVE_FORMS = [
    ("^[\u2212\u2013]", "-"),
    (r"^\(([\d.,' ]+)\)$|^([\d.,' ]*\d)-$", r"-\1\2"),
]
"""Replacements that turn a typographic minus, `(5)` and `5-` into `-5`."""
_IP_ADDRESS_SHARE = 0.5
"""Above this share of such strings, a column holds IP addresses.

Lower would turn amounts such as 1.200.100.250 into text; higher would read addresses as amounts.
"""


def _number_pattern(decimal: str) -> str:
    """A pattern for numbers with this decimal mark, grouped in thousands, in lakhs or not at all."""
    separator = _THOUSANDS_SEPARATOR[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    return rf"^[-+]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d{{1,3}})?$|{_INFINITY}"


_NUMBER = {decimal: _number_pattern(decimal) for decimal in ".,"}


def may_have_decimal_comma(text: str) -> bool:
    """Whether the text is a valid number where the decimal mark is a comma, as 1.234 is."""
    return bool(re.match(_NUMBER[","], text))


class NumberParser:
    """Tells which strings of a column look like numbers, and parses them.

    `text` is an Arrow array of the distinct strings, and `counts` says how many cells hold each.
    """

    def __init__(self, text: Any, counts: Ints) -> None:
        is_plain = matches_regex(text, _PLAIN_NUMBER)
        self._has_formatting = matches_regex(text.filter(~is_plain), _DIGITS_WITHOUT_WORDS).any()
        if self._has_formatting:
            text = _without_symbols(text, counts)
            with_point = matches_regex(text, _NUMBER["."])
            with_comma = matches_regex(text, _NUMBER[","])
        else:
            with_point = is_plain
            with_comma = is_plain & matches_regex(text, _NUMBER[","])
        self._text = text
        self._valid_with = {".": with_point, ",": with_comma}
        self.matches = with_point | with_comma
        """Which strings are numbers with at least one of the decimal marks."""
        votes = {
            ".": counts[with_point & ~with_comma].sum(),
            ",": counts[with_comma & ~with_point].sum(),
        }
        self.decimal = max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None
        """The decimal mark, or None if every number can be read with both."""

    def are_identifiers(self) -> bool:
        """Whether the strings are codes or IP addresses, which must stay text."""
        if self.decimal is None and matches_regex(self._text, _IDENTIFIER).any():
            return True
        return bool(
            self._has_formatting
            and matches_regex(self._text, _IP_ADDRESS).mean() > _IP_ADDRESS_SHARE
        )

    def ambiguity(self, semicolon_delimited: bool) -> Ambiguity | None:
        """An example of a string whose value depends on the decimal mark, if any.

        1,234 is always ambiguous. So is 1.234 among semicolons, which go with decimal commas.
        """
        marks = "[.,]" if semicolon_delimited else ","
        ambiguous = self._text.filter(self.matches & matches_regex(self._text, marks))
        if not len(ambiguous):
            return None
        return Ambiguity("decimal", ambiguous[0].as_py())

    def parse(self, decimal: str) -> pd.Series:
        """The value of each string, or a missing value. They are integers if all of them can be."""
        is_valid = self._valid_with[decimal]
        text = pc.if_else(is_valid, self._text, None)
        if self._has_formatting or decimal != ".":
            text = pc.replace_substring_regex(text, _THOUSANDS_SEPARATOR[decimal], "")
            text = pc.replace_substring(text, ",", ".")
        if matches_regex(text.filter(is_valid), _INTEGER).all():
            with suppress(pa.ArrowInvalid):  # past 64 bits
                integers = text.cast(pa.int64())
                return integers.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return text.cast(pa.float64()).to_pandas()


def _without_symbols(text: Any, counts: Ints) -> Any:
    """Drop the most frequent currency or percent symbol, and write negatives with a minus.

    Other symbols stay, since they would mean other units.
    """
    symbol = max(_UNIT_SYMBOLS, key=lambda one: counts[matches_regex(text, f"[{one}]")].sum())
    for pattern, replacement in [(f"[{_SPACES}]*[{symbol}][{_SPACES}]*", ""), *_NEGATIVE_FORMS]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text
