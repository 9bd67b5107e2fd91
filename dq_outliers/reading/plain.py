"""Columns written as programs write them, which Arrow converts many times faster than patterns can.

Whatever could be read in another way is left to the patterns, so the result is the same.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.reading.numbers import may_have_decimal_comma

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "(null)", "<na>", "nat", "\\n"]

_GAPS = {"NaN", "NaT", *MISSING, *map(str.upper, MISSING)}
_GLANCE = 50
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[\d.]+)?(?P<zone>Z|[-+][\d:]+)?)?")
_BARE_HOUR = {len("2026-03-25 10"), len("2026-03-25 10Z")}
_INTEGER, _FLOAT = b"-0123456789", b".eE+"


class Plain(NamedTuple):
    values: Any
    has_point: bool = False
    """Its decimal mark can only be a point."""


def as_plain(column: Any, decimal: str | None) -> Plain | None:
    """A chunked Arrow column of text as numbers or dates, if that is all that it holds."""
    glance = [cell for cell in column[:_GLANCE].to_pylist() if cell not in _GAPS]
    glance = glance or [
        cell for cell in pc.unique(column)[:_GLANCE].to_pylist() if cell not in _GAPS
    ]
    try:
        if glance and (iso := _ISO.fullmatch(glance[0])):
            moment = pa.timestamp("us", "UTC" if iso["zone"] else None)
            column = _with_gaps(column, True)
            # Arrow would take a date that is cut short after the hour for a whole one.
            lengths = pc.unique(pc.binary_length(column)).to_pylist()
            return None if _BARE_HOUR & set(lengths) else Plain(column.cast(moment))
        if glance and not "".join(glance).encode().translate(None, _INTEGER + _FLOAT):
            return _numbers(column, glance, decimal)
    except pa.ArrowInvalid:
        pass
    return None


def _numbers(column: Any, glance: list[str], decimal: str | None) -> Plain | None:
    others, has_zeros = _survey(column)
    column = _with_gaps(column, has_words := bool(others - set(_FLOAT)))
    others = _survey(column.drop_null())[0] if has_words else others
    if not others and not has_zeros:
        return Plain(column.cast(pa.int64()))
    if decimal == "," or others - set(_FLOAT) or all(map(may_have_decimal_comma, glance)):
        return None
    if others & set(b"eE") and pc.any(pc.match_substring_regex(column, r"[eE][-+]?\d{4}")).as_py():
        return None
    return Plain(column.cast(pa.float64()), True)


def _survey(column: Any) -> tuple[set[int], bool]:
    """Which bytes occur that no integer has, and whether a cell starts with a needless zero."""
    others: set[int] = set()
    has_zeros = False
    for chunk in filter(len, column.chunks):
        _, offsets, buffer = chunk.buffers()
        edges = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        content = buffer[: edges[-1]].to_pybytes()
        rest = content[edges[0] :].translate(None, _INTEGER)
        others.update(byte for byte in _FLOAT if byte in rest)
        others.update(rest.translate(None, _FLOAT)[:1])
        if b"." not in rest:
            openings = np.frombuffer(content, np.uint8)[edges[:-1][np.diff(edges) > 1]]
            has_zeros |= bool((openings == ord("0")).any())
    return others, has_zeros


def _with_gaps(column: Any, has_words: bool) -> Any:
    gaps = pc.is_in(column, pa.array(_GAPS)) if has_words else pc.equal(pc.binary_length(column), 0)
    return pc.if_else(gaps, None, column) if pc.any(gaps).as_py() else column
