"""A column's commonest values and their counts, missing cells aside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.memory.blocks import fill_blocks, positions_where
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.types import to_python
from dq_outliers.numerics.arrays import Ints, count_codes, sorted_value_counts, top_positions

Top = list[tuple[Any, int]]


def top_values(column: Column, most: int) -> Top:
    if column.type.kind == "number" and not (
        column.type.integer and column.exceeds_float_precision
    ):
        values = np.sort(column.absolute_floats())
        values, counts = sorted_value_counts(values[: np.searchsorted(values, np.nan)])
        return [(float(values[at]), int(counts[at])) for at in top_positions(counts, most)]
    if (
        column.type_mismatches is None
        and column.is_high_cardinality()
        and (top := _by_sorted_hashes(column, most))
    ):
        return top
    return _by_codes(column, most)


def top_values_by_group(column: Column, groups: Sequence[Ints], most: int) -> list[Top]:
    codes, labels = column.codes()
    tallies = (np.unique(some[some >= 0], return_counts=True) for some in map(codes.take, groups))
    return [_top(labels[seen], counts, most) for seen, counts in tallies]


def _by_codes(column: Column, most: int) -> Top:
    codes, labels = column.codes()
    return _top(labels, count_codes(np.add(codes, 1, out=codes), len(labels) + 1)[1:], most)


def _top(labels: Any, counts: Ints, most: int) -> Top:
    best = top_positions(counts, most)
    return list(zip(map(to_python, labels[best]), counts[best].tolist(), strict=True))


def _by_sorted_hashes(column: Column, most: int) -> Top | None:
    """Only the rows with the commonest hashes are counted exactly. None if that may miss a value."""
    hashes = fill_blocks(lambda block: column.take(block).hashes(), len(column), np.uint64, 1 << 15)
    distinct, counts = sorted_value_counts(np.sort(hashes))
    best = top_positions(counts, most + 1)  # one may be that of the missing cells
    leading = pd.Index(distinct[best])
    rows = positions_where(lambda block: leading.get_indexer(hashes[block]) >= 0, len(hashes))
    top = _by_codes(column.take(rows), most)
    return top if len(top) == most and top[-1][1] >= counts[best[-1]] else None
