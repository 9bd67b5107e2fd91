"""The fast path for columns written as programs write them: bare numbers and ISO dates.

Arrow casts these many times faster than the parsers match them. Whatever could be read in another
way is left to the parsers, so both paths give the same result.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.reading.numbers import may_have_decimal_comma

MISSING_TOKENS = [
    *("", "na", "n/a", "n.a.", "#n/a", "nan", "-nan"),
    *("null", "(null)", "<na>", "nat", "\\n"),
]
"""What stands for a missing value in any column, in lower case."""

_CASED_MISSING_TOKENS = {"NaN", "NaT", *MISSING_TOKENS, *map(str.upper, MISSING_TOKENS)}
_PILOT_SAMPLE_CELLS = 50
"""How many cells decide whether a cast is tried.

More would spare a few casts that fail, but these cells are inspected in Python.
"""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[\d.]+)?(?P<zone>Z|[-+][\d:]+)?)?")
_LENGTHS_WITHOUT_MINUTES = {len("2026-03-25 10"), len("2026-03-25 10Z")}
_INTEGER_BYTES = b"-0123456789"
_FLOAT_ONLY_BYTES = b".eE+"
_LONG_EXPONENT = r"[eE][-+]?\d{4}"


class PlainColumn(NamedTuple):
    """A column that Arrow has cast to numbers or timestamps."""

    values: Any
    has_decimal_point: bool = False
    """Whether its numbers prove that the decimal mark is a point."""


def as_plain(column: Any, decimal: str | None) -> PlainColumn | None:
    """Cast a chunked Arrow column of text to numbers or dates, or give None if it holds more."""
    pilot_sample = _first_values(column) or _first_values(pc.unique(column))
    if not pilot_sample:
        return None
    with suppress(pa.ArrowInvalid):  # a cell past the pilot sample is something else
        if date := _ISO_DATE.fullmatch(pilot_sample[0]):
            return _cast_to_dates(column, has_time_zone=bool(date["zone"]))
        if not "".join(pilot_sample).encode().translate(None, _INTEGER_BYTES + _FLOAT_ONLY_BYTES):
            return _cast_to_numbers(column, pilot_sample, decimal)
    return None


def _first_values(column: Any) -> list[str]:
    cells = column[:_PILOT_SAMPLE_CELLS].to_pylist()
    return [cell for cell in cells if cell not in _CASED_MISSING_TOKENS]


def _cast_to_dates(column: Any, has_time_zone: bool) -> PlainColumn | None:
    column = _missing_to_null(column, has_words=True)
    # Arrow would take a date that is cut short after the hour for a whole one.
    if _LENGTHS_WITHOUT_MINUTES & set(pc.unique(pc.binary_length(column)).to_pylist()):
        return None
    return PlainColumn(column.cast(pa.timestamp("us", "UTC" if has_time_zone else None)))


def _cast_to_numbers(
    column: Any, pilot_sample: list[str], decimal: str | None
) -> PlainColumn | None:
    non_integer_bytes, has_leading_zeros = _scan_bytes(column)
    has_words = bool(non_integer_bytes - set(_FLOAT_ONLY_BYTES))
    column = _missing_to_null(column, has_words)
    if has_words:
        non_integer_bytes, _ = _scan_bytes(column.drop_null())
    if not non_integer_bytes and not has_leading_zeros:
        return PlainColumn(column.cast(pa.int64()))
    has_other_text = bool(non_integer_bytes - set(_FLOAT_ONLY_BYTES))
    if decimal == "," or has_other_text or all(map(may_have_decimal_comma, pilot_sample)):
        return None
    has_exponents = bool(non_integer_bytes & set(b"eE"))
    if has_exponents and pc.any(pc.match_substring_regex(column, _LONG_EXPONENT)).as_py():
        return None  # a code such as 12E3456, which Arrow would read as infinity
    return PlainColumn(column.cast(pa.float64()), has_decimal_point=True)


def _scan_bytes(column: Any) -> tuple[set[int], bool]:
    """Which bytes occur that no integer has, and whether an integer has a leading zero.

    Of the bytes that no float has either, one for each chunk is reported.
    """
    non_integer_bytes: set[int] = set()
    has_leading_zeros = False
    for chunk in filter(len, column.chunks):
        _, offset_buffer, data_buffer = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, chunk.offset + len(chunk) + 1)
        offsets = offsets[chunk.offset :]
        content = data_buffer[: offsets[-1]].to_pybytes()
        rest = content[offsets[0] :].translate(None, _INTEGER_BYTES)
        non_integer_bytes.update(byte for byte in _FLOAT_ONLY_BYTES if byte in rest)
        non_integer_bytes.update(rest.translate(None, _FLOAT_ONLY_BYTES)[:1])
        if b"." not in rest:
            first_bytes = np.frombuffer(content, np.uint8)[offsets[:-1][np.diff(offsets) > 1]]
            has_leading_zeros |= bool((first_bytes == ord("0")).any())
    return non_integer_bytes, has_leading_zeros


def _missing_to_null(column: Any, has_words: bool) -> Any:
    """Make the missing values null. Where there are no words, only empty cells can be missing."""
    if has_words:
        is_missing = pc.is_in(column, pa.array(_CASED_MISSING_TOKENS))
    else:
        is_missing = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(is_missing, None, column) if pc.any(is_missing).as_py() else column
