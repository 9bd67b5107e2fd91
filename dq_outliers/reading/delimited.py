"""Reads CSV and other delimited text. No row is dropped for having too few or too many fields."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dq_outliers import limits
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.row_names import LINE
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Ints
from dq_outliers.reading.grid import HEAD_ROWS, build_frame, filled_width, find_header
from dq_outliers.reading.values import Conventions

_DELIMITERS = [",", ";", "\t", "|"]
_NO_DELIMITER = "\x1f"
"""A character that text does not hold, with which to read a file of one column."""
_SENTINEL = "\x1eend\x1e"
"""The first cell of a row that is added at the end, and that only an unclosed quote can swallow."""
_HEAD_CHARACTERS, _HEAD_LINES = 1 << 22, 4 * HEAD_ROWS
"""How much text is searched for the header.

More allows longer rows and more line breaks within quotes, but is split in Python.
"""
_SNIFFED_CHARACTERS = 12_000
"""How much text the delimiter is detected from. More is surer, but the detector is slow."""
_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 1 << 22, 8_000
"""The size of the blocks that Arrow parses in parallel.

Smaller blocks share the work more evenly, but each makes one more chunk in every column.
"""


def read_delimited(text: str, delimiter: str | None, conventions: Conventions) -> pd.DataFrame:
    """Read delimited text into a frame indexed by line. With no `delimiter`, one is detected."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:_HEAD_CHARACTERS].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    delimiter = _detect_delimiter(head) if delimiter is None else _checked_delimiter(delimiter)
    try:
        header, header_line, width = _header_and_width(head, delimiter)
        if len(header) == 1:  # one column, so a comma in it is part of a value
            delimiter = _NO_DELIMITER
        start = sum(len(line) + 1 for line in head[:header_line])
        columns, field_counts, line_counts = _parse(text, start, delimiter, width, len(header))
    except csv.Error as error:
        raise InputError(f"it cannot be split into fields: {error}.") from None
    lines = header_line + 1 + np.cumsum(line_counts) - line_counts
    if not len(lines) or columns[0][-1].as_py() != _SENTINEL:
        raise InputError(
            f"the quote opened on line {lines[-1]:,} is never closed; the file may be cut short."
        )
    _check_quotes(text, delimiter, lines - 1, line_counts)
    conventions = conventions._replace(semicolon_delimited=delimiter == ";")
    columns = [column[:-1] for column in columns]  # without the sentinel row
    frame = build_frame(header, columns, lines[:-1], LINE, conventions, field_counts[:-1])
    replace(FileNotes.of(frame), delimiter=delimiter, header_line=header_line).attach(frame)
    return frame


def _checked_delimiter(delimiter: str) -> str:
    if delimiter in ("tab", "\\t"):
        return "\t"
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\n':
        raise InputError("the delimiter must be one character, or `tab`.")
    return delimiter


