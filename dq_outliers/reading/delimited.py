"""CSV and its kin. No row is dropped for having too few or too many fields."""

from __future__ import annotations

import csv
import io
from collections import Counter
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
from dq_outliers.reading.grid import HEAD_ROWS, filled_width, find_header, frame_of
from dq_outliers.reading.values import Conventions

_NO_DELIMITER = "\x1f"
_END = "\x1eend\x1e"
_DELIMITERS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 12_000
_BLOCK = 1 << 22


def read_delimited(text: str, delimiter: str | None, conventions: Conventions) -> pd.DataFrame:
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (
        len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\n'
    ):
        raise InputError("the delimiter must be one character, or `tab`.")
    head = text[: 1 << 22].split("\n", 4 * HEAD_ROWS)[: 4 * HEAD_ROWS]
    delimiter = delimiter or _sniff(head)
    try:
        reader = csv.reader(
            (line + "\n" for line in head), delimiter=delimiter, skipinitialspace=delimiter != " "
        )
        rows, ends = zip(
            *((row, reader.line_num) for row in islice(reader, HEAD_ROWS)), strict=True
        )
        at = find_header(rows)
        if len(rows[at]) == 1:  # one column, so a comma in it is part of a value
            delimiter = _NO_DELIMITER
        widths = Counter(len(row) for row in rows[at + 1 :] if filled_width(row))
        width = (
            max(widths, key=lambda one: widths[one])
            if widths and len(rows[at]) > 1
            else len(rows[at])
        )
        if max(width, len(rows[at])) > limits.COLUMNS:
            raise InputError(f"it has more than the limit of {limits.COLUMNS:,} columns.")
        start = sum(len(line) + 1 for line in head[: ends[at]])
        columns, fields, spans = _parse(text, start, delimiter, width, len(rows[at]))
    except csv.Error as error:
        raise InputError(f"it cannot be split into fields: {error}.") from None
    lines = ends[at] + 1 + np.cumsum(spans) - spans
    if not len(lines) or columns[0][-1].as_py() != _END:
        raise InputError(
            f"the quote opened on line {lines[-1]:,} is never closed; the file may be cut short."
        )
    _check_quotes(text, delimiter, lines - 1, spans)
    conventions = conventions._replace(semicolons=delimiter == ";")
    columns = [column[:-1] for column in columns]
    frame = frame_of(rows[at], columns, lines[:-1], LINE, conventions, fields[:-1])
    replace(FileNotes.of(frame), delimiter=delimiter, header_line=ends[at]).attach(frame)
    return frame


def _check_quotes(text: str, delimiter: str, starts: Ints, spans: Ints) -> None:
    """A stray quote swallows the rows up to the next one, and then seldom ends where a field does."""
    if (spans == 1).all():
        return
    lines = text.split("\n")
    for start, span in zip(starts[spans > 1].tolist(), spans[spans > 1].tolist(), strict=True):
        try:
            next(
                csv.reader(
                    ["\n".join(lines[start : start + span])],
                    delimiter=delimiter,
                    skipinitialspace=True,
                    strict=True,
                )
            )
        except csv.Error:
            raise InputError(
                f"a stray quote on line {start + 1:,} swallows the next {span - 1:,} lines."
            ) from None


def _sniff(head: list[str]) -> str:
    lines = [line for line in head if line.strip()][:HEAD_ROWS]
    sample = "\n".join(lines)
    sample = sample[: max(_SNIFFED_CHARACTERS, sample.rfind("\n", 0, _SNIFFED_CHARACTERS))]
    found = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if len(found) == 1 and all(found[0] in line for line in lines):  # there is no choice to make
        return found[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=_DELIMITERS)
    return (dialect.delimiter if dialect else None) or ","


def _parse(
    text: str, start: int, delimiter: str, width: int, named: int
) -> tuple[list[Any], Ints, Ints]:
    """From `start` on: columns of text, each row's number of fields, and how many lines it takes.

    A last row is added, which only an unclosed quote can swallow.
    """
    has_quotes, ending = text.find('"', start) >= 0, "" if text.endswith("\n") else "\n"
    start = len(f"{text[:start]}{ending if start > len(text) else ''}".encode())
    content = f"{text}{ending}{_END}{delimiter * (width - 1)}\n".encode()
    if has_quotes and f'{delimiter} "' in text:  # Arrow knows no space before a quote
        content, start = _requoted(content[start:].decode(), delimiter).encode(), 0
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    def parsed(in_blocks: bool) -> Any:
        names, size = [str(at) for at in range(width)], max(_BLOCK, 8_000 * width)
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            pyarrow.csv.ReadOptions(
                column_names=names,
                use_threads=in_blocks,
                block_size=size if in_blocks else len(content) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if in_blocks else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    try:
        table = parsed(in_blocks=True)
    except pa.ArrowInvalid:  # only on one thread can Arrow tell where the odd rows are
        table = parsed(in_blocks=False)
    blank = pa.chunked_array([pa.repeat("", len(table))]) if odd or named > width else None
    columns = [*table.columns, *[blank] * (named - width)]
    fields = np.full(len(table) + len(odd), width)
    if odd:
        columns = _with_odd_rows([*columns, blank], odd, delimiter, fields)
    spans = np.ones(len(fields), int)
    if has_quotes and content.count(b"\n", start) != len(fields):
        for column in columns:
            spans += np.asarray(pc.count_substring(column, "\n"))
    return columns, fields, spans


def _requoted(text: str, delimiter: str) -> str:
    rewritten = io.StringIO()
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    csv.writer(rewritten, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return rewritten.getvalue()


def _with_odd_rows(
    columns: list[Any], odd: dict[int, str], delimiter: str, fields: Ints
) -> list[Any]:
    """Put back the rows of another width. The last column takes whatever is left over."""
    width = len(columns)
    rows = [next(csv.reader([text], delimiter=delimiter), []) for text in odd.values()]
    places = np.array(list(odd))
    fields[places] = [len(row) for row in rows]
    fitted = [
        [*row[: width - 1], *[""] * (width - 1 - len(row)), "".join(row[width - 1 :])]
        for row in rows
    ]
    order = np.argsort(np.concatenate([np.delete(np.arange(len(fields)), places), places]))
    return [
        pa.chunked_array([*column.chunks, pa.array(cells, pa.string())]).take(order)
        for column, cells in zip(columns, zip(*fitted, strict=True), strict=True)
    ]
