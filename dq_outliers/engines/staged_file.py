"""A file that the reader has typed and left on disk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import pandas as pd

from dq_outliers.engines.notes import FileNotes

PLACE = "place"
"""The stored column that holds each row's line or sheet row."""


def value_column(position: int) -> str:
    """The stored column that holds the typed values of a column. Durations are in seconds."""
    return f"value{position}"


def mismatch_column(position: int) -> str:
    """The stored column that holds the text of the cells that do not fit their column's type."""
    return f"mismatch{position}"


@dataclass(frozen=True, eq=False)
class StagedFile:
    """What `scan` gives, to pass to a suite. Its temporary files last as long as it does."""

    dtypes: pd.DataFrame = field(repr=False)
    """The columns as they would be in memory, with no rows."""
    parts: Mapping[str, int]
    """The Parquet files that hold the rows, in order, and the number of rows in each."""
    notes: FileNotes = field(repr=False)
    folder: TemporaryDirectory[str] = field(repr=False)
    is_original: bool = False
    """Whether the parts are the user's own, with these very columns, and not typed copies."""
    with_mismatches: Sequence[int] = ()
    """The positions of the columns that have a `mismatch_column`."""
    place_name: str | None = None

    @property
    def cell_count(self) -> int:
        """Its rows times its columns."""
        return sum(self.parts.values()) * len(self.dtypes.columns)