def _detect_delimiter(head: list[str]) -> str:
    lines = [line for line in head if line.strip()][:HEAD_ROWS]
    sample = "\n".join(lines)[:_SNIFFED_CHARACTERS]
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if len(candidates) == 1 and all(candidates[0] in line for line in lines):
        return candidates[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _header_and_width(head: list[str], delimiter: str) -> tuple[Sequence[str], int, int]:
    """The header's cells, the line on which it ends, and the usual number of fields below it."""
    reader = csv.reader(
        (line + "\n" for line in head), delimiter=delimiter, skipinitialspace=delimiter != " "
    )
    rows, last_lines = zip(
        *((row, reader.line_num) for row in islice(reader, HEAD_ROWS)), strict=True
    )
    position = find_header(rows)
    header = rows[position]
    widths = Counter(len(row) for row in rows[position + 1 :] if filled_width(row))
    width = len(header)
    if widths and len(header) > 1:
        width = max(widths, key=lambda one: widths[one])
    if max(width, len(header)) > limits.COLUMNS:
        raise InputError(f"it has more than the limit of {limits.COLUMNS:,} columns.")
    return header, last_lines[position], width


def _check_quotes(text: str, delimiter: str, starts: Ints, line_counts: Ints) -> None:
    """Refuse a row of several lines that a stray quote has made.

    Such a quote swallows the rows up to the next one, which is seldom at the end of a field.
    """
    is_multiline = line_counts > 1
    if not is_multiline.any():
        return
    lines = text.split("\n")
    for start, count in zip(
        starts[is_multiline].tolist(), line_counts[is_multiline].tolist(), strict=True
    ):
        row = "\n".join(lines[start : start + count])
        try:
            next(csv.reader([row], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"a stray quote on line {start + 1:,} swallows the next {count - 1:,} lines."
            ) from None


def _parse(
    text: str, start: int, delimiter: str, width: int, header_width: int
) -> tuple[list[Any], Ints, Ints]:
    """Split the text from the character `start` on, with the sentinel row added.

    Gives the columns of text, each row's number of fields, and each row's number of lines.
    """
    has_quotes = text.find('"', start) >= 0
    final_newline = "" if text.endswith("\n") else "\n"
    preamble = text[:start]
    if start > len(text):  # the header is the last line
        preamble += final_newline
    offset = len(preamble.encode())
    content = f"{text}{final_newline}{_SENTINEL}{delimiter * (width - 1)}\n".encode()
    if has_quotes and f'{delimiter} "' in text:  # Arrow allows no space before a quote
        content, offset = _requoted(content[offset:].decode(), delimiter).encode(), 0
    table, ragged_rows = _parse_with_arrow(content, offset, delimiter, width, has_quotes)
    columns = list(table.columns)
    field_counts = np.full(len(table) + len(ragged_rows), width)
    if ragged_rows or header_width > width:
        blank = pa.chunked_array([pa.repeat("", len(table))])
        columns += [blank for _ in range(width, header_width)]
        if ragged_rows:
            columns = _with_ragged_rows([*columns, blank], ragged_rows, delimiter, field_counts)
    line_counts = np.ones(len(field_counts), int)
    if has_quotes and content.count(b"\n", offset) != len(field_counts):
        for column in columns:
            line_counts += np.asarray(pc.count_substring(column, "\n"))
    return columns, field_counts, line_counts


def _parse_with_arrow(
    content: bytes, offset: int, delimiter: str, width: int, has_quotes: bool
) -> tuple[Any, dict[int, str]]:
    """An Arrow table of the rows that have `width` fields, and the text of the others by position."""
    names = [str(position) for position in range(width)]
    ragged_rows: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged_rows[row.number - 1] = row.text
        return "skip"

    def parse(in_parallel: bool) -> Any:
        block_size = max(_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width)
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[offset:]),
            pyarrow.csv.ReadOptions(
                column_names=names,
                use_threads=in_parallel,
                block_size=block_size if in_parallel else len(content) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if in_parallel else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    try:
        table = parse(in_parallel=True)
    except pa.ArrowInvalid:  # only on one thread can Arrow tell where the ragged rows are
        table = parse(in_parallel=False)
    return table, ragged_rows


def _requoted(text: str, delimiter: str) -> str:
    """The same rows, without spaces before their fields."""
    rewritten = io.StringIO()
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    csv.writer(rewritten, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return rewritten.getvalue()


def _with_ragged_rows(
    columns: list[Any], ragged_rows: dict[int, str], delimiter: str, field_counts: Ints
) -> list[Any]:
    """Put the ragged rows back in their places, and write their widths into `field_counts`.

    Short rows are padded with blanks, and the last column takes the surplus of long ones.
    """
    last = len(columns) - 1
    rows = [next(csv.reader([text], delimiter=delimiter), []) for text in ragged_rows.values()]
    positions = np.array(list(ragged_rows))
    field_counts[positions] = [len(row) for row in rows]
    padded = [[*row[:last], *[""] * (last - len(row)), "".join(row[last:])] for row in rows]
    regular_positions = np.delete(np.arange(len(field_counts)), positions)
    order = np.argsort(np.concatenate([regular_positions, positions]))
    return [
        pa.chunked_array([*column.chunks, pa.array(cells, pa.string())]).take(order)
        for column, cells in zip(columns, zip(*padded, strict=True), strict=True)
    ]
