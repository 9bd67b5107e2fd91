"""The most frequent values of a column and their counts. Missing values are not counted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks, positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.statistics import ValueCounts
from dq_outliers.engines.types import to_python
from dq_outliers.numerics.arrays import Ints, count_codes, sorted_value_counts, top_positions

_HASHED_ROWS = BLOCK // 4
"""Rows hashed at once. More push their text out of the processor's cache; fewer add Python calls."""


def top_values(column: PandasColumn, k: int) -> ValueCounts:
    """The `k` most frequent values. Ties go to the lowest number, or else to the first seen."""
    if column.type.kind == "number" and not (
        column.type.integer and column.exceeds_float_precision
    ):
        return _by_sorting(column, k)
    if column.type_mismatches is None and column.is_high_cardinality():
        top = _by_sorted_hashes(column, k)  # makes ConstantColumns 1.7 times as fast on unique text
        if top:
            return top
    return _by_codes(column, k)


def top_values_by_group(column: PandasColumn, groups: Sequence[Ints], k: int) -> list[ValueCounts]:
    """The `k` most frequent values within each group, where a group is given as its rows."""
    codes, values = column.codes()
    tops = []
    for rows in groups:
        group_codes = codes.take(rows)
        seen, counts = np.unique(group_codes[group_codes >= 0], return_counts=True)
        tops.append(_most_frequent(values[seen], counts, k))
    return tops


def _by_sorting(column: PandasColumn, k: int) -> ValueCounts:
    ordered = np.sort(column.absolute_floats())
    values, counts = sorted_value_counts(ordered[: np.searchsorted(ordered, np.nan)])
    return [(float(values[i]), int(counts[i])) for i in top_positions(counts, k)]


def _by_codes(column: PandasColumn, k: int) -> ValueCounts:
    codes, values = column.codes()
    codes += 1  # so that missing values are counted at 0
    return _most_frequent(values, count_codes(codes, len(values) + 1)[1:], k)


def _by_sorted_hashes(column: PandasColumn, k: int) -> ValueCounts | None:
    """Count exactly only the rows with the most frequent hashes. None if that may miss a value."""
    hashes = fill_blocks(
        lambda block: column.take(block).hashes(), len(column), np.uint64, _HASHED_ROWS
    )
    distinct, counts = sorted_value_counts(np.sort(hashes))
    best = top_positions(counts, k + 1)  # one of them may be the hash of the missing values
    frequent = pd.Index(distinct[best])
    rows = positions_where(lambda block: frequent.get_indexer(hashes[block]) >= 0, len(hashes))
    top = _by_codes(column.take(rows), k)
    if len(top) < k:
        return None
    # No value that was left out is more frequent than the rarest hash that was kept.
    _, lowest_count = top[-1]
    return top if lowest_count >= counts[best[-1]] else None


def _most_frequent(values: Any, counts: Ints, k: int) -> ValueCounts:
    best = top_positions(counts, k)
    return list(zip(map(to_python, values[best]), counts[best].tolist(), strict=True))
