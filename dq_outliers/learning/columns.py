"""Sorts the columns of a history by what can be learned of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from dq_outliers import wording
from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import InputError
from dq_outliers.learning.history import Seen
from dq_outliers.learning.lessons import FEWEST_VALUES
from dq_outliers.learning.moving import why_it_moves


class ColumnHistory:
    """One column, in the batches that agree on its type."""

    def __init__(self, name: str, tables: Mapping[str, MemoryTable]) -> None:
        seen = [Seen(label, table, name) for label, table in tables.items() if table.has(name)]
        if doubt := seen[0].table.notes.explain_ambiguity(name):
            raise InputError(wording.printable(doubt))
        kinds = Counter(one.kind for one in seen if one.present)
        self.name, self.kind = name, max(kinds, key=kinds.__getitem__, default="other")
        self.batches = [one for one in seen if one.kind == self.kind or not one.present]
        has_strays = (
            np.mean([one.table.type_mismatches(name) is not None for one in self.batches]) > 0.3
        )
        self.type = "any" if self.kind == "other" or has_strays else self.kind

    @cached_attribute
    def filled(self) -> list[Seen]:
        """The batches whose values can be learned from. None, if the next may well have no values."""
        filled = [
            seen
            for seen in self.batches
            if (len(seen.ordered) if self.kind in ORDERED else seen.present)
        ]
        is_sparse = _quantile([seen.present for seen in self.batches], 0.25) < 5
        is_short = sum(seen.present for seen in filled) < FEWEST_VALUES
        # Every rule for numbers would warn of a column that always has some text in it.
        return [] if is_sparse or is_short or self.type == "any" else filled

    @cached_attribute
    def moves(self) -> str | None:
        return why_it_moves(self.filled) if self.filled else None

    @property
    def is_steady(self) -> bool:
        return bool(self.filled) and not self.moves

    @property
    def varies(self) -> bool:
        return bool(self.filled and _quantile([seen.top_share for seen in self.filled], 0.9) < 0.6)


def _quantile(values: list[float], share: float) -> float:
    """numpy's own takes ten times as long on so few."""
    return float(np.interp(share * (len(values) - 1), range(len(values)), sorted(values)))


def columns_of(tables: Mapping[str, MemoryTable]) -> tuple[list[ColumnHistory], bool]:
    """The columns that most batches have, and whether others come and go."""
    counts = Counter(name for table in tables.values() for name in table.names)
    if repeated := [name for table in tables.values() for name in table.repeated]:
        raise InputError(f"Several columns are named {wording.named(repeated[0])}.")
    usual = [name for name, count in counts.items() if count > len(tables) / 2]
    if not usual:
        raise InputError("The batches have no column in common.")
    optional = any(min(2, len(tables) - 1) <= counts[name] for name in counts.keys() - set(usual))
    return [ColumnHistory(name, tables) for name in usual], optional
