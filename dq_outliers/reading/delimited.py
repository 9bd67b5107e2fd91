"""CSV and other delimited text: finds its dialect and header, and gives its rows with their lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np

from dq_outliers import limits
from dq_outliers.engines.row_names import LINE
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Ints
from dq_outliers.reading.batches import Batch, Emptiness, Records
from dq_outliers.reading.fields import Dialect, Fields, empty_rows, split_fields
from dq_outliers.reading.header import HEAD_ROWS, cell_kind, filled_width, find_layout
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.size import SizeLimits, check_columns
from dq_outliers.reading.text import TextFile

_DELIMITERS = [",", ";", "\t", "|"]
_RARE_DELIMITERS = {"space": None, ":": ":", "^": "^", "~": "~", "$'\\x01'": "\x01"}
"""Never guessed, as values hold them too. Each is as a shell takes it, and as `str.split` does."""
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_NO_DELIMITER = "\x1f"
"""A character that text does not hold, with which to read a file of one column."""
_HEAD_CHARACTERS = 1 << 21
"""How much text is searched for the header. More allows longer rows, but is split in Python."""
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 12_000
"""How much text the delimiter is detected from. More is surer, but the detector is slow."""
_MOST_WORDS = 3
"""Text with a number, and always more words than this, is no name or address."""
_AGREEING_LINES = 0.8
"""The share of lines that a rare delimiter must split alike. Lower would refuse more prose."""


class _Evidence(IntEnum):
    """That the lines of a quoted cell are rows which a stray quote has swallowed."""

    NONE = 0
    WEAK = 1
    """Two lines of text have the right number of delimiters, as an address may by chance."""
    STRONG = 2


class DelimitedRecords(Records):
    """The rows below the header."""

    place_name = LINE

    def __init__(self, text: TextFile, options: ReadOptions, size_limits: SizeLimits) -> None:
        self._text, self._size_limits = text, size_limits
        self._trusts_quotes, self._doubts_a_quote = options.quote is not None, False
        head = next(text.blocks(_HEAD_CHARACTERS))
        self._dialect = dialect = _dialect(head, options)
        above = options.header if isinstance(options.header, int) else 0
        found = list(islice(dialect.rows(dialect.tidied(head)), above + HEAD_ROWS))
        rows = [row for row, _ in found]
        check_columns(max(map(len, rows)))
        first_lines = np.cumsum([1, *(line_count for _, line_count in found)]).tolist()
        layout = find_layout(rows, first_lines[:-1], LINE, options)
        self._first_line = first_lines[layout.first_row]
        self.labels, self.remarks = layout.labels, layout.remarks
        self.is_headerless = layout.is_headerless
        self.favours_decimal_comma = dialect.delimiter == ";"
        body = [row for row in rows[layout.first_row :] if filled_width(row)]
        counts = Counter(map(len, body)).most_common(1)
        self._usual_count = counts[0][0] if counts else len(self.labels)
        if len(self.labels) == 1 and layout.header_fields == 1:
            # One column, so a comma in it is part of a value.
            self._dialect, self._usual_count = Dialect(_NO_DELIMITER, dialect.quote), 1
            if options.delimiter is None:
                _refuse_rare_delimiter([",".join(row) for row in rows if filled_width(row)])

    def batches(self, *, with_typed: bool = True) -> Iterator[Batch]:
        """A batch for each block of text. A row that goes on in the next block waits for it."""
        line, unfinished = self._first_line, ""
        blocks = self._text.blocks(first_line=line)
        # A header alone still makes a batch.
        for block in chain([next(blocks, "")], blocks):
            text, width = self._dialect.tidied(unfinished + block), len(self.labels)
            line_count = text.count("\n")
            self._size_limits.check_shape(line + line_count, max(width, self._usual_count))
            fields = split_fields(text, self._dialect, width, self._usual_count)
            yield self._batch(text, fields, line)
            finished = int(fields.line_counts.sum())
            line += finished
            unfinished = text.split("\n", finished)[-1] if finished < line_count else ""
            if len(unfinished) > limits.RECORD_CHARACTERS:
                break
        if unfinished:
            raise InputError(
                f"the quote opened on line {line:,} is never closed. The file may be cut short;"
                " if its quotes are part of the text, give --quote none."
            )

    def _batch(self, text: str, fields: Fields, first_line: int) -> Batch:
        columns, field_counts, line_counts, has_surplus = fields
        starts = np.cumsum(line_counts) - line_counts
        if not self._trusts_quotes and (line_counts > 1).any():
            self._refuse_stray_quotes(text.split("\n"), starts, line_counts, first_line)
        places = first_line + starts
        is_ragged = has_surplus | (field_counts < len(columns))
        empty = empty_rows(columns, len(starts))
        empty = empty[~has_surplus[empty]]
        is_ragged[empty] = False
        ragged = np.column_stack([places[is_ragged], field_counts[is_ragged]]).tolist()
        emptiness = None
        if len(empty):
            lines = text.split("\n")
            is_blank = np.array([not lines[start].strip(" ") for start in starts[empty].tolist()])
            emptiness = np.zeros(len(starts), np.int8)
            emptiness[empty] = np.where(is_blank, Emptiness.BLANK, Emptiness.DELIMITED)
            if len(columns) > 1 and is_blank.any():  # a record would have its delimiters
                is_row = emptiness != Emptiness.BLANK
                columns = [column.filter(is_row) for column in columns]
                places, emptiness = places[is_row], None if is_blank.all() else emptiness[is_row]
        return Batch(len(places), dict(enumerate(columns)), {}, places, emptiness, ragged)

    def _refuse_stray_quotes(
        self, lines: list[str], starts: Ints, line_counts: Ints, first_line: int
    ) -> None:
        """Refuse a row of several lines that a stray quote has made.

        Such a quote swallows the rows up to the next one. If that is at the end of a field, as an
        inch mark is, only this gives it away: every cell of several lines is made of whole rows.
        """
        spans = np.column_stack([starts, starts + line_counts])[line_counts > 1].tolist()
        long_rows = {start: lines[start:stop] for start, stop in spans}
        stray = [
            start
            for start, row in long_rows.items()
            if self._dialect.has_text_after_a_quote("\n".join(row))
        ]
        if not stray:
            evidence = min(map(self._evidence_of_rows, long_rows.values()))
            if evidence is _Evidence.STRONG:
                stray = list(long_rows)
            elif evidence is _Evidence.WEAK and not self._doubts_a_quote:
                self._doubts_a_quote = True
                self.remarks = [
                    *self.remarks,
                    f"The quoted cell on line {first_line + min(long_rows):,} has two lines that"
                    " each could be a row; see --quote.",
                ]
        if stray:
            swallowed = len(long_rows[stray[0]]) - 1
            raise InputError(
                f"a stray quote on line {first_line + stray[0]:,} swallows the next {swallowed:,}"
                " lines. Give --quote none if quotes are part of the text, or --quote '\"' if that"
                " is one row."
            )

    def _evidence_of_rows(self, lines: Sequence[str]) -> _Evidence:
        """Whether, read without quotes, most lines are whole rows, with numbers in the same places."""
        rows = [line.split(self._dialect.delimiter) for line in lines]
        whole = [row for row in rows if len(row) == self._usual_count]
        if self._usual_count == 1:  # any line is a whole row
            whole = [row for row in whole if cell_kind(row[0]) in ("number", "date")]
        if 2 * len(whole) <= len(rows):
            return _Evidence.NONE
        if len(whole) > 2:
            return _Evidence.STRONG
        unquoted = (cells for cells in zip(*whole, strict=True) if '"' not in "".join(cells))
        kinds = [set(map(cell_kind, cells)) - {None} for cells in unquoted]
        if any(len(found) > 1 for found in kinds):
            return _Evidence.NONE
        return _Evidence.STRONG if any(found - {"text"} for found in kinds) else _Evidence.WEAK


def _dialect(head: str, options: ReadOptions) -> Dialect:
    quote = None if options.quote == "none" else options.quote or '"'
    if options.delimiter is not None:
        delimiter = _NAMED_DELIMITERS.get(options.delimiter, options.delimiter)
        return Dialect(delimiter, quote, is_aligned=options.delimiter == "space")
    above = options.header - 1 if isinstance(options.header, int) else 0
    lines = head.split("\n", above + HEAD_ROWS)[above:-1]
    # The last lines are the least likely to be a title.
    return Dialect(_detect_delimiter([line for line in lines if line.strip()]), quote)


def _detect_delimiter(lines: list[str]) -> str:
    if any('"' in line for line in lines):  # the detector must see each quote open
        lines = lines[:_SNIFFED_LINES]
    lines = lines[-_SNIFFED_LINES:]
    sample = "\n".join(lines)[:_SNIFFED_CHARACTERS]
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if not candidates:
        return ","
    if len(candidates) == 1 and all(candidates[0] in line for line in lines):
        return candidates[0]
    from clevercsv import Detector

    dialect: Any = Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _refuse_rare_delimiter(lines: Sequence[str]) -> None:
    """Refuse one column of text that something else splits into a table.

    That has a column of numbers, and a line of names, nothing but numbers, or many columns.
    """
    for option, delimiter in _RARE_DELIMITERS.items():
        # 10 200 300 is one number, unless the first line has as many parts.
        kinds = ("text", "number") if len(lines[0].split(delimiter)) > 1 else ("text",)
        rows = [line.split(delimiter) for line in lines if cell_kind(line) in kinds]
        count, agreeing = max(Counter(map(len, rows)).items(), key=itemgetter(1), default=(0, 0))
        if count < 2 or agreeing < max(2, _AGREEING_LINES * len(lines)):
            continue
        first, *_, last = (list(map(cell_kind, row)) for row in rows if len(row) == count)
        is_all_numbers = delimiter is None and "text" not in last
        if "number" in last and ("number" not in first or is_all_numbers or count > _MOST_WORDS):
            raise InputError(
                f"it may be one column of text, or {count:,} columns. Give --delimiter {option}"
                " to split them, or --delimiter , to keep one."
            )
