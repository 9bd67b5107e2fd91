"""Which values are not the commonest among the rows that share a key."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers.engines.memory.blocks import fill_blocks, positions_where
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.memory.group_index import GroupIndex, first_rows
from dq_outliers.numerics.arrays import Bools, Floats, Ints


class KeyModes:
    def __init__(self, codes: Ints) -> None:
        self._codes, self._count = codes, int(codes.max()) + 1
        self._first = first_rows(codes, self._count)

    @cached_property
    def _layout(self) -> GroupIndex:
        return GroupIndex(self._codes)

    def differs_from_mode(self, column: Column) -> Bools:
        """Where a key has no single commonest value, all its values are off."""
        if column.type.kind == "text" and column.is_high_cardinality():
            # Hashes are counted many times faster than long text, and only the leading ones matter.
            values = fill_blocks(
                lambda rows: column.take(rows).hashes() >> np.uint64(12), len(column)
            )
            values[column.missing()] = np.nan
            low, high = self._modes(values)
            tied = np.where(low == high, np.nan, high)
            if self._is_one_text(column, values, low) and self._is_one_text(column, values, tied):
                return self._unlike(values, np.where(low == high, low, np.nan))
        low, high = self._modes(values := column.equality_keys())
        return self._unlike(values, np.where(low == high, low, np.nan))

    def _unlike(self, values: NDArray[Any], expected: Floats) -> Bools:
        def test(rows: slice) -> Any:
            return (values[rows] != expected.take(self._codes[rows])) & ~np.isnan(values[rows])

        return fill_blocks(test, len(values), bool)

    def _modes(self, values: NDArray[Any]) -> Floats:
        """Most keys have one value throughout, and only the others need counting."""
        codes, modes = self._codes, np.array([values[self._first]] * 2, float)
        is_split = np.zeros(self._count, bool)
        is_split[codes[self._unlike(values, modes[0])]] = True
        if (count := np.count_nonzero(is_split)) > self._count / 4:
            return self._layout.modes(values.__getitem__)
        if count:
            rows = positions_where(lambda some: is_split.take(codes[some]), len(codes))
            among = GroupIndex((np.cumsum(is_split, dtype=codes.dtype) - 1)[codes[rows]])
            modes[:, is_split] = among.modes(lambda some: values[rows[some]])
        return modes

    def _is_one_text(self, column: Column, hashes: Floats, expected: Floats) -> bool:
        """Whether, in each key, the rows that have the expected hash all hold the same text."""
        rows = positions_where(
            lambda some: hashes[some] == expected.take(self._codes[some]), len(hashes)
        )
        codes = self._codes[rows]
        leaders = first_rows(codes, self._count)[codes]
        later = np.flatnonzero(leaders != np.arange(len(rows), dtype=leaders.dtype))
        return not column.take(rows[later]).differs(column.take(rows[leaders[later]])).any()
