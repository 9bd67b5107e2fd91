"""What the summary of a batch holds about pairs of columns that rise and fall together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_outliers.engines.arrays import Column
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.numerics.arrays import Floats, Ints, count_codes, top_positions
from dq_outliers.numerics.association import rank_scores

RELATED = 0.65
"""The least rank correlation of a pair that is learned. Weaker pairs show few faults that the rules
for single columns miss, and each takes a share of the false alarms."""

_BINS = 128
"""Bins for each column, of about equal counts. Fewer would blur the gaps of a closely related pair."""
CORRELATED_ROWS = 10_000
"""The sample on which pairs are chosen. It gives a correlation to about 0.01."""
_FEWEST_DISTINCT = 4
"""A column with fewer distinct values has no percentiles to speak of."""
_MARGIN = 3
"""A batch keeps pairs down to this many standard errors below `RELATED`, since others may be higher."""
_PARTNERS, _MORE_PAIRS, _MORE_CELLS = 3, 200, 20_000_000
"""A batch keeps each column's closest partners, and up to so many of the closest pairs besides, as
far as so many cells go. More make it likelier that all batches keep a pair, and cost a pass each."""


class Bins(NamedTuple):
    """The least, the middle and the greatest value in each of a column's bins."""

    low: Floats
    middle: Floats
    high: Floats


class JointHistogram(NamedTuple):
    """The cells of a two-way histogram that are not empty, and the pair's rank correlation."""

    correlation: float
    bins: tuple[Bins, Bins]
    cells: tuple[Ints, Ints]
    """Each cell's bin in the first column, and in the second."""
    counts: Ints


@dataclass(frozen=True)
class RelatedPairs(Statistic[dict[tuple[str, str], JointHistogram]]):
    """A histogram for each pair of numeric columns that may be related, under its sorted names."""

    def derive(self, table: Table) -> dict[tuple[str, str], JointHistogram]:
        """From all the rows that are at hand, or from an engine's sample."""
        rows = table.sample(table.names)
        names = sorted(name for name in table.names if table.type_of(name).kind == "number")
        correlations = _candidate_pairs(rows, names) if len(names) > 1 else {}
        binned = {name: _binned(rows.column(name)) for name in set(chain(*correlations))}
        histograms = {}
        for (first, second), correlation in correlations.items():
            (first_bins, across), (second_bins, down) = binned[first], binned[second]
            side = _BINS + 1  # the last bin is that of the values that are not finite
            counts = count_codes(across * np.uint16(side) + down, side * side).reshape(side, side)
            rows_at, columns_at = np.nonzero(counts[:_BINS, :_BINS])
            histograms[first, second] = JointHistogram(
                correlation,
                (first_bins, second_bins),
                (rows_at.astype(np.uint8), columns_at.astype(np.uint8)),
                counts[rows_at, columns_at].astype(np.uint32),
            )
        return histograms


def _candidate_pairs(rows: LocalTable, names: list[str]) -> dict[tuple[str, str], float]:
    values = rows.at_most(CORRELATED_ROWS).matrix(names)
    scores = np.column_stack([rank_scores(column) for column in values.T])
    is_finite = np.isfinite(values).astype(np.float32)
    together = is_finite.T @ is_finite
    correlations = np.where(
        together >= len(values) / 2, scores.T @ scores / np.maximum(together, 1), 0
    )
    is_coarse = [len(np.unique(column)) < _FEWEST_DISTINCT for column in scores.T]
    correlations[is_coarse], correlations[:, is_coarse] = 0, 0
    np.fill_diagonal(correlations, 0)
    strengths = np.abs(correlations)
    strengths[strengths < RELATED - _MARGIN / math.sqrt(len(values))] = 0
    pairs = {
        (min(at, other), max(at, other))
        for at in np.flatnonzero(strengths.any(axis=1)).tolist()
        for other in top_positions(strengths[at], _PARTNERS).tolist()
    }
    more = min(_MORE_PAIRS, _MORE_CELLS // rows.row_count)
    closest = top_positions(np.triu(strengths).ravel(), more).tolist()
    pairs.update(divmod(place, len(names)) for place in closest)
    return {
        (names[first], names[second]): float(correlations[first, second])
        for first, second in sorted(pairs)
        if first < second and strengths[first, second]
    }


def _binned(column: Column) -> tuple[Bins, NDArray[np.uint8]]:
    values = column.absolute_floats()
    is_finite = np.isfinite(values)
    ordered = np.sort(values[is_finite])
    low = np.unique(ordered[np.arange(_BINS) * len(ordered) // _BINS])
    starts = np.searchsorted(ordered, low)
    lasts = np.append(starts[1:], len(ordered)) - 1
    codes = (np.searchsorted(low, values, "right") - 1).astype(np.uint8)
    codes[~is_finite] = _BINS
    return Bins(low, ordered[(starts + lasts) // 2], ordered[lasts]), codes
