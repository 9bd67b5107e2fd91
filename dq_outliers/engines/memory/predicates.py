"""How a table in memory finds the rows that meet each predicate of `engines/predicates.py`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dq_outliers.engines.memory.table import MemoryTable, match
from dq_outliers.engines.predicates import (
    AnyOf,
    AtPositions,
    Condition,
    InRange,
    IsIn,
    MahalanobisAbove,
    OutsideFences,
    PercentileGapAbove,
    PercentileScale,
    RaggedRow,
    TypeMismatch,
    fence_width,
)
from dq_outliers.engines.table import Flags, union
from dq_outliers.numerics.arrays import Floats, Ints, LazyArray, true_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid


@match.register(IsIn)
@match.register(InRange)
def _condition(predicate: Condition, table: MemoryTable) -> Flags:
    return Flags.of_all(table, predicate, table.in_root(true_positions(table.meets(predicate))))


@match.register
def _outside_fences(predicate: OutsideFences, table: MemoryTable) -> Flags:
    lower, upper = predicate.lower.array, predicate.upper.array
    rows = table.values(predicate.column).rows_outside(lower, upper)
    groups = table.group_codes[rows] if table.groups.by else None
    column = table.column(predicate.column)

    def scores(some: slice | Ints) -> Floats:
        group = 0 if groups is None else groups[some]
        values, low, high = column.floats(rows[some]), lower[group], upper[group]
        with np.errstate(all="ignore"):
            excess = np.fmax(low - values, values - high) / fence_width(low, high)
        return np.where(np.isinf(values), np.inf, excess)

    return Flags.of_all(table, predicate, table.in_root(rows), LazyArray(scores, len(rows)), groups)


@match.register
def _type_mismatch(predicate: TypeMismatch, table: MemoryTable) -> Flags:
    mask = table.column(predicate.column).type_mismatches
    rows = np.zeros(0, int) if mask is None else np.flatnonzero(mask)
    return Flags.of_all(table, predicate, table.in_root(rows))


@match.register
def _mahalanobis_above(predicate: MahalanobisAbove, table: MemoryTable) -> Flags:
    matrix = table.row_matrix(predicate.columns)
    own_origins = [table.units(name).origin for name in predicate.columns]
    moved = [theirs - own for theirs, own in zip(predicate.origins, own_origins, strict=True)]
    ellipsoid = Ellipsoid(predicate.centre.array + np.array(moved, float), predicate.axes.array)
    is_complete = matrix.each_row(lambda some: ~np.isnan(some).any(axis=1), bool)
    squared = matrix.squared_distances(ellipsoid, is_complete)
    rows = true_positions(squared > predicate.cutoff)
    return Flags.of_all(table, predicate, table.in_root(rows), squared[rows])


def percentile_gaps(scales: Sequence[PercentileScale], table: MemoryTable) -> Floats:
    """The score of `PercentileGapAbove` for each row, or NaN."""

    def gaps(rows: Floats) -> Floats:
        first, second = (
            np.interp(rows[:, at], scale.values.array, scale.levels.array, np.nan, np.nan)
            for at, scale in enumerate(scales)
        )
        return np.asarray(np.abs(first - second))

    return table.row_matrix([scale.column for scale in scales]).each_row(gaps)


@match.register
def _percentile_gap_above(predicate: PercentileGapAbove, table: MemoryTable) -> Flags:
    gaps = percentile_gaps(predicate.scales, table)
    rows = true_positions(gaps > predicate.bound)
    return Flags.of_all(table, predicate, table.in_root(rows), gaps[rows])


@match.register
def _ragged_row(predicate: RaggedRow, table: MemoryTable) -> Flags:
    rows = table.in_root(np.arange(table.row_count))
    # If the index no longer holds the lines, no row can be told.
    lines = [line for line, _ in table.notes.ragged] if table.row_names.has_lines else []
    return Flags.of_all(table, predicate, rows[np.isin(table.row_names.numbers(rows), lines)])


@match.register
def _any_of(predicate: AnyOf, table: MemoryTable) -> Flags:
    flags = union([table.flag(one) for one in predicate.predicates])
    return table.flag_rows(np.zeros(0, int)) if flags is None else flags


@match.register
def _at_positions(predicate: AtPositions, table: MemoryTable) -> Flags:
    return Flags.of_all(table, predicate, predicate.rows)
