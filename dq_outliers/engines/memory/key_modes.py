"""Finds the values that differ from the mode of the rows that share their key."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers.engines.memory.blocks import fill_blocks, positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.group_index import GroupIndex, first_rows
from dq_outliers.numerics.arrays import Bools, Floats, Ints

_MAX_CONFLICTING_SHARE = 0.25
"""While at most this share of the keys has conflicting values, only their rows are sorted.

Higher builds a large group index for each column; lower sorts all the rows more often.
"""


class KeyModes:
    """Compares columns with their mode within each key. `codes` numbers each row's key from 0."""

    def __init__(self, codes: Ints) -> None:
        self._codes = codes
        self._key_count = int(codes.max()) + 1
        self._first_rows = first_rows(codes, self._key_count)

    def differs_from_mode(self, column: PandasColumn) -> Bools:
        """Whether each cell differs from its key's mode. Missing cells never do.

        Where a key has no single mode, all its values differ.
        """
        values = column.equality_keys()
        return self._differs(values, self._modes(values))

    @cached_property
    def _group_index(self) -> GroupIndex:
        return GroupIndex(self._codes)

    def _differs(self, values: NDArray[Any], expected_by_key: Floats) -> Bools:
        def differs(rows: slice) -> Any:
            expected = expected_by_key.take(self._codes[rows])
            return (values[rows] != expected) & ~np.isnan(values[rows])

        return fill_blocks(differs, len(values), bool)

    def _modes(self, values: NDArray[Any]) -> Floats:
        """Each key's mode, or NaN if it has no single one."""
        # Most keys have one value throughout. Skipping them makes KeyMismatch 10 times as fast.
        codes = self._codes
        modes = values[self._first_rows].astype(float)
        has_conflict = np.zeros(self._key_count, bool)
        has_conflict[codes[self._differs(values, modes)]] = True
        conflicts = np.count_nonzero(has_conflict)
        if conflicts > _MAX_CONFLICTING_SHARE * self._key_count:
            return self._group_index.modes(values.__getitem__)
        if conflicts:
            rows = positions_where(lambda block: has_conflict.take(codes[block]), len(codes))
            renumbered = np.cumsum(has_conflict, dtype=codes.dtype) - 1
            index = GroupIndex(renumbered[codes[rows]])
            modes[has_conflict] = index.modes(lambda block: values[rows[block]])
        return modes
