"""A column seen without its dtype: as cells for comparing columns, or as a few classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers import wording
from dq_outliers.engines.column import Column
from dq_outliers.engines.types import ORDERED, in_python
from dq_outliers.numerics.arrays import Ints, greatest
from dq_outliers.numerics.tokens import Cells, Text

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
DATE_LIKE = r"^(\d{4}[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d\d)"
_DATE_SHAPE = 7  # one character cannot be a digit, a letter and a mark, so no word has this shape
_LENGTHS = [2, 3, 4, 6, 9, 14, 22]


def as_text(values: Any) -> Any:
    """Distinct values as an Arrow array of strings."""
    if isinstance(values.dtype, pd.StringDtype | pd.ArrowDtype) and values.dtype.kind in "OU":
        return pa.table({"text": values.array})[0].cast(pa.large_string()).combine_chunks()
    return pa.array([str(value).encode(errors="replace") for value in values], pa.large_string())


def matching(text: Any, pattern: str) -> Any:
    return np.asarray(pc.match_substring_regex(text, pattern))


def cells_of(column: Column) -> Cells:
    """Text that spells a number counts as one, since a slid row makes a whole column text."""
    if column.type.kind == "date" and column.strays is None:  # as it would be among text
        date = Text(
            -column.missing().astype(np.int8), np.zeros(1, np.int64), np.array([_DATE_SHAPE])
        )
        return Cells(np.full(len(date.codes), np.nan), date)
    if column.type.kind in ORDERED and column.strays is None:
        return Cells(
            column.floats() + column.units.origin if column.units.origin else column.floats()
        )
    codes, values = column.codes()
    text = pc.utf8_trim_whitespace(as_text(values))
    is_number, lengths = matching(text, NUMBER), np.asarray(pc.utf8_length(text))
    numbers = np.full(len(text) + 1, np.nan)
    numbers[:-1][is_number] = np.asarray(text.filter(is_number).cast(pa.float64()))
    shapes = np.searchsorted(_LENGTHS, lengths, "right")
    for pattern in (r"\d", r"[a-z]", r"[ \-/:@]"):
        shapes = 2 * shapes + matching(text, pattern)
    is_word, is_date = ~is_number & (lengths > 0), matching(text, DATE_LIKE)
    shapes[is_date] = _DATE_SHAPE
    hashes, spelt = np.zeros(len(text), np.int64), is_word & ~is_date
    words = np.asarray(pc.utf8_lower(text.filter(spelt)), object)
    hashes[spelt] = pd.util.hash_array(words, categorize=False).view(np.int64)
    is_word = np.append(is_word, False)
    return Cells(numbers[codes], Text(np.where(is_word[codes], codes, -1), hashes, shapes))


class Classes(NamedTuple):
    """Each row's class, and what each class is, as in "is 3 to 7". Class 0 is missing."""

    codes: Ints
    labels: list[str]


def classes_of(column: Column, most: int) -> Classes:
    """Quantile bins for many ordered values; otherwise the commonest values and the rest."""
    if column.type.kind in ORDERED:
        values = column.floats()
        present = ~np.isnan(values)
        if len(np.unique(values[present])) > most:
            edges = np.unique(np.quantile(values[present], np.arange(most) / most, method="lower"))
            ends = [column.units.restore(edge) for edge in [*edges, values[present].max()]]
            labels = [f"is {wording.span(*ends[at : at + 2])}" for at in range(len(edges))]
            codes = np.where(present, np.searchsorted(edges, values, "right"), 0)
            return Classes(codes, ["is missing", *labels])
    codes, distinct = column.codes()
    common = greatest(np.bincount(codes + 1, minlength=len(distinct) + 1)[1:], 2 * most)
    lookup = np.append(np.full(len(distinct), len(common) + 1), 0)
    lookup[common] = np.arange(1, len(common) + 1)
    labels = [f"is {wording.cell(in_python(distinct[at]))}" for at in common]
    return Classes(lookup[codes], ["is missing", *labels, "has a rarer value"])
