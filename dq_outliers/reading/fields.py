"""Splits delimited text into fields. No row is dropped for having too few or too many."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dq_outliers.numerics.arrays import Ints

_SENTINEL = "\x1eend\x1e"
"""The first cell of a row that is added at the end, and that only an unclosed quote can swallow."""
_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 1 << 22, 8_000
"""The size of the blocks that Arrow parses in parallel.

Smaller blocks share the work more evenly, but each makes one more chunk in every column.
"""


@dataclass(frozen=True)
class Dialect:
    """How fields are set apart. Python's `csv` is not used, as it refuses a field past 128 kB."""

    delimiter: str
    quote: str | None = '"'
    is_aligned: bool = False
    """Whether any run of spaces and tabs is one delimiter, which is then a space."""

    @cached_property
    def _quoted(self) -> str:
        """A pattern for a quoted field, up to its closing quote."""
        quote = self.quote
        return f"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+" if quote else "(?!)"

    @cached_property
    def _field(self) -> re.Pattern[str]:
        rest = f"[^{re.escape(self.delimiter)}\\n]*"
        return re.compile(f"(?:(?P<quoted>{self._quoted}){self.quote}?)?(?P<rest>{rest})")

    def tidied(self, text: str) -> str:
        """The same lines without the spaces that only pad fields, which Arrow does not allow."""
        whole_field = f"({self._quoted}{self.quote}?)"
        if self.is_aligned:
            pattern = rf"(?m)(?<!\S){whole_field}|^[ \t]+|[ \t]+$|([ \t]+)"
            return re.sub(pattern, lambda found: " " if found[2] else found[1] or "", text)
        has_quotes = self.quote and self.quote in text  # which is far quicker to rule out
        if has_quotes and self.delimiter != " " and f"{self.delimiter} {self.quote}" in text:
            return re.sub(f"(?m)(^|{re.escape(self.delimiter)}) *{whole_field}", r"\1\2", text)
        return text

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        """Each row of some whole lines, with its number of lines. For a few rows, as it is slow."""
        start = 0
        while start < len(text):
            end = text.index("\n", start)
            if self.quote and self.quote in text[start:end]:
                fields = list(self._fields(text, start))
                cells, end = [self._unquoted(one) for one in fields], fields[-1].end()
            else:
                cells = text[start:end].split(self.delimiter)
            yield cells, text.count("\n", start, end) + 1
            start = end + 1

    def has_text_after_a_quote(self, row: str) -> bool:
        """Whether a quoted field goes on past its closing quote, as no program writes it."""
        return any(one["quoted"] and one["rest"].strip() for one in self._fields(row, 0))

    def _fields(self, text: str, start: int) -> Iterator[re.Match[str]]:
        while field := self._field.match(text, start):
            yield field
            if not text.startswith(self.delimiter, field.end()):
                return
            start = field.end() + 1

    def _unquoted(self, field: re.Match[str]) -> str:
        quote = self.quote or ""
        return (field["quoted"] or "")[1:].replace(2 * quote, quote) + field["rest"]


class Fields(NamedTuple):
    """The complete rows of some text."""

    columns: list[Any]
    """Chunked Arrow arrays of text. Short rows are padded with empty cells."""
    field_counts: Ints
    line_counts: Ints
    has_surplus: Any
    """Which rows have text in a field past the last column."""


def split_fields(text: str, dialect: Dialect, width: int, usual_count: int) -> Fields:
    """Split whole lines into `width` columns. A last row whose quote is still open is left out.

    Rows of `usual_count` fields are split by Arrow, and the others in Python.
    """
    has_quotes = bool(dialect.quote and dialect.quote in text)
    # Without quotes there is no need to copy the text for a sentinel, unless there is no row.
    end = -1 if has_quotes or not text else None
    content = (
        f"{text}{_SENTINEL}{dialect.delimiter * (usual_count - 1)}\n" if end else text
    ).encode()
    table, unusual = _split_with_arrow(content, dialect, usual_count, has_quotes)
    columns = list(table.columns)
    columns += [pa.chunked_array([pa.repeat("", len(table))])] * (width + 1 - len(columns))
    field_counts = np.full(len(table) + len(unusual), usual_count)
    if unusual:
        columns = _with_unusual_rows(columns, unusual, dialect, field_counts)
    line_counts = np.ones(len(field_counts), int)
    if has_quotes and content.count(b"\n") != len(field_counts):
        for column in columns:
            line_counts += np.asarray(pc.count_substring(column, "\n"))
    has_surplus = np.zeros(len(field_counts), bool)
    if unusual or usual_count > width:
        for column in columns[width:]:
            has_surplus |= is_filled(column)
    # This leaves out the sentinel, or the row that swallowed it.
    complete = [column[:end] for column in columns[:width]]
    return Fields(complete, field_counts[:end], line_counts[:end], has_surplus[:end])


def is_filled(column: Any) -> Any:
    """Which cells of an Arrow column hold more than white space."""
    if pa.types.is_struct(column.type):  # the text and the fractions of a sheet
        return is_filled(column.flatten()[0])
    if not pa.types.is_string(column.type):
        return np.asarray(column.is_valid())
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0


def empty_rows(columns: list[Any], row_count: int) -> Ints:
    """The positions of the rows that have no filled cell. Most are ruled out by their first."""
    rows = np.arange(row_count)
    for column in columns:
        if len(rows):
            rows = rows[~is_filled(column if len(rows) == row_count else column.take(rows))]
    return rows


def _split_with_arrow(
    content: bytes, dialect: Dialect, width: int, has_quotes: bool
) -> tuple[Any, dict[int, str]]:
    """An Arrow table of the rows that have `width` fields, and the text of the others by position."""
    names = [str(position) for position in range(width)]
    unusual: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        unusual[row.number - 1] = row.text
        return "skip"

    def split(in_parallel: bool) -> Any:
        block_size = max(_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width)
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names,
                use_threads=in_parallel,
                block_size=block_size if in_parallel else len(content) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if in_parallel else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    try:
        return split(in_parallel=True), {}
    except pa.ArrowInvalid:  # only on one thread can Arrow tell where the other rows are
        return split(in_parallel=False), unusual


def _with_unusual_rows(
    columns: list[Any], unusual: dict[int, str], dialect: Dialect, field_counts: Ints
) -> list[Any]:
    """Put the rows that Arrow set aside back in their places, and their widths in `field_counts`.

    Short rows are padded with blanks, and the last column takes the surplus of long ones.
    """
    last = len(columns) - 1
    rows = [next(dialect.rows(text + "\n"))[0] for text in unusual.values()]
    positions = np.array(list(unusual))
    field_counts[positions] = [len(row) for row in rows]
    padded = [[*row[:last], *[""] * (last - len(row)), "".join(row[last:])] for row in rows]
    usual_positions = np.delete(np.arange(len(field_counts)), positions)
    order = np.argsort(np.concatenate([usual_positions, positions]))
    return [
        pa.chunked_array([*column.chunks, pa.array(cells, pa.string())]).take(order)
        for column, cells in zip(columns, zip(*padded, strict=True), strict=True)
    ]
