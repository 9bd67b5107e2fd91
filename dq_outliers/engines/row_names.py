"""How people are told which row is meant: by key, by line in the file, or by index label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.types import to_python
from dq_outliers.numerics.arrays import Ints

LINE, SHEET_ROW = "line", "sheet row"
"""What the reader calls an index that holds each row's place in its file."""

_KEY_DIGITS = 15
"""A key that is a float is shown with all its digits, or two rows might look alike."""


@dataclass(frozen=True)
class RowNames:
    """Names the rows of a whole table, given their positions."""

    index: pd.Index
    key: Mapping[str, Column]
    from_file: bool
    positional: bool
    """False for rows that came from an engine, in no lasting order."""
    redact: bool
    positions: Ints | None = None
    """For rows that came from a file on disk, where each stands in it."""

    @property
    def are_placed(self) -> bool:
        """Whether each row has a place in the caller's table, by which it can be named."""
        return self.positional or self.positions is not None

    def in_callers_table(self, rows: Ints) -> Ints:
        """The positions of some rows in the table that the caller passed, if they `are_placed`."""
        return rows if self.positions is None else self.positions[rows]

    @property
    def has_lines(self) -> bool:
        """Whether the index still holds each row's place in its file."""
        return self.from_file and self.index.name in (LINE, SHEET_ROW)

    @property
    def noun(self) -> str:
        """What a row is called: "line", "sheet row" or "row"."""
        return str(self.index.name) if self.has_lines else "row"

    def numbers(self, rows: Ints) -> Ints:
        """Line numbers for a file, and otherwise the positions themselves."""
        return np.asarray(self.index[rows]) if self.has_lines else self.in_callers_table(rows)

    def place(self, row: int) -> str | None:
        """The line number or index label as text. Rows from an engine have neither."""
        if not self.are_placed:
            return None
        if self.has_lines or isinstance(self.index, pd.RangeIndex) or not self.positional:
            return wording.plain(int(self.index[row]))
        if self.redact:
            return wording.plain(row)
        label = self.index[row]
        levels = label if isinstance(label, tuple) else (label,)
        text = ", ".join(wording.plain(to_python(level)) for level in levels)
        return text if self.index.is_unique else f"{text} (position {row:,})"

    def key_text(self, row: int, name: str) -> str:
        """A row's value in a key column. It is an identifier, so its digits are not grouped."""
        cell = self.key[name].cell(row)
        if isinstance(cell, float) and cell.is_integer():
            return f"{cell:.0f}"
        return wording.plain(str(cell) if isinstance(cell, int) else cell, _KEY_DIGITS)

    def one(self, row: int) -> str:
        """A row, as in "line 12 (order_id 1011)"."""
        place = self.place(row)
        key = ", ".join(
            f"{wording.printable(name)} {self.key_text(row, name)}" for name in self.key
        )
        if place is None:
            return f"the row with {key}" if key else "one row"
        return f"{self.noun} {place} ({key})" if key else f"{self.noun} {place}"

    def stretch(self, first: int, last: int) -> str:
        """Consecutive rows, as in "lines 12 to 40"."""
        if first == last:
            return self.one(first)
        if self.are_placed:
            return f"{self.noun}s {self.place(first)} to {self.place(last)}"
        return (
            f"the rows from {self.one(first)} to {self.one(last)}" if self.key else "a run of rows"
        )
