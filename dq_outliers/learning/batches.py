"""A series of batches, however it was given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.header import respelled
from dq_outliers.engines.opening import open_frame
from dq_outliers.errors import InputError, PreconditionFailed
from dq_outliers.rules.base import require


def labelled_batches(data: Any, batch_by: str | Sequence[str] | None) -> Iterator[tuple[str, Any]]:
    """Each batch with a label, from a table, a list or an iterator of them, or a mapping by label.

    `batch_by` cuts each table, in order of its values. An iterator is read one batch at a time.
    """
    given: Iterable[tuple[str, Any]]
    if isinstance(data, Mapping):
        given = ((str(label), batch) for label, batch in data.items())
    else:
        batches = data if isinstance(data, list | tuple | Iterator) else [data]
        given = ((f"batch {number}", batch) for number, batch in enumerate(batches, start=1))
    is_collection = isinstance(data, Mapping | list | tuple)
    has_several = len(data) > 1 if is_collection else isinstance(data, Iterator)
    by, is_empty = [batch_by] if isinstance(batch_by, str) else list(batch_by or ()), True
    for label, batch in given:
        is_empty = False
        if not by:
            yield label, batch
            continue
        for values, rows in _cut(batch, by):
            yield (f"{label}, {values}" if has_several else values), rows
    if is_empty:
        raise InputError("There is no batch.")


def _cut(batch: Any, by: list[str]) -> Iterator[tuple[str, Any]]:
    if (frame := as_pandas(batch)) is None:
        raise InputError("`batch_by` needs a table in memory. Pass a list of batches instead.")
    table = open_frame(respelled(frame, by))
    try:
        require(table, by)
        grouped = table.fetch([], by).view(by=tuple(by)).fetch([])
        parts = grouped.split_groups()
    except PreconditionFailed as reason:
        raise InputError(str(reason)) from None
    for group, rows in enumerate(parts):
        values = zip(by, grouped.groups.key(group), strict=True)
        label = wording.printable(", ".join(f"{name}={value}" for name, value in values))
        yield label, frame.iloc[rows.in_root(np.arange(rows.row_count))]
