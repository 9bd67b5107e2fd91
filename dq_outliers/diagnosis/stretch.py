"""Finds the consecutive rows that hold most of the flagged ones."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dq_outliers.diagnosis.causes import Stretch
from dq_outliers.engines.table import Flags, LocalTable
from dq_outliers.numerics.arrays import Floats, Ints, LazyArray, nearest_quantiles, sample_positions
from dq_outliers.numerics.max_subarray import max_subarray

_FEWEST_ROWS = 5
"""Fewer flagged rows stand together by chance too often."""
_LEAST_COVERED, _MOST_OF_TABLE = 0.7, 0.9
"""A stretch must hold this share of the flagged rows, or it misleads about the rest, and at most
this share of the table, or it says nothing."""
_LEAST_ADJACENT = 0.3
"""If fewer flagged rows than this share have another within two rows, no stretch holds most."""
_PILOT_ROWS, _MOST_AGAINST_ORDER = 1000, 0.02
"""A column is sorted if at most this share of the steps in so many rows go the other way."""
_LEVEL_ROWS = 50_000
"""The rows of a stretch from which its level is read. More would not change three digits."""


def find_stretch(flags: Flags, name: str, is_near_zero: bool) -> Stretch | None:
    """The stretch, if the rows have an order and one stands out."""
    table = flags.table.local
    if table is None or not flags.has_positions:
        return None
    rows = np.sort(flags.rows)
    if np.count_nonzero(np.diff(rows) <= 2) < _LEAST_ADJACENT * (len(rows) - 1):
        return None
    start, stop, _ = max_subarray(LazyArray(partial(_gains, rows), 2 * len(rows) - 1))
    inside = rows[start // 2 : stop // 2 + 1]
    is_too_short = len(inside) < max(_FEWEST_ROWS, _LEAST_COVERED * len(rows))
    if is_too_short or len(inside) > _MOST_OF_TABLE * table.row_count or _is_sorted(table, name):
        return None
    column = flags.source.column(name)
    values = column.floats(inside[sample_positions(len(inside), _LEVEL_ROWS)])
    level = column.units.restore(nearest_quantiles(np.sort(values), [0.5])[0])
    named = flags.source.stretch_name(int(inside[0]), int(inside[-1]))
    return Stretch(name, named, level, is_near_zero)


def _is_sorted(table: LocalTable, name: str) -> bool:
    """In a sorted column any extremes stand together. One that is mostly tied does not count."""
    steps = np.diff(table.at_most(_PILOT_ROWS).column(name).floats())
    against_order = min(np.mean(steps > 0), np.mean(steps < 0))
    return bool(against_order < _MOST_AGAINST_ORDER and np.mean(steps == 0) < 0.5)


def _gains(rows: Ints, some: Any) -> Floats:
    """By turns: a flagged row gains one, and each row between it and the next loses one."""
    near = rows[some.start // 2 : some.stop // 2 + 1]
    gains = np.ones(2 * len(near) - 1)
    gains[1::2] -= np.diff(near)
    return gains[some.start % 2 :][: some.stop - some.start]
