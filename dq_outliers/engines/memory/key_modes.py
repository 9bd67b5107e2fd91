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
_DROPPED_BITS = np.uint64(12)
"""A float holds the other 52 bits of a hash exactly."""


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
        if column.type.kind == "text" and column.is_high_cardinality():
            # Counting hashes takes half the time and memory of a dictionary of so much text.
            hashes = _hashes_as_floats(column)
            low, high = self._modes(hashes)
            leading = low, np.where(low == high, np.nan, high)
            if not any(self._has_collision(column, hashes, expected) for expected in leading):
                return self._differs(hashes, np.where(low == high, low, np.nan))
        values = column.equality_keys()
        low, high = self._modes(values)
        return self._differs(values, np.where(low == high, low, np.nan))

    def _has_collision(self, column: PandasColumn, hashes: Floats, expected_by_key: Floats) -> bool:
        """Whether, in some key, the rows with the expected hash hold different texts.

        A collision can only raise a count, so only one among the leading hashes changes a mode.
        """
        rows = positions_where(
            lambda block: hashes[block] == expected_by_key.take(self._codes[block]), len(hashes)
        )
        codes = self._codes[rows]
        first_of_key = first_rows(codes, self._key_count)[codes]
        later = np.flatnonzero(first_of_key != np.arange(len(rows)))
        return bool(column.take(rows[later]).differs(column.take(rows[first_of_key[later]])).any())

    @cached_property
    def _group_index(self) -> GroupIndex:
        return GroupIndex(self._codes)

    def _differs(self, values: NDArray[Any], expected_by_key: Floats) -> Bools:
        def differs(rows: slice) -> Any:
            expected = expected_by_key.take(self._codes[rows])
            return (values[rows] != expected) & ~np.isnan(values[rows])

        return fill_blocks(differs, len(values), bool)

    def _modes(self, values: NDArray[Any]) -> Floats:
        """Two rows: each key's least and greatest mode."""
        # Most keys have one value throughout. Skipping them makes KeyMismatch 10 times as fast.
        codes = self._codes
        modes = np.tile(values[self._first_rows].astype(float), (2, 1))
        has_conflict = np.zeros(self._key_count, bool)
        has_conflict[codes[self._differs(values, modes[0])]] = True
        conflicts = np.count_nonzero(has_conflict)
        if conflicts > _MAX_CONFLICTING_SHARE * self._key_count:
            return self._group_index.modes(values.__getitem__)
        if conflicts:
            rows = positions_where(lambda block: has_conflict.take(codes[block]), len(codes))
            renumbered = np.cumsum(has_conflict, dtype=codes.dtype) - 1
            index = GroupIndex(renumbered[codes[rows]])
            modes[:, has_conflict] = index.modes(lambda block: values[rows[block]])
        return modes


def _hashes_as_floats(column: PandasColumn) -> Floats:
    """NaN for missing cells."""
    hashes = fill_blocks(lambda rows: column.take(rows).hashes() >> _DROPPED_BITS, len(column))
    hashes[column.missing()] = np.nan
    return hashes
