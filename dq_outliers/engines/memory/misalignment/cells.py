"""A column seen without its dtype: as cells for comparing columns, or as a few classes."""

from __future__ import annotations

from string import ascii_lowercase, digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.memory.hashing import text_bytes
from dq_outliers.engines.memory.misalignment.tokens import Cells, Text
from dq_outliers.engines.text import DATE_PATTERN, NUMBER_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Ints

_DATE_SHAPE = 7  # one character cannot be a digit, a letter and a mark, so no word has this shape
_LENGTH_CLASSES = np.searchsorted([2, 3, 4, 6, 9, 14, 22], np.arange(23), "right")
_OPENS_A_NUMBER = 8
_MEMBERS = {1: " -/:@", 2: ascii_lowercase, 4: digits, _OPENS_A_NUMBER: f"{digits}+-."}
_CLASSES = bytes(sum(bit for bit, some in _MEMBERS.items() if chr(at) in some) for at in range(256))


def cells_of(column: Column) -> Cells:
    """Text that spells a number counts as one, since a slid row makes a whole column text."""
    if column.type.kind == "date" and column.type_mismatches is None:  # as it would be among text
        spelling = pa.array([""], pa.large_string())
        return Cells(
            None, Text(-column.missing().astype(np.int8), spelling, np.array([_DATE_SHAPE]))
        )
    if column.type.kind in ORDERED and column.type_mismatches is None:
        return Cells(np.ascontiguousarray(column.absolute_floats()))
    codes, values = column.codes()
    text = pc.utf8_trim_whitespace(arrow_strings(values))
    lengths, (openings, classes) = np.asarray(pc.utf8_length(text)), _characters(text)
    is_number, is_date = np.zeros((2, len(text)), bool)
    numeric = text.filter(may_be := (openings & _OPENS_A_NUMBER > 0) & (lengths > 0))
    is_number[may_be], is_date[may_be] = (
        matches_regex(numeric, NUMBER_PATTERN),
        matches_regex(numeric, DATE_PATTERN),
    )
    numbers = np.full(len(text) + 1, np.nan)
    numbers[:-1][is_number] = np.asarray(text.filter(is_number).cast(pa.float64()))
    shapes = 8 * _LENGTH_CLASSES.take(lengths, mode="clip") + (classes & 7)
    shapes[is_date] = _DATE_SHAPE
    spellings = pc.utf8_lower(pc.if_else(is_date, "", text) if is_date.any() else text)
    is_word = np.append(~is_number & (lengths > 0), False)
    words = codes if is_word[:-1].all() else np.where(is_word[codes], codes, -1)
    return Cells(numbers[codes] if is_number.any() else None, Text(words, spellings, shapes))


def _characters(text: Any) -> tuple[Ints, Ints]:
    """The classes of each text's first byte, and of all its bytes. Patterns take ten times as long."""
    starts, content = text_bytes(text)
    classes = np.frombuffer(content.translate(_CLASSES) + b"\0", np.uint8)
    return classes[starts[:-1]], np.bitwise_or.reduceat(classes, starts)[:-1]
