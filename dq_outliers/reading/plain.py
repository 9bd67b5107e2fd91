"""The fast path for columns written as programs write them: bare numbers and ISO dates.

Arrow casts these many times faster than the parsers match them. Whatever could be read in another
way is left to the parsers, so both paths give the same result.
"""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.reading.markers import USUAL_MARKERS, Markers
from dq_outliers.reading.numbers import may_have_decimal_comma
from dq_outliers.reading.options import DateOrder
from dq_outliers.reading.survey import DateSurvey, NumberSurvey, Survey

_PILOT_SAMPLE_CELLS = 50
"""How many cells decide whether a cast is tried.

More would spare a few casts that fail, but these cells are inspected in Python.
"""
_DISTINCT_SAMPLE_CELLS = 1000
"""The cells among which distinct values are counted. A type only needs to show a few dozen."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[\d.]+)?(?P<zone>Z|[-+][\d:]+)?)?")
_LENGTHS_WITHOUT_MINUTES = {len("2026-03-25 10"), len("2026-03-25 10Z")}
_INTEGER_BYTES = b"-0123456789"
_FLOAT_ONLY_BYTES = b".eE+"
_LONG_EXPONENT = r"[eE][-+]?\d{4}"


class PlainCells(NamedTuple):
    """A column of a batch that is all numbers or all timestamps, missing values aside."""

    values: Any
    with_decimal_point: int = 0
    """About how many cells prove that the decimal mark is a point."""

    def survey(self) -> Survey:
        """The counts that the parsers would give, as far as they bear on the column's type."""
        values = self.values
        count = len(values) - values.null_count
        distinct = len(pc.unique(values[:_DISTINCT_SAMPLE_CELLS]))
        if pa.types.is_timestamp(values.type):
            valid = Counter(dict.fromkeys(get_args(DateOrder), count))
            dates = DateSurvey(valid, distinct, with_zone=count if values.type.tz else 0)
            return Survey(count, count, dates=dates)
        ends = pc.min_max(values).as_py().values() if pa.types.is_integer(values.type) else []
        numbers = NumberSurvey(
            count,
            distinct,
            Counter({".": self.with_decimal_point}),
            signs=Counter({"": count}),
            lengths=frozenset(len(str(end)) for end in ends),
        )
        return Survey(count, count, numbers=numbers)


def as_plain(column: Any, markers: Markers) -> PlainCells | None:
    """Cast a chunked Arrow column of text to numbers or dates, or give None if it holds more."""
    pilot_sample = _first_values(column, markers) or _first_values(pc.unique(column), markers)
    if not pilot_sample:
        return None
    with suppress(pa.ArrowInvalid):  # a cell past the pilot sample is something else
        if date := _ISO_DATE.fullmatch(pilot_sample[0]):
            return _cast_to_dates(_without(markers, column), has_time_zone=bool(date["zone"]))
        if not "".join(pilot_sample).encode().translate(None, _INTEGER_BYTES + _FLOAT_ONLY_BYTES):
            return _cast_to_numbers(column, pilot_sample, markers)
    return None


def _first_values(column: Any, markers: Markers) -> list[str]:
    cells = column[:_PILOT_SAMPLE_CELLS].to_pylist()
    return [cell for cell in cells if cell not in markers.anywhere]


def _cast_to_dates(column: Any, has_time_zone: bool) -> PlainCells | None:
    # Arrow would take a date that is cut short after the hour for a whole one.
    if _LENGTHS_WITHOUT_MINUTES & set(pc.unique(pc.binary_length(column)).to_pylist()):
        return None
    return PlainCells(column.cast(pa.timestamp("us", "UTC" if has_time_zone else None)))


def _cast_to_numbers(column: Any, pilot_sample: list[str], markers: Markers) -> PlainCells | None:
    found = _scan_bytes(column)
    if found.has_words or markers is not USUAL_MARKERS:
        column = _without(markers, column)
        found = _scan_bytes(column.drop_null())
    else:  # of the usual markers, only the empty cell is left
        column = _as_null(pc.equal(pc.binary_length(column), 0), column)
    if not found.non_integer_bytes and not found.has_leading_zeros:
        return PlainCells(column.cast(pa.int64()))
    if found.has_words or not found.points or all(map(may_have_decimal_comma, pilot_sample)):
        return None
    has_exponents = bool(found.non_integer_bytes & set(b"eE"))
    if has_exponents and pc.any(pc.match_substring_regex(column, _LONG_EXPONENT)).as_py():
        return None  # a code such as 12E3456, which Arrow would read as infinity
    return PlainCells(column.cast(pa.float64()), found.points)


class _Bytes(NamedTuple):
    non_integer_bytes: set[int]
    """Of those that no float has either, one for each chunk."""
    points: int
    has_leading_zeros: bool

    @property
    def has_words(self) -> bool:
        return bool(self.non_integer_bytes - set(_FLOAT_ONLY_BYTES))


def _scan_bytes(column: Any) -> _Bytes:
    non_integer_bytes: set[int] = set()
    points, has_leading_zeros = 0, False
    for chunk in filter(len, column.chunks):
        _, offset_buffer, data_buffer = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, chunk.offset + len(chunk) + 1)
        offsets = offsets[chunk.offset :]
        content = data_buffer[: offsets[-1]].to_pybytes()
        rest = content[offsets[0] :].translate(None, _INTEGER_BYTES)
        non_integer_bytes.update(byte for byte in _FLOAT_ONLY_BYTES if byte in rest)
        others = rest.translate(None, b".")
        non_integer_bytes.update(others.translate(None, _FLOAT_ONLY_BYTES)[:1])
        points += len(rest) - len(others)
        if b"." not in rest:
            first_bytes = np.frombuffer(content, np.uint8)[offsets[:-1][np.diff(offsets) > 1]]
            has_leading_zeros |= bool((first_bytes == ord("0")).any())
    return _Bytes(non_integer_bytes, points, has_leading_zeros)


def _without(markers: Markers, column: Any) -> Any:
    return _as_null(pc.is_in(column, pa.array(markers.anywhere, pa.string())), column)


def _as_null(is_missing: Any, column: Any) -> Any:
    return pc.if_else(is_missing, None, column) if pc.any(is_missing).as_py() else column
