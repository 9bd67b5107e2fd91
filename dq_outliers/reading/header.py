"""Finds the header among the first rows of a file or a sheet, or finds that there is none.

A row is compared with the rows at the end of the sample, which are taken to be data. A word above
numbers is a name, and a number above like numbers is a value. Where the evidence is divided, the
file is refused.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from statistics import mode
from typing import Literal, NamedTuple

from dq_outliers.errors import InputError
from dq_outliers.reading.batches import given_names
from dq_outliers.reading.dates import looks_like_date
from dq_outliers.reading.markers import USUAL_MARKERS
from dq_outliers.reading.numbers import looks_like_number
from dq_outliers.reading.options import ReadOptions

HEAD_ROWS = 200
"""How many rows are searched for the header. More allows a longer preamble, and takes longer."""

_BODY_ROWS, _COMPARED_COLUMNS = 30, 40
"""The rows that show what data looks like, and the columns compared. More are surer, and slower."""
_USED_SHARE = 0.2
"""A column counts towards the table's width if this share of the rows fill it.

Lower lets a few long rows widen the table; higher makes the title of a sparse table look full.
"""
_MAX_TITLE_CELLS = 2
"""A row with so few cells may be a title, however narrow the table.

More would skip the short headers of real tables; fewer would take "Date: | today" for a header.
"""
_MIN_NUMBERED_NAMES = 3
"""So many evenly spaced numbers may be names. Any two are evenly spaced."""
_YEAR = re.compile(r"(18|19|20)\d\d")
_COMMENT = re.compile(r"#.|sep=|.*:$")
_CLOCK_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?")
_WHOLE_PART = re.compile(r"\D*(\d*)")
_DIGITS = re.compile(r"\d+")

CellKind = Literal["number", "date", "text"]
Row = Sequence[str]


class Layout(NamedTuple):
    """Where a table's records start, and what its columns are called."""

    labels: list[str]
    first_row: int
    """The position of the first row below the header and any title."""
    header_fields: int
    remarks: list[str]
    is_headerless: bool


def cell_kind(cell: str) -> CellKind | None:
    """What a cell looks like by itself, or None if it is missing."""
    cell = cell.strip()
    if USUAL_MARKERS.covers(cell):
        return None
    if looks_like_date(cell) or _CLOCK_TIME.fullmatch(cell):
        return "date"
    return "number" if looks_like_number(cell) else "text"


def filled_width(row: Row) -> int:
    """How many fields a row has, not counting the blank ones at its end."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip()), 0)


def find_layout(
    rows: Sequence[Row], places: Sequence[int], noun: str, options: ReadOptions
) -> Layout:
    """The layout of a table that starts with these rows, whose `places` are counted in `noun`s."""
    filled = [position for position, row in enumerate(rows) if filled_width(row)]
    if not filled:
        raise InputError("it has no header.")
    remarks = []
    if options.header == "none":
        position, has_header = filled[0], False
    elif options.header is not None:
        if options.header not in [places[position] for position in filled]:
            raise InputError(f"{noun} {options.header:,}, which --header names, is empty.")
        position, has_header = places.index(options.header), True
    else:
        head = _Head([rows[at] for at in filled], [places[at] for at in filled], noun)
        titles, has_header = head.guess()
        position = filled[titles]
        if titles:
            remarks.append(f"What is above {noun} {places[position]:,} was taken for a title.")
        if not has_header and not options.names:
            remarks.append(f"There is no header: {noun} {places[position]:,} was read as data.")
    body = [rows[at] for at in filled if at >= position + has_header]
    header = rows[position] if has_header else [""] * mode(map(len, body))
    labels = _labels(header, body) if has_header or options.names else list(header)
    labels = given_names(options.names, len(labels)) if options.names else labels
    is_headerless = not has_header and position == filled[0]
    return Layout(labels, position + has_header, len(header), remarks, is_headerless)


def _labels(header: Row, body: Sequence[Row]) -> list[str]:
    """Past the last name, a column is real if most rows use it. Otherwise those rows are too long."""
    width = max(filled_width(header), 1)
    widths = sorted(map(filled_width, body))
    if widths:
        width = max(width, min(len(header), widths[(len(widths) - 1) // 2]))
    return [" ".join(name.split()) for name in header[:width]]


class _Role(Enum):
    DATA = auto()
    NAMES = auto()
    UNCLEAR = auto()
    """There is evidence of both."""
    UNKNOWN = auto()
    """There is evidence of neither, as in a table of free text."""


class _Column:
    """One column of the sample: `cells` of all its rows, and `body` of those taken to be data."""

    def __init__(self, cells: Sequence[str], body: Sequence[str]) -> None:
        self._counts = Counter(cells)
        kinds = [(cell_kind(cell), cell) for cell in body]
        votes = Counter(kind for kind, _ in kinds if kind)
        self.kind = votes.most_common(1)[0][0] if votes else None
        self.values = [cell for kind, cell in kinds if kind and kind == self.kind]

    def repeats(self, cell: str) -> bool:
        return self._counts[cell] > 1

    def is_like(self, cell: str) -> bool:
        """Whether a cell of this column's kind resembles its values."""
        if self.kind == "number":
            digits = [_whole_digits(value) for value in self.values]
            lacks_fraction = cell.isdigit() and not any(map(str.isdigit, self.values))
            return min(digits) - 1 <= _whole_digits(cell) <= max(digits) + 1 and not lacks_fraction
        if self.kind == "date" or self.repeats(cell):
            return True
        shape = _DIGITS.sub("0", cell)
        alike = sum(_DIGITS.sub("0", value) == shape for value in self.values if value != cell)
        return 2 * alike > len(self.values)

    @cached_property
    def is_closed_set(self) -> bool:
        return all(map(self.repeats, self.values))


