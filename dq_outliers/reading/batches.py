"""What every format gives: its records in batches, with their cells not yet typed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Ints

BATCH_BYTES = 1 << 25
"""About how much of a file is in one batch.

Larger batches cost less for each column of a wide table. A streamed file needs some fifteen times
this much memory.
"""


class Emptiness(IntEnum):
    """What a row without any value may be."""

    FILLED = 0
    BLANK = 1
    """An empty row of a sheet or an empty line in a file of one column: spacing, or a record."""
    DELIMITED = 2
    """A line of empty fields: a record or, at the end of a file, a spreadsheet's padding."""


class Batch(NamedTuple):
    """Consecutive records. Columns are known by position, and one that is absent is all null."""

    row_count: int
    cells: Mapping[int, Any]
    """Chunked Arrow arrays whose type is still open: text, or what `arrow_column` gives."""
    typed: Mapping[int, Any] = {}
    """Chunked Arrow arrays whose type the file declares."""
    places: Ints | None = None
    """Each record's line or sheet row, if it has one."""
    emptiness: NDArray[Any] | None = None
    """Each record's `Emptiness`, unless all are surely records."""
    ragged: Sequence[Sequence[int]] = ()
    """The line and the number of fields of each record that does not match the header."""


class Records(ABC):
    """The records of a file in one format."""

    labels: list[str]
    """The header's name for each column, or "". JSON adds to them as its records are read."""
    place_name: str | None = None
    """What `Batch.places` count."""
    has_declared_types = False
    """Whether a program wrote it with a schema, so that it has no totals and keeps its dtypes."""
    favours_decimal_comma = False
    remarks: Sequence[str] = ()
    """Sentences about what was left out above the records."""
    is_headerless = False
    """Whether the records start on the first line."""

    @abstractmethod
    def batches(self, *, with_typed: bool = True) -> Iterator[Batch]:
        """The records from the start. There is at least one batch.

        Without `with_typed`, whatever has a declared type may be left out.
        """


def given_names(names: Sequence[str], column_count: int) -> list[str]:
    """The option `names`, if it has one for each column."""
    if len(names) != column_count:
        raise InputError(f"it has {column_count:,} columns, and --names gives {len(names):,}.")
    return list(names)
