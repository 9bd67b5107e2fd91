"""How people are told which row is meant: by key, by line in the file, or by index label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.types import to_python

if TYPE_CHECKING:
    from dq_outliers.engines.memory.table import MemoryTable

LINE, SHEET_ROW = "line", "sheet row"


class RowNames:
    def __init__(self, table: MemoryTable, redact: bool) -> None:
        self._table, self._redact = table, redact
        self.key = table.key

    @property
    def noun(self) -> str:
        name = self._table.frame.index.name
        return str(name) if self._table.notes.from_file and name in (LINE, SHEET_ROW) else "row"

    def place(self, row: int) -> str | None:
        """The line number or index label. Rows from an engine have neither."""
        if not self._table.positional:
            return None
        index = self._table.frame.index
        if self.noun != "row" or isinstance(index, pd.RangeIndex):
            return wording.plain(int(index[row]))
        if self._redact:
            return wording.plain(row)
        label = index[row]
        parts = label if isinstance(label, tuple) else (label,)
        text = ", ".join(wording.plain(to_python(part)) for part in parts)
        return text if index.is_unique else f"{text} (position {row:,})"

    def keys(self, row: int, names: Sequence[str]) -> list[str]:
        """Keys are identifiers, so their digits are not grouped."""
        cells = (self._table.column(name).cell(row) for name in names)
        return [
            f"{c:.0f}"
            if isinstance(c, float) and c.is_integer()
            else wording.plain(str(c) if isinstance(c, int) else c, 15)
            for c in cells
        ]

    def one(self, row: int) -> str:
        place = self.place(row)
        pairs = zip(self.key, self.keys(row, self.key), strict=True)
        key = ", ".join(f"{wording.printable(name)} {value}" for name, value in pairs)
        if place is None:
            return f"the row with {key}" if key else "one row"
        return f"{self.noun} {place}" + (f" ({key})" if key else "")

    def stretch(self, first: int, last: int) -> str:
        if first == last:
            return self.one(first)
        if not self._table.positional:
            return (
                f"the rows from {self.one(first)} to {self.one(last)}"
                if self.key
                else "a run of rows"
            )
        return f"{self.noun}s {self.place(first)} to {self.place(last)}"