class _Head:
    """The first rows that are not blank."""

    def __init__(self, rows: Sequence[Row], places: Sequence[int], noun: str) -> None:
        self._places, self._noun = places, noun
        self._rows = [[cell.strip() for cell in row] for row in rows]
        self._counts = [sum(map(bool, row)) for row in self._rows]
        body = self._rows[(len(rows) + 1) // 2 :][-_BODY_ROWS:]
        uses = Counter(at for row in body for at, cell in enumerate(row) if cell)
        used = sorted(at for at, count in uses.items() if count >= _USED_SHARE * len(body))
        self._width, self._reach = len(used), max(used, default=-1) + 1
        # A header that comes again, as in files that were joined, is not a repeated value.
        distinct = list(map(list, dict.fromkeys(map(tuple, self._rows))))
        compared = distinct if self._width > 1 else self._rows
        self._columns = {
            at: _Column([_cell(row, at) for row in compared], [_cell(row, at) for row in body])
            for at in used[:_COMPARED_COLUMNS]
        }

    def guess(self) -> tuple[int, bool]:
        """How many rows are titles or comments, and whether the next is a header."""
        last = len(self._rows) - 1
        at = next((at for at in range(last) if not self._is_title(at)), last)
        here, role = f"{self._noun} {self._places[at]:,}", self._role(at)
        if role is _Role.UNCLEAR:
            raise InputError(
                f"{here} may be the header or a row of data. Say which with"
                f" --header {self._places[at]} or --header none."
            )
        if at < last and role is not _Role.DATA and self._may_be_the_header_instead(at + 1):
            below = self._places[at + 1]
            raise InputError(
                f"either {here} or {self._noun} {below:,} may be the header. Say which with"
                f" --header {self._places[at]} or --header {below}."
            )
        return at, role is not _Role.DATA

    def _is_title(self, at: int) -> bool:
        row, count = self._rows[at], self._counts[at]
        is_set_apart = self._places[at + 1] > self._places[at] + 1
        is_short = count <= _MAX_TITLE_CELLS
        following = self._next_wide_row(at)
        names_follow = following is not None and self._role(following) is not _Role.DATA
        if names_follow and (_COMMENT.match(row[0]) and self._is_narrow(at)):
            return True
        if self._is_narrow(at) and (count == 1 or 2 * count <= self._width or is_set_apart):
            # A single name at the far right is a header, over the columns of an unnamed index.
            is_lone = count == 1 and self._width > _MAX_TITLE_CELLS
            if names_follow or (is_lone and filled_width(row) < self._reach):
                return True
        if following is None or not self._is_all_names(following):
            return self._is_narrow(at) and following == at + 1 and self._has_names(following)
        has_values = any(cell_kind(cell) in ("number", "date") for cell in row)
        return bool(
            _COMMENT.match(row[0])
            or self._is_narrow(at)
            or (is_short and is_set_apart)
            or filled_width(row) > self._reach == filled_width(self._rows[following])
            or (has_values and self._role(at) is not _Role.DATA and not self._has_years(at))
        )

    def _is_narrow(self, at: int) -> bool:
        count = self._counts[at]
        return count < self._width and (count <= _MAX_TITLE_CELLS or 2 * count <= self._width)

    def _next_wide_row(self, at: int) -> int | None:
        """The next row that may be the header or data, being neither narrow nor a comment."""
        below = range(at + 1, len(self._rows))
        wide = (one for one in below if not self._is_narrow(one))
        return next((one for one in wide if not self._is_comment_above_names(one)), None)

    def _is_comment_above_names(self, at: int) -> bool:
        is_comment = _COMMENT.match(self._rows[at][0]) and at + 1 < len(self._rows)
        return bool(is_comment) and self._role(at + 1) is not _Role.DATA

    def _has_names(self, at: int) -> bool:
        return self._role(at) is _Role.NAMES

    def _is_all_names(self, at: int) -> bool:
        """Whether there are columns of numbers or dates, and the row has a word over each."""
        typed = [column for column in self._columns.values() if column.kind in ("number", "date")]
        words, values = self._over_typed_columns(at)
        # The first may be an index without a name.
        return not values and len(words) >= max(1, len(typed) - (not self._rows[at][0]))

    def _may_be_the_header_instead(self, at: int) -> bool:
        """Whether a row below the likely header is as much like one. One word may be an odd cell."""
        if self._is_narrow(at - 1) and not self._is_narrow(at):
            return self._role(at) is _Role.UNKNOWN
        words, _ = self._over_typed_columns(at)
        is_as_full = self._counts[at] >= self._counts[at - 1]
        is_different = self._rows[at] != self._rows[at - 1]
        return is_as_full and is_different and len(set(words)) > 1 and self._is_all_names(at)

    def _over_typed_columns(self, at: int) -> tuple[list[str], list[tuple[str, _Column]]]:
        """A row's cells over numbers or dates: those of another kind, and those of the same."""
        words, values = [], []
        for place, column in self._columns.items():
            cell = _cell(self._rows[at], place)
            if column.kind in ("number", "date") and (kind := cell_kind(cell)):
                if kind == column.kind:
                    values.append((cell, column))
                elif not column.repeats(cell):
                    words.append(cell)
        return words, values

    def _has_years(self, at: int) -> bool:
        """Whether its numbers are years, over columns that hold something else."""
        _, values = self._over_typed_columns(at)
        return bool(values) and all(
            _YEAR.fullmatch(cell) and not all(map(_YEAR.fullmatch, column.values))
            for cell, column in values
        )

    def _role(self, at: int) -> _Role:
        if not self._columns:  # the only row
            numbers = [cell for cell in self._rows[at] if cell_kind(cell) == "number"]
            return _Role.NAMES if all(map(str.isdigit, numbers)) else _Role.DATA
        words, values = self._over_typed_columns(at)
        if not values:
            return _Role.NAMES if words else self._role_among_text(at)
        if self._has_years(at):
            return _Role.NAMES
        alike = sum(column.is_like(cell) for cell, column in values)
        if _are_numbered([cell for cell, _ in values]):
            return _Role.UNCLEAR if alike == len(values) and not words else _Role.NAMES
        if words:
            return _Role.UNCLEAR if len(words) <= alike == len(values) else _Role.NAMES
        return _Role.DATA if 2 * alike >= len(values) else _Role.UNCLEAR

    def _role_among_text(self, at: int) -> _Role:
        cells = [
            (cell, column)
            for place, column in self._columns.items()
            if column.kind == "text" and cell_kind(cell := _cell(self._rows[at], place))
        ]
        alike = sum(column.is_like(cell) for cell, column in cells)
        unlike = sum(column.is_closed_set and not column.is_like(cell) for cell, column in cells)
        if alike > unlike:
            return _Role.DATA if 2 * alike >= len(cells) or at else _Role.UNCLEAR
        return _Role.NAMES if unlike else _Role.UNKNOWN


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _whole_digits(number: str) -> int:
    match = _WHOLE_PART.match(number)
    return len(match[1]) if match else 0


def _are_numbered(cells: Sequence[str]) -> bool:
    """Whether they count up in even steps, as the names that programs make do."""
    if list(cells) == ["0", "1"]:
        return True
    if len(cells) < _MIN_NUMBERED_NAMES or not all(map(str.isdecimal, cells)):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0
