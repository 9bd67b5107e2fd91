"""Parses numbers as people write them: with a decimal point or comma, thousands and currency."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.text import NUMBER_PATTERN, matches_regex
from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.reading.survey import NumberSurvey

_SPACES = " '\u2019\u00a0\u202f\u2009"
"""The spaces and apostrophes that may separate thousands."""
_THOUSANDS_SEPARATOR = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
"""For each decimal mark, a pattern for the separators that go with it."""
OTHER_MARK = {".": ",", ",": "."}
_SIGNS = "$\u20ac\u00a3\u00a5%"
_ONE_SIGN = f"[{_SPACES}]*[{_SIGNS}][{_SPACES}]*"
_IP_ADDRESS = r"^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$"
_WHOLE = r"^[-+]?\d+$"
_ZERO_PADDED = r"^0\d+$"
_ZERO = r"^[-+]?[0.,]+$"
EXPONENT_LIKE_CODE = r"^\d+[eE]\d+$"
"""Programs give an exponent a sign, or its number a point. Part numbers and hashes do neither."""
_INFINITY = r"^[-+]?(?i:inf|infinity)$"
_PLAIN_NUMBER = f"{NUMBER_PATTERN}|{_INFINITY}"
_DIGITS_WITHOUT_WORDS = r"^[^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?$"
_NEGATIVE_FORMS = [
    ("^[\u2212\u2013]", "-"),
    (r"^\(([\d.,' ]+)\)$|^([\d.,' ]*\d)-$", r"-\1\2"),
]
"""Replacements that turn a typographic minus, `(5)` and `5-` into `-5`."""
_LARGEST_INTEGER = str(2**63 - 1)


def _number_pattern(decimal: str) -> str:
    """A pattern for numbers with this decimal mark, grouped in thousands, in lakhs or not at all."""
    separator = _THOUSANDS_SEPARATOR[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    return rf"^[-+]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d{{1,3}})?$|{_INFINITY}"


_NUMBER = {decimal: _number_pattern(decimal) for decimal in ".,"}


def may_have_decimal_comma(text: str) -> bool:
    """Whether the text is a valid number where the decimal mark is a comma, as 1.234 is."""
    return bool(re.match(_NUMBER[","], text))


def looks_like_number(text: str) -> bool:
    """Whether one cell is a number in any spelling."""
    for pattern, replacement in [(_ONE_SIGN, ""), *_NEGATIVE_FORMS]:
        text = re.sub(pattern, replacement, text, count=1)
    return any(re.match(pattern, text) for pattern in _NUMBER.values())


class NumberParser:
    """Tells which strings of a column look like numbers, and parses them.

    `text` is an Arrow array of distinct strings, and `counts` says how many cells hold each.
    """

    def __init__(self, text: Any, counts: Ints) -> None:
        is_plain = matches_regex(text, _PLAIN_NUMBER)
        self._has_formatting = matches_regex(text.filter(~is_plain), _DIGITS_WITHOUT_WORDS).any()
        self._with_sign: dict[str, Bools] = {}
        if self._has_formatting:
            signed = {sign: np.asarray(pc.match_substring(text, sign)) for sign in _SIGNS}
            self._with_sign = {sign: found for sign, found in signed.items() if found.any()}
            text = pc.replace_substring_regex(text, _ONE_SIGN, "", max_replacements=1)
            for pattern, replacement in _NEGATIVE_FORMS:
                text = pc.replace_substring_regex(text, pattern, replacement)
            with_point = matches_regex(text, _NUMBER["."])
            with_comma = matches_regex(text, _NUMBER[","])
        else:
            with_point = is_plain
            with_comma = is_plain & matches_regex(text, _NUMBER[","])
        self._text, self._counts = text, counts
        self._valid_with = {".": with_point, ",": with_comma}
        self.matches = with_point | with_comma
        """Which strings are numbers with at least one of the decimal marks."""
        self._is_whole = matches_regex(text, _WHOLE)
        self._is_code_like = self.matches & matches_regex(text, EXPONENT_LIKE_CODE)
        self._is_code_like |= self._is_whole & _is_past_64_bits(text)

    def survey(self) -> NumberSurvey:
        """The counts from which the column's type and decimal mark are decided."""
        text, with_point, with_comma = self._text, *self._valid_with.values()

        def count(found: Bools) -> int:
            return int(self._counts[found & self.matches].sum())

        holds = {mark: np.asarray(pc.match_substring(text, mark)) for mark in ".,"}
        only_with = {".": ~with_comma, ",": ~with_point}
        ambiguous = {mark: found & with_point & with_comma for mark, found in holds.items()}
        lengths = pc.min_max(pc.binary_length(text.filter(self._is_whole))).as_py()
        signs = {sign: count(self._has_sign(sign)) for sign in ["", *self._with_sign]}
        if self._with_sign:
            signs[""] = count(self._has_sign("") & ~matches_regex(text, _ZERO))
        return NumberSurvey(
            cells=count(self.matches),
            most_distinct=int(self.matches.sum()),
            only_with=Counter({mark: count(found) for mark, found in only_with.items()}),
            grouped=Counter(
                {mark: count(found & holds[OTHER_MARK[mark]]) for mark, found in only_with.items()}
            ),
            ambiguous=Counter({mark: count(found) for mark, found in ambiguous.items()}),
            examples={
                mark: text[found.argmax()].as_py()
                for mark, found in ambiguous.items()
                if found.any()
            },
            signs=Counter(signs),
            zero_padded=count(matches_regex(text, _ZERO_PADDED)),
            lengths=frozenset(filter(None, lengths.values())),
            code_like=count(self._is_code_like),
            addresses=count(matches_regex(text, _IP_ADDRESS)) if self._has_formatting else 0,
        )

    def parse(self, decimal: str | None, sign: str, is_whole: bool) -> Any:
        """An Arrow array of each string's value or null. They are integers if all of them can be.

        A string with another `sign` than the column's has no value, as it would be in other units.
        Nor has one that looks like a code, in a column that otherwise `is_whole`, or one whose
        value depends on a `decimal` mark that is not known.
        """
        is_valid = self._has_sign(sign)
        if sign:
            is_valid = is_valid | (self._has_sign("") & matches_regex(self._text, _ZERO))
        if decimal is None:
            decimal, is_valid = ".", is_valid & ~matches_regex(self._text, "[.,]")
        is_valid = is_valid & self._valid_with[decimal] & ~(self._is_code_like & is_whole)
        text = pc.if_else(is_valid, self._text, None)
        if self._has_formatting or decimal != ".":
            text = pc.replace_substring_regex(text, _THOUSANDS_SEPARATOR[decimal], "")
            text = pc.replace_substring(text, ",", ".")
        valid = text.filter(is_valid)
        if matches_regex(valid, _WHOLE).all() and not _is_past_64_bits(valid).any():
            return pc.utf8_ltrim(text, "+").cast(pa.int64())
        return text.cast(pa.float64())

    def _has_sign(self, sign: str) -> Bools:
        none = np.zeros(len(self._text), bool)
        if sign:
            return self._with_sign.get(sign, none)
        return np.asarray(~np.any([none, *self._with_sign.values()], axis=0))


def _is_past_64_bits(text: Any) -> Bools:
    """For whole numbers. Digits of equal length compare as their numbers do."""
    digits = pc.utf8_ltrim(text, "+-0")
    extra = np.asarray(pc.binary_length(digits)) - len(_LARGEST_INTEGER)
    is_past: Bools = (extra > 0) | ((extra == 0) & np.asarray(pc.greater(digits, _LARGEST_INTEGER)))
    return is_past
