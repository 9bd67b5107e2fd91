"""From rows of cells to a table: finds the header, and keeps every row that holds anything."""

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
from dq_outliers.reading.values import Conventions, first_look, typed_columns

HEAD_ROWS = 60
_DATA = re.compile(r"[-+]?[\d.,]*\d[\d.,]*|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*")


def filled_width(row: Sequence[str]) -> int:
    """How many fields a row has, less the empty ones at its end."""
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as those below it. What stands above it is a title."""
    counts = {
        at: count
        for at, row in enumerate(rows)
        if (count := sum(bool(cell.strip()) for cell in row))
    }
    places = list(counts)
    if not places:
        raise InputError("it has no header.")

    def is_data(at: int) -> bool:
        return any(_DATA.fullmatch(cell.strip()) for cell in rows[at])

    for order, at in enumerate(places[:-1]):
        below, following = (
            median_low(counts[later] for later in places[order + 1 :]),
            places[order + 1],
        )
        is_comment = rows[at][0].lstrip().startswith(("# ", "sep=")) and not is_data(following)
        # A narrow row is a title only if a row of names is still to come.
        names_follow = any(
            counts[later] > counts[at] and counts[later] >= below and not is_data(later)
            for later in places[order + 1 : order + 8]
        )
        set_apart = (
            following > at + 1
            and not is_data(following)
            and counts[at] <= 2
            and any(map(is_data, places))
        )
        is_title = (
            counts[at] < below and names_follow and (counts[at] <= 2 or counts[at] <= below / 2)
        )
        # Names at the right with none at the left are a header over an unnamed index.
        is_lone = (
            counts[at] == 1 and below > 2 and filled_width(rows[at]) < filled_width(rows[following])
        )
        if not (is_comment or is_title or set_apart or is_lone):
            return at
    return places[-1]


def frame_of(
    header: Sequence[str],
    columns: Sequence[Any],
    lines: Ints,
    noun: str,
    conventions: Conventions,
    fields: Ints | None = None,
) -> pd.DataFrame:
    """`columns` are Arrow arrays. `fields` counts each row's fields, for a file that can be ragged."""
    names = [" ".join(name.split()) for name in header[: len(columns)]]
    names += [""] * (len(columns) - len(names))
    if len(names) > limits.COLUMNS:
        raise InputError(f"it has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
    if all(_DATA.fullmatch(name) for name in names if name) and any(
        re.fullmatch(r"-?\d+[.,]\d+", n) for n in names
    ):
        raise InputError("its first row holds numbers, not column names. Add a header.")
    found = map_threads(partial(first_look, conventions), columns, threads_for(len(lines)))
    filled = [column.filled for column in found]
    used = reduce(np.logical_or, filled)
    # Past the last name, a column is real if most rows use it. Otherwise those rows are too long.
    width = max(filled_width(names), 1)
    while width < len(names) and width < len(header) and filled[width].sum() > used.sum() / 2:
        width += 1
    ragged = np.logical_or.reduce([np.zeros(len(lines), bool), *filled[width:]])
    if fields is not None:
        ragged |= used & (fields < width)
    kept = [
        at
        for at in range(width if fields is not None else len(names))
        if names[at] or filled[at].any()
    ]
    labels = [names[at] or f"column {at + 1}" for at in kept]
    distinct = distinct_names(labels)
    cells = (
        [found[at].within(used) for at in kept] if not used.all() else [found[at] for at in kept]
    )
    typed, ambiguous = typed_columns(dict(zip(distinct, cells, strict=True)), conventions)
    frame = pd.DataFrame(typed, copy=False)
    frame.index = pd.Index(lines[used], name=noun)
    FileNotes(
        from_file=True,
        width=width,
        totals=_totals_line(frame),
        ragged=[] if fields is None else np.column_stack([lines, fields])[ragged].tolist(),
        repeated={label: count for label, count in Counter(labels).items() if count > 1},
        ambiguities=ambiguous,
    ).attach(frame)
    return frame


def _totals_line(frame: pd.DataFrame) -> int | None:
    if len(frame) < 3 or not len(last := frame.iloc[-1].dropna()):
        return None
    is_label = re.fullmatch(r"(grand )?(totals?|sum):?", str(last.iloc[0]), re.IGNORECASE)
    return (
        int(frame.index[-1])
        if is_label and (frame[last.index[0]] == last.iloc[0]).sum() == 1
        else None
    )
