"""The summaries of good batches, sorted by column, as learned rules are fitted on them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.types import ORDERED, Kind
from dq_outliers.errors import InputError
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.movement import Movement, movement_of
from dq_outliers.history.summary import BatchSummary
from dq_outliers.numerics.arrays import Floats
from dq_outliers.numerics.quantile_sketch import pooled_values

FEWEST_VALUES = 20
"""Nothing is learned from fewer. Their quantiles would be mostly chance."""
_MISMATCHED_BATCHES = 0.3
"""If more batches have text among a column's numbers, that is usual, and it is given no type."""
_FEWEST_IN_A_BATCH, _SPARSE_BATCHES = 5, 0.25
"""If this share of batches has fewer values in a column, the next may have none to judge."""
_DOMINANT_SHARE, _VARYING_BATCHES = 0.6, 0.9
"""A column surely varies if no value has this share of it, in this share of batches. With a higher
first share, a small batch would be constant by chance."""


@dataclass(frozen=True, eq=False)
class ColumnHistory:
    """One column through some batches, oldest first."""

    name: str
    kind: Kind
    batches: Sequence[ColumnSummary]
    has_one_type: bool = True
    """False for nested values, and where cells of another type are usual."""
    movement: Movement | None = None
    """Why its level cannot be learned, if it moves on with each batch."""

    @cached_attribute
    def with_values(self) -> ColumnHistory | None:
        """The batches whose values can be learned from. None if the next may well have no values."""
        counts = [batch.facts.non_null_count for batch in self.batches]
        is_sparse = _quantile(counts, _SPARSE_BATCHES) < _FEWEST_IN_A_BATCH
        filled = [
            batch
            for batch in self.batches
            if (batch.facts.sketch.count if self.kind in ORDERED else batch.facts.non_null_count)
        ]
        filled_history = replace(self, batches=filled)
        # Every rule for numbers would warn of a column that always has some text in it.
        if is_sparse or not self.has_one_type or filled_history.non_null_count < FEWEST_VALUES:
            return None
        return filled_history

    @property
    def non_null_count(self) -> int:
        """How many values all the batches have."""
        return sum(batch.facts.non_null_count for batch in self.batches)

    @property
    def is_steady(self) -> bool:
        """Whether the next batch's values should be like those seen."""
        return self.with_values is not None and self.movement is None

    @property
    def varies(self) -> bool:
        """Whether no good batch would hold just one value."""
        if self.with_values is None:
            return False
        top_shares = [batch.facts.top_share for batch in self.with_values.batches]
        return _quantile(top_shares, _VARYING_BATCHES) < _DOMINANT_SHARE

    def pooled_values(self) -> Floats:
        """Sorted values with the distribution of all the batches together."""
        return pooled_values([batch.facts.sketch for batch in self.batches])

    def without(self, place: int) -> ColumnHistory:
        """The same history less one batch."""
        return replace(self, batches=[*self.batches[:place], *self.batches[place + 1 :]])


class Baseline:
    """The good batches, and the history of each column that most of them have."""

    def __init__(self, batches: Sequence[BatchSummary]) -> None:
        self.batches = batches
        by_name: dict[str, list[ColumnSummary]] = defaultdict(list)
        for batch in batches:
            for name in batch.names:
                by_name[name].append(ColumnSummary(batch, name))
        self.columns = {
            name: _history(name, found)
            for name, found in by_name.items()
            if len(found) > len(batches) / 2
        }
        if not self.columns:
            raise InputError("The batches have no column in common.")
        # A column in just one batch of several is that batch's fault.
        fewest = min(2, len(batches) - 1)
        self.has_optional_columns = any(
            len(found) >= fewest for name, found in by_name.items() if name not in self.columns
        )
        """Whether other columns come and go."""

    def steady_numbers(self) -> dict[str, ColumnHistory]:
        """The steady columns of numbers, in the batches that have values."""
        return {
            name: column.with_values
            for name, column in self.columns.items()
            if column.kind == "number" and column.is_steady and column.with_values
        }


def _history(name: str, found: Sequence[ColumnSummary]) -> ColumnHistory:
    """In the batches that agree on the column's kind, or have no values in it."""
    kinds = Counter(batch.facts.kind for batch in found if batch.facts.non_null_count)
    kind: Kind = max(kinds, key=kinds.__getitem__, default="other")
    batches = [one for one in found if one.facts.kind == kind or not one.facts.non_null_count]
    mismatched = sum(batch.facts.has_type_mismatches for batch in batches) / len(batches)
    history = ColumnHistory(
        name, kind, batches, kind != "other" and mismatched <= _MISMATCHED_BATCHES
    )
    if history.with_values is None:
        return history
    movement = movement_of([batch.facts for batch in history.with_values.batches])
    return replace(history, movement=movement)


def _quantile(values: Sequence[float], level: float) -> float:
    """numpy's own takes ten times as long on so few, which tells on a wide table."""
    return float(np.interp(level * (len(values) - 1), range(len(values)), sorted(values)))
