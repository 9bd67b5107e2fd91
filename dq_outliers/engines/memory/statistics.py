"""How a table in memory computes each statistic of `engines/statistics.py`."""

from __future__ import annotations

import numpy as np

from dq_outliers.engines.memory.hashing import mix_bits
from dq_outliers.engines.memory.predicates import percentile_gaps
from dq_outliers.engines.memory.table import MemoryTable, compute
from dq_outliers.engines.memory.top_values import top_values, top_values_by_group
from dq_outliers.engines.memory.values import PerGroup
from dq_outliers.engines.numbers import SampleTails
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
from dq_outliers.numerics.arrays import Bools, Floats, Ints, LazyArray
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.medcouple import medcouple
from dq_outliers.numerics.sequential_esd import Tails

_PILOT_ROWS = 256
"""A sample that settles most questions of equality. More rows settle a few more, at a cost for
every column."""
_SORTED_SAMPLE_ROWS = 500_000
"""Enough for any plot. Sorting more would only take longer."""


@compute.register
def _non_null_count(statistic: NonNullCount, table: MemoryTable) -> Ints:
    return table.groups.sizes - table.count_rows(table.column(statistic.column).missing())


@compute.register
def _complete_row_count(statistic: CompleteRowCount, table: MemoryTable) -> Ints:
    rows = table.row_matrix(statistic.columns)
    return table.count_rows(rows.each_row(lambda some: ~np.isnan(some).any(axis=1), bool))


@compute.register
def _varies(statistic: Varies, table: MemoryTable) -> Bools:
    if not table.groups.by:
        if table.row_count > _PILOT_ROWS and table.at_most(_PILOT_ROWS).get(statistic)[0]:
            return np.array([True])
        return np.array([table.column(statistic.column).codes().codes.max(initial=0) > 0])
    codes, groups = table.column(statistic.column).codes().codes, table.group_codes
    greatest = np.full(len(table.groups), -1)
    np.maximum.at(greatest, groups, codes)
    return table.count_rows((codes >= 0) & (codes != greatest[groups])) > 0


@compute.register
def _top_values(statistic: TopValues, table: MemoryTable) -> list[ValueCounts]:
    column = table.column(statistic.column)
    if table.groups.by:
        return top_values_by_group(column, table.group_index.members(), statistic.count)
    return [top_values(column, statistic.count)]


@compute.register
def _signature(statistic: Signature, table: MemoryTable) -> list[int]:
    """The sum of a hash of each cell and its position."""
    if not (statistic.thorough or table.groups.by):
        table = table.at_most(_PILOT_ROWS)
    column, sums = table.column(statistic.column), np.zeros(len(table.groups), np.uint64)
    for block in chunks(table.row_count):
        positions = np.arange(block.start, block.stop, dtype=np.uint64)
        hashes = mix_bits(column.take(block).hashes() + positions)
        if table.groups.by:
            np.add.at(sums, table.group_codes[block], hashes)
        else:
            sums += hashes.sum()
    return list(sums.tolist())


@compute.register
def _differing_count(statistic: DifferingCount, table: MemoryTable) -> Ints:
    return table.count_rows(table.column(statistic.first).differs(table.column(statistic.second)))


@compute.register
def _count_and_range(statistic: CountAndRange, table: MemoryTable) -> Extent:
    return table.values(statistic.values).extent()


@compute.register
def _power_sum(statistic: PowerSum, table: MemoryTable) -> Floats:
    scale = statistic.scale.array
    centre = statistic.centre.array / scale
    needs_scaling, needs_centring = (scale != 1).any(), centre.any()

    def term(values: Floats, per_group: PerGroup) -> Floats:
        values = values / per_group(scale) if needs_scaling else values
        return values - per_group(centre) if needs_centring else values

    return table.values(statistic.values).total(term, squared=statistic.power == 2)


@compute.register
def _order_statistics(statistic: OrderStatistics, table: MemoryTable) -> Floats:
    return table.values(statistic.values).order_statistics(statistic.ranks.array)


@compute.register
def _count_below(statistic: CountBelow, table: MemoryTable) -> Ints:
    return table.values(statistic.values).count_below(statistic.bounds.array)


@compute.register
def _fractional_count(statistic: FractionalCount, table: MemoryTable) -> Ints:
    return table.values(statistic.values).count_where(lambda values, _: np.floor(values) < values)


@compute.register
def _sample_tails(statistic: SampleTails, table: MemoryTable) -> list[Tails]:
    return table.values(statistic.values).tails(statistic.depth)


@compute.register
def _sorted_sample(statistic: SortedSample, table: MemoryTable) -> Floats:
    return table.at_most(_SORTED_SAMPLE_ROWS).column(statistic.column).sorted_finite()


@compute.register
def _medcouple(statistic: Medcouple, table: MemoryTable) -> Medcouples:
    columns = [group.column(statistic.column) for group in table.split_groups()]
    found = [medcouple(LazyArray(column.floats, len(column))) for column in columns]
    return Medcouples(np.array(found), sampled_rows=None)


@compute.register
def _matching_order_statistics(statistic: MatchingOrderStatistics, table: MemoryTable) -> Floats:
    matching = table.root.take(table.flag(statistic.predicate).rows)
    return matching.column(statistic.column).sorted_finite().take(statistic.ranks.array)


@compute.register
def _count_by_segment(statistic: CountBySegment, table: MemoryTable) -> SegmentCounts:
    groups = table.root.take(table.flag(statistic.predicate).rows).view(by=statistic.by)
    return groups.groups.by_values(groups.groups.sizes) if groups.row_count else {}


@compute.register
def _percentile_gap_counts(statistic: PercentileGapCounts, table: MemoryTable) -> list[int]:
    gaps = percentile_gaps(statistic.scales, table)
    return [int(np.count_nonzero(gaps > bound)) for bound in statistic.bounds]
