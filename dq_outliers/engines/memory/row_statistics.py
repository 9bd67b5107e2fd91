"""How a table in memory computes each statistic of `engines/row_statistics.py`."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dq_outliers.engines.memory.blocks import map_blocks
from dq_outliers.engines.memory.group_index import combined_codes
from dq_outliers.engines.memory.key_modes import KeyModes
from dq_outliers.engines.memory.lags.slips import find_slips
from dq_outliers.engines.memory.misalignment.finding import find_misalignments
from dq_outliers.engines.memory.repeats import find_repeats
from dq_outliers.engines.memory.rolling.series import RollingSeries
from dq_outliers.engines.memory.table import MemoryTable, compute
from dq_outliers.engines.row_statistics import (
    DiffersFromKeyMode,
    MatchingText,
    Misalignment,
    Misalignments,
    RepeatedRows,
    Repeats,
    RollingScores,
    RollingSpikes,
    RowCodes,
    RowsMatching,
    Slip,
    Slips,
    Spikes,
)
from dq_outliers.engines.text import arrow_strings, matches_regex
from dq_outliers.numerics.arrays import Bools, Floats, Ints


@compute.register
def _row_codes(statistic: RowCodes, table: MemoryTable) -> Ints:
    return combined_codes([table.column(name) for name in statistic.columns])


@compute.register
def _repeated_rows(statistic: RepeatedRows, table: MemoryTable) -> Repeats:
    return find_repeats(table, statistic.columns)


@compute.register
def _differs_from_key_mode(statistic: DiffersFromKeyMode, table: MemoryTable) -> list[Bools]:
    modes = KeyModes(table.get(RowCodes(statistic.key)))
    return table.each(modes.differs_from_mode, [table.column(name) for name in statistic.columns])


@compute.register
def _matching_text(statistic: MatchingText, table: MemoryTable) -> list[Any]:
    column = table.column(statistic.column)

    def search(block: slice) -> list[Any]:
        values = column.take(block).codes().values
        trimmed = pc.utf8_trim_whitespace(arrow_strings(values))
        return list(values[matches_regex(trimmed, statistic.pattern)])

    return list(dict.fromkeys(chain.from_iterable(map_blocks(search, len(column)))))


@compute.register
def _rolling_spikes(statistic: RollingSpikes, table: MemoryTable) -> Spikes:
    series = RollingSeries(table.column(statistic.column), statistic.window)
    return series.spikes(statistic.threshold)


@compute.register
def _rolling_scores(statistic: RollingScores, table: MemoryTable) -> Floats:
    return RollingSeries(table.column(statistic.column), statistic.window).scores()


@compute.register
def _misalignments(statistic: Misalignments, table: MemoryTable) -> list[Misalignment]:
    return find_misalignments(table, statistic.columns)


@compute.register
def _slips(statistic: Slips, table: MemoryTable) -> list[Slip]:
    return find_slips(table, statistic.columns, statistic.max_lag)


@compute.register
def _rows_matching(statistic: RowsMatching, table: MemoryTable) -> Ints:
    column = table.column(statistic.column)
    rows = np.flatnonzero(~column.missing())
    cells = column.series.array
    text = arrow_strings(cells if len(rows) == len(cells) else cells[rows])
    may_match = ~np.asarray(pc.string_is_ascii(text))  # which is far quicker than a search
    return np.asarray(rows[may_match][matches_regex(text.filter(may_match), statistic.pattern)])
