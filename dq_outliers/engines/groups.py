"""How `by` divides a table's rows."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.arrays import Column
from dq_outliers.numerics.arrays import Ints

GroupKey = tuple[str | None, ...]
"""A group's values as text, which is equal across batches, dtypes and engines."""


@dataclass(frozen=True)
class Groups:
    """The groups, numbered from 0. A table without `by` has one."""

    sizes: Ints
    by: tuple[str, ...] = ()
    columns: Sequence[Column] = ()
    """The columns `by`, in which each group's values stand at its entry of `first_rows`."""
    first_rows: Callable[[], Ints] | None = None
    """Finding these costs a pass, so it waits until a group is named. None: row i is group i."""

    def __len__(self) -> int:
        return len(self.sizes)

    def values(self, group: int) -> tuple[Any, ...]:
        """A group's value in each of the columns `by`."""
        row = group if self.first_rows is None else int(self.first_rows()[group])
        return tuple(column.cell(row) for column in self.columns)

    def key(self, group: int) -> GroupKey:
        """A group's values in the form in which a suite stores them."""
        return tuple(map(_key_text, self.values(group)))

    def label(self, group: int) -> str:
        """A group as a sentence names it, such as `region` = "north"."""
        pairs = zip(self.by, self.values(group), strict=True)
        return ", ".join(f"{wording.named(name)} = {wording.cell(value)}" for name, value in pairs)

    def by_values(self, counts: Ints) -> dict[tuple[Any, ...], int]:
        """The counts that are not zero, under their groups' values."""
        return {self.values(group): int(counts[group]) for group in np.flatnonzero(counts).tolist()}


def _key_text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, dt.date):
        return str(pd.Timestamp(value).isoformat())
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
