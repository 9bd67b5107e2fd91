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
from statistics import mode, multimode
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
_UNLIKE_A_NAME = re.compile(r"\w@\w|://|\d\D+\d+\D+\d")
"""An e-mail address, a URL, or three runs of digits, as in an identifier."""
_CLOCK_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?")
_WHOLE_PART = re.compile(r"\D*(\d*)")
_DIGITS, _CAPITALS = re.compile(r"\d+"), re.compile(r"[A-Z]+")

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
        titles, role = head.guess(needs_evidence=bool(options.names))
        position, has_header = filled[titles], role is not _Role.DATA
        if role is _Role.UNKNOWN:
            remarks.append(
                f"Nothing sets {noun} {places[position]:,} apart from the rows below it. It was"
                " taken for the header; see --header."
            )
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
            lacks_sign = "%" in cell and not any("%" in value for value in self.values)
            has_like_size = min(digits) - 1 <= _whole_digits(cell) <= max(digits) + 1
            return has_like_size and not lacks_fraction and not lacks_sign
        if self.kind == "date" or self.repeats(cell):
            return True
        shape = _shape(cell)
        alike = sum(_shape(value) == shape for value in self.values if value != cell)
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
        gaps = [below - above for above, below in pairwise(places)]
        self._usual_gap = min(multimode(gaps), default=1)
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

    def guess(self, needs_evidence: bool) -> tuple[int, _Role]:
        """How many rows are titles or comments, and what the next one is."""
        last = len(self._rows) - 1
        at = self._past_settings(next((at for at in range(last) if not self._is_title(at)), last))
        here, role = f"{self._noun} {self._places[at]:,}", self._role(at)
        if role is _Role.UNCLEAR or (role is _Role.UNKNOWN and needs_evidence):
            raise InputError(
                f"{here} may be the header or a row of data. Say which with"
                f" --header {self._places[at]} or --header none."
            )
        if at < last and role is not _Role.DATA and self._may_be_the_header_instead(at + 1):
            raise self._two_headers(at, at + 1)
        return at, role

    def _two_headers(self, first: int, second: int) -> InputError:
        above, below = self._places[first], self._places[second]
        return InputError(
            f"either {self._noun} {above:,} or {self._noun} {below:,} may be the header. Say which"
            f" with --header {above} or --header {below}."
        )

    def _past_settings(self, at: int) -> int:
        """Lines such as `Rate,10` may be as wide as the table. A gap and a row of names end them."""
        if self._width < 2 or self._is_all_names(at):
            return at
        for below in range(at + 1, (len(self._rows) + 1) // 2):
            is_wide = not self._is_narrow(below)
            if self._is_set_apart(below - 1) and is_wide and self._is_all_names(below):
                if len(set(self._over_typed_columns(below)[0])) > 1:
                    return below
                raise self._two_headers(at, below)
        return at

    def _is_title(self, at: int) -> bool:
        row, following = self._rows[at], self._next_wide_row(at)
        below = _Role.DATA if following is None else self._role(following)
        if not self._is_narrow(at):
            return following is not None and self._is_wide_title(at, following)
        # A line without any delimiter may head one column whose values hold the delimiter.
        if below is _Role.UNKNOWN and len(row) == 1 and not at and not self._is_set_apart(at):
            return bool(_COMMENT.match(row[0]))
        count = self._counts[at]
        if count == 1 or 2 * count <= self._width or self._is_set_apart(at):
            if below is not _Role.DATA:
                return True
            # A single name at the far right is a header, over the columns of an unnamed index.
            is_lone = count == 1 and self._width > _MAX_TITLE_CELLS
            if is_lone and filled_width(row) < self._reach and self._role(at) is not _Role.DATA:
                return True
        if following is None:
            return False
        if below is not _Role.DATA and _COMMENT.match(row[0]):
            return True
        return self._is_all_names(following) or (following == at + 1 and below is _Role.NAMES)

    def _is_wide_title(self, at: int, following: int) -> bool:
        """Whether a row that fills the table's width is a title all the same."""
        row = self._rows[at]
        if row[0].startswith(("#", "sep=")):
            return self._role(following) is _Role.NAMES
        if not self._is_all_names(following):
            return False
        if filled_width(row) > self._reach == filled_width(self._rows[following]):
            return True
        if self._is_all_names(at) and len(self._over_typed_columns(following)[0]) == 1:
            return False  # that one word may be an odd cell
        is_short = self._counts[at] <= _MAX_TITLE_CELLS
        has_values = any(cell_kind(cell) in ("number", "date") for cell in row)
        return bool(
            _COMMENT.match(row[0])
            or (is_short and self._is_set_apart(at))
            or (has_values and self._role(at) is not _Role.DATA and not self._has_years(at))
        )

    def _is_set_apart(self, at: int) -> bool:
        """Whether more blank lines follow a row than follow most."""
        return self._places[at + 1] - self._places[at] > self._usual_gap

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

    def _is_all_names(self, at: int) -> bool:
        """Whether there are columns of numbers or dates, and the row has a word over each."""
        typed = [column for column in self._columns.values() if column.kind in ("number", "date")]
        words, values = self._over_typed_columns(at)
        # The first may be an index without a name.
        return not values and len(words) >= max(1, len(typed) - (not self._rows[at][0]))

    def _may_be_the_header_instead(self, at: int) -> bool:
        """Whether a row below the likely header is as much like one. One word may be an odd cell."""
        is_after_comment = self._rows[at - 1][0].startswith("# ")
        if not self._is_narrow(at) and (self._is_narrow(at - 1) or is_after_comment):
            return self._role(at) is _Role.UNKNOWN
        words, _ = self._over_typed_columns(at)
        is_as_full = self._counts[at] >= self._counts[at - 1]
        is_different = self._rows[at] != self._rows[at - 1]
        stands_out = len(set(words)) > 1 or self._is_set_apart(at - 1)
        return is_as_full and is_different and stands_out and self._is_all_names(at)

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
        row = self._rows[at]
        if not self._columns:  # the only row
            values = [cell for cell in row if cell_kind(cell) in ("number", "date")]
            are_names = all(map(_YEAR.fullmatch, values)) or _are_numbered(values)
            return _Role.NAMES if are_names else _Role.DATA
        if row == ["", "0"]:  # as pandas saves a Series
            return _Role.NAMES
        words, same_kind = self._over_typed_columns(at)
        if not same_kind:
            return _Role.NAMES if words else self._role_among_text(at)
        alike = sum(column.is_like(cell) for cell, column in same_kind)
        if self._has_years(at):
            # One year alone may be an amount.
            is_amount = len(same_kind) == alike == 1 and not words
            return _Role.UNCLEAR if is_amount else _Role.NAMES
        if _are_numbered([cell for cell, _ in same_kind]):
            return _Role.UNCLEAR if alike == len(same_kind) and not words else _Role.NAMES
        if words:
            return _Role.UNCLEAR if len(words) <= alike == len(same_kind) else _Role.NAMES
        return _Role.DATA if 2 * alike >= len(same_kind) else _Role.UNCLEAR

    def _role_among_text(self, at: int) -> _Role:
        cells = [
            (cell, column)
            for place, column in self._columns.items()
            if column.kind == "text" and cell_kind(cell := _cell(self._rows[at], place))
        ]
        alike = sum(column.is_like(cell) for cell, column in cells)
        unlike = sum(column.is_closed_set and not column.is_like(cell) for cell, column in cells)
        if unlike >= max(alike, 1):
            return _Role.NAMES
        # Only an index has numbers or dates without a name.
        row = self._rows[at]
        typed = [place for place, one in self._columns.items() if one.kind in ("number", "date")]
        if any(not cell_kind(_cell(row, place)) for place in typed if place or row[0]):
            return _Role.DATA
        if alike:
            return _Role.DATA if 2 * alike >= len(cells) or at else _Role.UNCLEAR
        return _Role.UNKNOWN


def _shape(text: str) -> str:
    """What is left of a text without the parts that vary between the values of a code."""
    if _UNLIKE_A_NAME.search(text):
        return ""
    return _CAPITALS.sub("A", _DIGITS.sub("0", text)) if _DIGITS.search(text) else text


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _whole_digits(number: str) -> int:
    match = _WHOLE_PART.match(number)
    return len(match[1]) if match else 0


def _are_numbered(cells: Sequence[str]) -> bool:
    """Whether they count up in even steps, as the names that programs make do."""
    is_telling_pair = list(cells) == ["0", "1"] or (
        len(cells) == 2 and all(map(_YEAR.fullmatch, cells)) and int(cells[1]) == int(cells[0]) + 1
    )
    if len(cells) < _MIN_NUMBERED_NAMES or not all(map(str.isdecimal, cells)):
        return is_telling_pair
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0
