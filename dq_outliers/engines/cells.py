"""A column seen without its dtype: as cells for comparing columns, or as a few classes."""

from __future__ import annotations

from string import ascii_lowercase, digits
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers import wording
from dq_outliers.engines.column import Column, as_text
from dq_outliers.engines.types import ORDERED, in_python
from dq_outliers.numerics.arrays import Ints, greatest
from dq_outliers.numerics.hashing import text_bytes
from dq_outliers.numerics.tokens import Cells, Text

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
DATE_LIKE = r"^(\d{4}[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d\d)"
_DATE_SHAPE = 7  # one character cannot be a digit, a letter and a mark, so no word has this shape
_LENGTH_CLASSES = np.searchsorted([2, 3, 4, 6, 9, 14, 22], np.arange(23), "right")
_OPENS_A_NUMBER = 8
_MEMBERS = {1: " -/:@", 2: ascii_lowercase, 4: digits, _OPENS_A_NUMBER: f"{digits}+-."}
_CLASSES = bytes(sum(bit for bit, some in _MEMBERS.items() if chr(at) in some) for at in range(256))


def matching(text: Any, pattern: str) -> Any:
    return np.asarray(pc.match_substring_regex(text, pattern))


def cells_of(column: Column) -> Cells:
    """Text that spells a number counts as one, since a slid row makes a whole column text."""
    if column.type.kind == "date" and column.strays is None:  # as it would be among text
        spelling = pa.array([""], pa.large_string())
        return Cells(
            None, Text(-column.missing().astype(np.int8), spelling, np.array([_DATE_SHAPE]))
        )
    if column.type.kind in ORDERED and column.strays is None:
        return Cells(np.ascontiguousarray(column.from_zero()))
    codes, values = column.codes()
    text = pc.utf8_trim_whitespace(as_text(values))
    lengths, (openings, classes) = np.asarray(pc.utf8_length(text)), _characters(text)
    is_number, is_date = np.zeros((2, len(text)), bool)
    numeric = text.filter(may_be := (openings & _OPENS_A_NUMBER > 0) & (lengths > 0))
    is_number[may_be], is_date[may_be] = matching(numeric, NUMBER), matching(numeric, DATE_LIKE)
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


class Classes(NamedTuple):
    """Each row's class, and what each class is, as in "is 3 to 7". Class 0 is missing."""

    codes: Ints
    labels: list[str]


def classes_of(column: Column, most: int) -> Classes:
    """Quantile bins for many ordered values; otherwise the commonest values and the rest."""
    if column.type.kind in ORDERED:
        values = column.floats()
        present = ~np.isnan(values)
        ordered = np.sort(values[present])
        if np.count_nonzero(ordered[1:] != ordered[:-1]) >= most:
            edges = np.unique(ordered[(np.arange(most) / most * (len(ordered) - 1)).astype(int)])
            ends = [column.units.restore(edge) for edge in [*edges, ordered[-1]]]
            labels = [f"is {wording.span(*ends[at : at + 2])}" for at in range(len(edges))]
            codes = np.where(present, np.searchsorted(edges, values, "right"), 0)
            return Classes(codes, ["is missing", *labels])
    codes, distinct = column.codes()
    common = greatest(np.bincount(codes + 1, minlength=len(distinct) + 1)[1:], 2 * most)
    lookup = np.append(np.full(len(distinct), len(common) + 1), 0)
    lookup[common] = np.arange(1, len(common) + 1)
    labels = [f"is {wording.cell(in_python(distinct[at]))}" for at in common]
    return Classes(lookup[codes], ["is missing", *labels, "has a rarer value"])
