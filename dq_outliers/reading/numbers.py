"""Numbers as people write them: with a decimal point or comma, grouped or not."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.text import NUMBER_PATTERN, matches_regex
from dq_outliers.numerics.arrays import Ints

_SPACES = " '\u2019\u00a0\u202f\u2009"
_SIGNS = "$\u20ac\u00a3\u00a5%"
_ADDRESS = r"^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$"
_INFINITY = r"^[-+]?(?i:inf|infinity)$"
_PLAIN = f"{NUMBER_PATTERN}|{_INFINITY}"
_TIDYING = [
    ("^[\u2212\u2013]", "-"),
    (r"^\(([\d.,' ]+)\)$|^([\d.,' ]*\d)-$", r"-\1\2"),
]


@cache
def _pattern(decimal: str) -> str:
    group = f"[{'.' if decimal == ',' else ','}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    return rf"^[-+]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d{{1,3}})?$|{_INFINITY}"


def may_have_decimal_comma(spelling: str) -> bool:
    return bool(re.match(_pattern(","), spelling))


class Numbers:
    """What some distinct spellings would be as numbers."""

    def __init__(self, text: Any, counts: Ints) -> None:
        self._plain = matches_regex(text, _PLAIN)
        self._is_tidy = not matches_regex(
            text.filter(~self._plain), r"^[^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?$"
        ).any()
        if not self._is_tidy:
            # Only the commonest sign is dropped, since the others would mean other units.
            sign = max(_SIGNS, key=lambda one: counts[matches_regex(text, f"[{one}]")].sum())
            for pattern, replacement in [(f"[{_SPACES}]*[{sign}][{_SPACES}]*", ""), *_TIDYING]:
                text = pc.replace_substring_regex(text, pattern, replacement)
        self._text = text
        self._fits = {
            ".": self._plain if self._is_tidy else matches_regex(text, _pattern(".")),
            ",": matches_regex(text, _pattern(",")) & (self._plain if self._is_tidy else True),
        }
        self.possible = self._fits["."] | self._fits[","]
        only = {
            mark: counts[fits & ~self._fits[",."[mark == ","]]].sum()
            for mark, fits in self._fits.items()
        }
        self.decimal = max(only, key=lambda mark: only[mark]) if any(only.values()) else None
        """The decimal mark, if some spelling leaves no choice."""
        self.are_identifiers = (
            bool(matches_regex(text, r"^(0\d+|\d{20,})$").any()) and self.decimal is None
        )

        self.are_identifiers |= not self._is_tidy and bool(
            matches_regex(text, _ADDRESS).mean() > 0.5
        )

    def doubt(self, semicolons: bool) -> Ambiguity | None:
        """1,234 is always in doubt. So is 1.234 among semicolons, which go with decimal commas."""
        unclear = self._text.filter(
            self.possible & matches_regex(self._text, "[.,]" if semicolons else ",")
        )
        if not len(unclear):
            return None
        return Ambiguity("decimal", unclear[0].as_py())

    def read(self, decimal: str) -> pd.Series:
        fits = self._fits[decimal]
        text = pc.if_else(fits, self._text, None)
        if not (self._is_tidy and decimal == "."):
            text = pc.replace_substring_regex(
                text, f"[{'.' if decimal == ',' else ','}{_SPACES}]", ""
            )
            text = pc.replace_substring(text, ",", ".")
        if matches_regex(text.filter(fits), r"^-?\d{1,19}$").all():
            try:
                return text.cast(pa.int64()).to_pandas(
                    types_mapper={pa.int64(): pd.Int64Dtype()}.get
                )
            except pa.ArrowInvalid:  # past 64 bits
                pass
        return text.cast(pa.float64()).to_pandas()
