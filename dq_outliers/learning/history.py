"""What the good batches show of each column, and how much they differ among themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.types import Kind
from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles

_POOLED = 200_000
_COMMONEST = 16
_UNSEEN_VARIATION = 1.5
"""Batches to come differ more than those seen. This multiplies the variance between them."""


class Seen:
    """One column in one batch."""

    def __init__(self, label: str, table: MemoryTable, name: str) -> None:
        self.label, self.table, self.name = label, table, name
        self.kind: Kind = table.type_of(name).kind
        self.present = int(table.non_null_count(name)[0])

    @cached_attribute
    def ordered(self) -> Floats:
        """Sorted finite values, counted from zero whatever origin the batch has."""
        values = (column := self.table.column(self.name)).sorted_finite()
        values += float(column.units.origin)
        return values

    @cached_attribute
    def commonest(self) -> dict[Any, int]:
        return dict(self.table.top_values(self.name, _COMMONEST)[0])

    @property
    def top_share(self) -> float:
        return max(self.commonest.values(), default=1) / max(self.present, 1)

    def quantiles(self, shares: Sequence[float]) -> Floats:
        return nearest_quantiles(self.ordered, shares)


def pooled(column: Sequence[Seen]) -> Floats:
    """The batches' values together, thinned evenly if they are many. The extremes stay."""
    kept = min(1.0, _POOLED / sum(len(seen.ordered) for seen in column))
    if len(column) == 1 and kept == 1:
        return column[0].ordered
    parts = [
        seen.ordered[
            np.linspace(0, len(seen.ordered) - 1, math.ceil(kept * len(seen.ordered)) + (kept < 1))
            .round()
            .astype(int)
        ]
        for seen in column
    ]
    return np.sort(np.concatenate(parts))


def weight_of(counts: Ints, sizes: Ints) -> float:
    """How many rows' worth of evidence a share is, given how it varied from batch to batch."""
    if (batches := len(sizes)) < 2 or not 0 < (share := counts.sum() / sizes.sum()) < 1:
        return float(sizes.sum())
    from scipy.special import ndtri, stdtrit

    excess = np.var(counts / sizes, ddof=1) / (share * (1 - share)) - np.mean(1 / sizes)
    # A few batches say little of their variance, as Student's t allows for.
    few = min((stdtrit(batches - 1, 0.995) / ndtri(0.995)) ** 2, 12) * (1 + 1 / batches)
    return float(max(1 / (1 / sizes.sum() + max(excess, 0) * few * _UNSEEN_VARIATION), 0.5))


def oddest(shares: Floats) -> int:
    """Of one row of shares for each batch, the row that is furthest from the others."""
    if len(shares) < 2:
        return 0
    angles = np.arcsin(np.sqrt(shares.reshape(len(shares), -1)))
    apart = np.abs(angles - np.median(angles, axis=0))
    return int((apart / (np.median(apart, axis=0) + 0.02)).max(axis=1).argmax())


def significant(value: float, digits: int = 2) -> Any:
    """A number short enough to read in a suite."""
    return tidy(float(f"{value:.{digits}g}"))


def tidy(value: float) -> Any:
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else float(value)


def to_step(value: float, step: float, way: Any = round) -> Any:
    """Rounded to the power of ten below `step`."""
    if not 1e-290 < step < math.inf or abs(value) > 1e14 * step:
        return tidy(value)
    unit = 10.0 ** math.floor(math.log10(step))
    rounded = float(f"{way(value / unit) * unit:.15g}")
    return tidy(rounded if math.isfinite(rounded) else value)
