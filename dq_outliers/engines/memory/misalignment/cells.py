"""Reads a column as a text file would hold it, as numbers, words and blanks, whatever its dtype."""

from __future__ import annotations

from string import ascii_lowercase, digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.hashing import text_bytes
from dq_outliers.engines.memory.misalignment.tokens import Cells, Text
from dq_outliers.engines.text import DATE_PATTERN, NUMBER_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Ints

# Classes of characters, as bit flags.
_SEPARATOR, _LOWER_CASE, _DIGIT, _STARTS_NUMBER = 1, 2, 4, 8
_CHARACTERS_BY_FLAG = {
    _SEPARATOR: " -/:@",
    _LOWER_CASE: ascii_lowercase,
    _DIGIT: digits,
    _STARTS_NUMBER: f"{digits}+-.",
}
_FLAGS_BY_BYTE = bytes(
    sum(flag for flag, characters in _CHARACTERS_BY_FLAG.items() if chr(byte) in characters)
    for byte in range(256)
)

_SHAPE_FLAGS = _SEPARATOR | _LOWER_CASE | _DIGIT
"""A word's shape has these flags in its low bits, and its length class above them."""
_LENGTH_EDGES = (2, 3, 4, 6, 9, 14, 22)
"""Where each length class starts. The tokens have room for eight classes.

Closer edges tell short codes apart; wider ones tell long texts apart.
"""
_LENGTH_CLASSES = np.searchsorted(_LENGTH_EDGES, np.arange(_LENGTH_EDGES[-1] + 1), "right")
_DATE_SHAPE = _SHAPE_FLAGS
"""The shape of one character that is in all three classes, which no word can have."""


def cells_of(column: PandasColumn) -> Cells:
    """The column's cells. Text that spells a number counts as one, and all dates count as one word.

    One slid row can turn a whole column into text, so the dtype must make no difference.
    """
    if column.type.kind not in ORDERED or column.type_mismatches is not None:
        return _parsed(column)
    if column.type.kind == "date":
        codes = np.where(column.missing(), np.int8(-1), np.int8(0))
        return Cells(None, Text(codes, pa.array([""], pa.large_string()), np.array([_DATE_SHAPE])))
    return Cells(np.ascontiguousarray(column.absolute_floats()))


def _parsed(column: PandasColumn) -> Cells:
    """Classify each distinct value by its text."""
    codes, values = column.codes()
    text = pc.utf8_trim_whitespace(arrow_strings(values))
    lengths = np.asarray(pc.utf8_length(text))
    first_flags, all_flags = _character_flags(text)

    may_be_numeric = ((first_flags & _STARTS_NUMBER) != 0) & (lengths > 0)
    candidates = text.filter(may_be_numeric)
    is_number, is_date = np.zeros((2, len(text)), bool)
    is_number[may_be_numeric] = matches_regex(candidates, NUMBER_PATTERN)
    is_date[may_be_numeric] = matches_regex(candidates, DATE_PATTERN)

    # Arrays indexed by code get one more entry, which the code -1 of a missing value selects.
    numbers = np.full(len(text) + 1, np.nan)
    numbers[:-1][is_number] = np.asarray(text.filter(is_number).cast(pa.float64()))
    is_word = np.append(~is_number & (lengths > 0), False)
    word_codes = codes if is_word[:-1].all() else np.where(is_word[codes], codes, -1)

    length_classes = _LENGTH_CLASSES.take(lengths, mode="clip")
    shapes = (length_classes << _SHAPE_FLAGS.bit_length()) | (all_flags & _SHAPE_FLAGS)
    shapes[is_date] = _DATE_SHAPE
    spellings = pc.utf8_lower(pc.if_else(is_date, "", text) if is_date.any() else text)
    return Cells(numbers[codes] if is_number.any() else None, Text(word_codes, spellings, shapes))


def _character_flags(text: Any) -> tuple[Ints, Ints]:
    """The flags of each string's first byte, and those of all its bytes together.

    A table of bytes makes MisalignedRows twice as fast on unique text as regular expressions do.
    """
    offsets, content = text_bytes(text)
    flags = np.frombuffer(content.translate(_FLAGS_BY_BYTE) + b"\0", np.uint8)
    return flags[offsets[:-1]], np.bitwise_or.reduceat(flags, offsets)[:-1]
