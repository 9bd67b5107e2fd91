"""A history of batches, however it was given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dq_outliers import wording
from dq_outliers.engines.header import respelled
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.opening import as_pandas
from dq_outliers.errors import InputError, PreconditionFailed
from dq_outliers.rules.base import require


def labelled_batches(data: Any, batch_by: str | Sequence[str] | None) -> Iterator[tuple[str, Any]]:
    """A table, a list of them or a mapping by label. `batch_by` cuts each, in order of its values."""
    if isinstance(data, Mapping):
        given = {str(label): batch for label, batch in data.items()}
    else:
        batches = data if isinstance(data, list | tuple | Iterator) else [data]
        given = {f"batch {number}": batch for number, batch in enumerate(batches, start=1)}
    if not given:
        raise InputError("There is no batch.")
    by = [batch_by] if isinstance(batch_by, str) else list(batch_by or ())
    for label, batch in given.items():
        if not by:
            yield label, batch
            continue
        for part, rows in _cut(batch, by):
            yield (part if len(given) == 1 else f"{label}, {part}"), rows


def _cut(batch: Any, by: list[str]) -> Iterator[tuple[str, Any]]:
    if (frame := as_pandas(batch)) is None:
        raise InputError("`batch_by` needs a table in memory. Pass a list of batches instead.")
    table = MemoryTable(respelled(frame, by))
    try:
        require(table, by)
        grouped = table.fetch([], by).view((), tuple(by))
        parts = grouped.parts()
    except PreconditionFailed as reason:
        raise InputError(wording.printable(str(reason))) from None
    for group, part in enumerate(parts):
        values = zip(by, grouped.groups.key(group), strict=True)
        yield wording.printable(", ".join(f"{n}={v}" for n, v in values)), frame.iloc[part.rows]
