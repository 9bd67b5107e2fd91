"""How an engine computes each statistic of `engines/statistics.py`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.predicates import PercentileGapAbove
from dq_outliers.engines.pushdown.predicates import comparable, is_complete, translate_predicate
from dq_outliers.engines.pushdown.query import Query
from dq_outliers.engines.pushdown.scans import Ranks
from dq_outliers.engines.pushdown.source import Expr
from dq_outliers.engines.pushdown.table import PushdownTable, translate
from dq_outliers.engines.pushdown.values import EngineValues
from dq_outliers.engines.statistics import (
    CompleteRowCount,
    CountAndRange,
    CountBelow,
    CountBySegment,
    DifferingCount,
    Extent,
    FractionalCount,
    MatchingOrderStatistics,
    Medcouple,
    Medcouples,
    NonNullCount,
    OrderStatistics,
    PercentileGapCounts,
    PowerSum,
    SegmentCounts,
    Signature,
    SortedSample,
    TopValues,
    ValueCounts,
    Varies,
)
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Bools, Floats, Ints

_SIGNATURE_BINS = 8
"""A thorough signature is a histogram. More bins tell more columns apart, at an aggregate each."""


@translate.register
def _non_null_count(statistic: NonNullCount, table: PushdownTable) -> Ints:
    return table.scans.count(statistic, lambda query: query.column(statistic.column))


@translate.register
def _complete_row_count(statistic: CompleteRowCount, table: PushdownTable) -> Ints:
    columns = [table.engine_column(name, origin=0) for name in statistic.columns]
    return table.scans.count_where(statistic, partial(is_complete, columns))


@translate.register
def _varies(statistic: Varies, table: PushdownTable) -> Bools:
    cell = comparable(statistic.column, table.type_of(statistic.column))
    low, high = table.scans.aggregates(statistic, [("min", cell), ("max", cell)])
    return np.asarray(np.array(low) != np.array(high))


@translate.register
def _top_values(statistic: TopValues, table: PushdownTable) -> list[ValueCounts]:
    name, column_type = statistic.column, table.type_of(statistic.column)
    if column_type.kind not in (*ORDERED, "boolean"):
        text = comparable(name, column_type)
        return table.scans.top_values(statistic, text, statistic.count, is_text=True)
    restore = bool if column_type.kind == "boolean" else table.units(name).restore
    number = table.engine_column(name).number
    tops = table.scans.top_values(statistic, number, statistic.count, is_text=False)
    return [[(restore(value), count) for value, count in top] for top in tops]


@translate.register
def _signature(statistic: Signature, table: PushdownTable) -> Sequence[Hashable]:
    """Engines share no hash function, so this is the count, the range and perhaps a histogram."""
    if table.type_of(statistic.column).kind not in ORDERED:
        return list(table.non_null_count(statistic.column).tolist())
    values = EngineValues.of_column(table.scans, table.engine_column(statistic.column, origin=0))
    count, _, low, high = values.extent()
    marks: list[Any] = [count, np.nan_to_num(low), np.nan_to_num(high)]
    if statistic.thorough:
        edges = np.linspace(low / 2, high / 2, _SIGNATURE_BINS + 1) * 2  # halves cannot overflow
        marks += table.each(values.count_below, list(edges[1:-1]))
    return list(zip(*(mark.tolist() for mark in marks), strict=True))


@translate.register
def _differing_count(statistic: DifferingCount, table: PushdownTable) -> Ints:
    def differ(query: Query) -> Expr:
        first, second = (
            comparable(name, table.type_of(name))(query)
            for name in (statistic.first, statistic.second)
        )
        only_first = ~query.is_null(first) & query.is_null(second)
        only_second = query.is_null(first) & ~query.is_null(second)
        return only_first | only_second | (first != second)

    return table.scans.count_where(statistic, differ)


@translate.register
def _count_and_range(statistic: CountAndRange, table: PushdownTable) -> Extent:
    return table.values(statistic.values).extent()


@translate.register
def _power_sum(statistic: PowerSum, table: PushdownTable) -> Floats:
    centre, scale = statistic.centre.array, statistic.scale.array

    def term(value: Expr, query: Query) -> Expr:
        scaled = (value - query.per_group(centre)) * query.per_group(1 / scale)
        return scaled * scaled if statistic.power == 2 else scaled

    return table.values(statistic.values).total(statistic, term)


@translate.register
def _order_statistics(statistic: OrderStatistics, table: PushdownTable) -> Floats:
    counts = Numbers(table, statistic.values).count
    values = table.values(statistic.values)
    return values.order_statistics(statistic.ranks.array, counts, table.row_count)


@translate.register
def _count_below(statistic: CountBelow, table: PushdownTable) -> Ints:
    values = table.values(statistic.values)
    return np.array(table.each(values.count_below, list(statistic.bounds.array)), int)


@translate.register
def _fractional_count(statistic: FractionalCount, table: PushdownTable) -> Ints:
    return table.values(statistic.values).count_where(
        statistic, lambda value, query: query.source.call("floor", value) != value
    )


@translate.register
def _sorted_sample(statistic: SortedSample, table: PushdownTable) -> Floats:
    pooled = table.view()
    count = int(pooled.numbers(statistic.column).count[0])
    return pooled.values(statistic.column).pivots(count, pooled.row_count).values


@translate.register
def _medcouple(statistic: Medcouple, table: PushdownTable) -> Medcouples:
    """It is a median over pairs of values, which no engine offers, so a sample is fetched."""
    sample = table.sample([statistic.column])
    found = {sample.groups.key(at): skew for at, skew in enumerate(sample.get(statistic).values)}
    values = [found.get(table.groups.key(group), 0.0) for group in range(len(table.groups))]
    is_sample = sample.row_count < table.row_count
    return Medcouples(np.array(values), sample.row_count if is_sample else None)


@translate.register
def _matching_order_statistics(statistic: MatchingOrderStatistics, table: PushdownTable) -> Floats:
    score = translate_predicate(statistic.predicate, table).score
    value = table.engine_column(statistic.column).finite

    def matching(query: Query) -> Expr:
        return query.value_if(~query.is_null(score(query)), value(query))

    question = Ranks(matching, statistic.ranks.array[:, None], statistic.count)
    return table.view().scans.order_statistics((table.groups.by, statistic), question)[:, 0]


@translate.register
def _count_by_segment(statistic: CountBySegment, table: PushdownTable) -> SegmentCounts:
    score, segments = (
        translate_predicate(statistic.predicate, table).score,
        table.view(by=statistic.by),
    )
    return segments.groups.by_values(segments.scans.count((table.groups.by, statistic), score))


@translate.register
def _percentile_gap_counts(statistic: PercentileGapCounts, table: PushdownTable) -> list[int]:
    def count(bound: float) -> int:
        predicate = PercentileGapAbove(statistic.scales, bound)
        return int(table.scans.count(predicate, translate_predicate(predicate, table).score).sum())

    return table.each(count, statistic.bounds)
