"""Turns rows of cells into a data frame: finds the header, and keeps every row that is not blank."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial, reduce
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers import limits
from dq_outliers.engines.header import distinct_names
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.notes import FileNotes
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Ints
from dq_outliers.reading.values import Conventions, prepare_column, typed_columns

HEAD_ROWS = 60
"""How many rows are searched for the header. More allows a longer preamble, and takes longer."""

_HEADER_LOOKAHEAD_ROWS = 7
"""How far below a title the header may be.

More allows longer title blocks, but lets a data row of plain text pass for the header.
"""
_MAX_TITLE_CELLS = 2
"""A row with so few cells may be a title, however narrow the table.

More would skip the short headers of real tables; fewer would take "Date: | today" for a header.
"""
_MIN_ROWS_WITH_TOTALS = 3
"""A totals row needs at least two rows above it to add up."""
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d[\d.,]*|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*")
_FRACTIONAL_NUMBER = re.compile(r"-?\d+[.,]\d+")
_TOTALS_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def filled_width(row: Sequence[str]) -> int:
    """How many fields a row has, not counting the blank ones at its end."""
    return max((position + 1 for position, cell in enumerate(row) if cell.strip()), default=0)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header: the first row that is not blank, a comment or a title."""
    cell_counts = [sum(1 for cell in row if cell.strip()) for row in rows]
    non_blank = [position for position, count in enumerate(cell_counts) if count]
    if not non_blank:
        raise InputError("it has no header.")

    def is_data(position: int) -> bool:
        return any(_NUMBER_OR_DATE.fullmatch(cell.strip()) for cell in rows[position])

    for index, position in enumerate(non_blank[:-1]):
        row, count = rows[position], cell_counts[position]
        below = non_blank[index + 1 :]
        following = below[0]
        usual_count = median_low(cell_counts[later] for later in below)
        is_short = count <= _MAX_TITLE_CELLS

        is_comment = row[0].lstrip().startswith(("# ", "sep=")) and not is_data(following)
        # A narrow row is a title only if a row of names is still to come.
        names_follow = any(
            cell_counts[later] > count and cell_counts[later] >= usual_count and not is_data(later)
            for later in below[:_HEADER_LOOKAHEAD_ROWS]
        )
        is_title = count < usual_count and names_follow and (is_short or count <= usual_count / 2)
        is_above_blank_row = (
            is_short
            and following > position + 1
            and not is_data(following)
            and any(map(is_data, non_blank))
        )
        # A single name at the far right is a header, over the columns of an unnamed index.
        is_lone_cell = (
            count == 1
            and usual_count > _MAX_TITLE_CELLS
            and filled_width(row) < filled_width(rows[following])
        )
        if not (is_comment or is_title or is_above_blank_row or is_lone_cell):
            return position
    return non_blank[-1]


def build_frame(
    header: Sequence[str],
    columns: Sequence[Any],
    row_numbers: Ints,
    index_name: str,
    conventions: Conventions,
    field_counts: Ints | None = None,
) -> pd.DataFrame:
    """Make a typed data frame, with notes on the file's faults attached.

    Args:
        header: The cells of the header row.
        columns: An Arrow array of the cells below the header, for each column.
        row_numbers: Where each row is in the file. They become the index.
        index_name: What those numbers count, such as lines.
        conventions: How numbers and dates are written.
        field_counts: How many fields each row has, if the format allows ragged rows.
    """
    names = _column_names(header, len(columns))
    prepared = map_threads(
        partial(prepare_column, conventions), columns, threads_for(len(row_numbers))
    )
    non_blank = [column.non_blank for column in prepared]
    is_kept_row = reduce(np.logical_or, non_blank)
    # Past the last name, a column is real if most rows use it. Otherwise those rows are too long.
    width = max(filled_width(names), 1)
    while width < min(len(names), len(header)) and non_blank[width].sum() > is_kept_row.sum() / 2:
        width += 1
    if field_counts is None:
        ragged, candidates = [], range(len(names))
    else:
        is_ragged = reduce(np.logical_or, non_blank[width:], is_kept_row & (field_counts < width))
        ragged = np.column_stack([row_numbers, field_counts])[is_ragged].tolist()
        candidates = range(width)
    kept = [position for position in candidates if names[position] or non_blank[position].any()]
    labels = [names[position] or f"column {position + 1}" for position in kept]
    kept_columns = [prepared[position] for position in kept]
    if not is_kept_row.all():
        kept_columns = [column.filter(is_kept_row) for column in kept_columns]
    typed, ambiguities = typed_columns(
        dict(zip(distinct_names(labels), kept_columns, strict=True)), conventions
    )
    frame = pd.DataFrame(typed, copy=False)
    frame.index = pd.Index(row_numbers[is_kept_row], name=index_name)
    FileNotes(
        from_file=True,
        width=width,
        totals=_totals_line(frame),
        ragged=ragged,
        repeated={label: count for label, count in Counter(labels).items() if count > 1},
        ambiguities=ambiguities,
    ).attach(frame)
    return frame


def _column_names(header: Sequence[str], column_count: int) -> list[str]:
    """A name for each column, with its white space tidied. It is empty where the header has none."""
    names = [" ".join(name.split()) for name in header[:column_count]]
    names += [""] * (column_count - len(names))
    if len(names) > limits.COLUMNS:
        raise InputError(f"it has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
    # Whole numbers and dates can be names, as years are. Fractions give a row of data away.
    looks_like_data = all(_NUMBER_OR_DATE.fullmatch(name) for name in names if name)
    if looks_like_data and any(map(_FRACTIONAL_NUMBER.fullmatch, names)):
        raise InputError("its first row holds numbers, not column names. Add a header.")
    return names


def _totals_line(frame: pd.DataFrame) -> int | None:
    """The line of the last row, if it alone starts with a label such as "Total"."""
    if len(frame) < _MIN_ROWS_WITH_TOTALS:
        return None
    last_row = frame.iloc[-1].dropna()
    if last_row.empty:
        return None
    column, label = last_row.index[0], last_row.iloc[0]
    if _TOTALS_LABEL.fullmatch(str(label)) and (frame[column] == label).sum() == 1:
        return int(frame.index[-1])
    return None
