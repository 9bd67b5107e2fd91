"""A file that the reader has typed and left on disk."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from dq_outliers.engines.notes import FileNotes

PLACE = "place"
"""The stored column that holds each row's line or sheet row."""
_BYTES_A_CELL = 16
"""Towards the limit on fetched cells, long text counts as a cell for every so many bytes."""


def value_column(position: int) -> str:
    """The stored column that holds the typed values of a column. Durations are in seconds."""
    return f"value{position}"


def mismatch_column(position: int) -> str:
    """The stored column that holds the text of the cells that do not fit their column's type."""
    return f"mismatch{position}"


class TemporaryFolder:
    """A folder that is removed once nothing holds this, or else when the process ends."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="dq-outliers-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True, eq=False)
class StagedFile:
    """What `scan` gives, to pass to a suite. Its temporary files last as long as it does."""

    dtypes: pd.DataFrame = field(repr=False)
    """The columns as they would be in memory, with no rows."""
    parts: Mapping[str, int]
    """The Parquet files that hold the rows, in order, and the number of rows in each."""
    notes: FileNotes = field(repr=False)
    folder: TemporaryFolder = field(repr=False)
    cell_bytes: Sequence[float] = field(repr=False)
    """The mean size of each column's cells in memory."""
    is_original: bool = False
    """Whether the parts are the user's own, with these very columns, and not typed copies."""
    with_mismatches: Sequence[int] = ()
    """The positions of the columns that have a `mismatch_column`."""
    place_name: str | None = None

    def cells_a_row(self, positions: Iterable[int]) -> float:
        """What one row of some columns counts for, towards the limit on fetched cells."""
        return sum(max(1, self.cell_bytes[at] / _BYTES_A_CELL) for at in positions)

    @property
    def cell_count(self) -> float:
        """What the whole table counts for."""
        return sum(self.parts.values()) * self.cells_a_row(range(len(self.cell_bytes)))
