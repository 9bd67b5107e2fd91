"""Hampel's scores within a centred window, for a column in its row order."""

from __future__ import annotations

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks, map_blocks, positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.rolling.windows import Windows
from dq_outliers.engines.memory.table import ARRAY, MemoryTable
from dq_outliers.engines.row_statistics import Spikes
from dq_outliers.numerics.arrays import Floats, Ints, original_positions
from dq_outliers.numerics.constants import MAD_TO_SIGMA
from dq_outliers.numerics.tolerance import exceeds

_BLOCK = BLOCK // 4
"""A block's windows need several arrays of its length, which should stay in the cache together."""


class RollingSeries:
    """A column's finite values in order. There must be at least `window` of them."""

    def __init__(self, column: PandasColumn, window: int) -> None:
        self._length, self._window = len(column), window
        self._skipped = positions_where(lambda block: ~np.isfinite(column.raw(block)), len(column))
        self._infinite = self._skipped[np.isinf(column.raw(self._skipped))]
        self._values = column.finite() if len(self._skipped) else column.floats()
        self._tolerance = column.type.rounding_tolerance

    def spikes(self, threshold: float) -> Spikes:
        """The rows whose scores are above a threshold. Only likely ones are scored at all."""

        def search(block: slice) -> tuple[Ints, Floats]:
            windows = Windows(self._values, self._window, block)
            candidates = windows.outlier_candidates(threshold * MAD_TO_SIGMA)
            scores = self._window_scores(windows, candidates)
            is_kept = (scores > threshold) | (scores < 0)
            return (candidates[is_kept] + block.start).astype(self._skipped.dtype), scores[is_kept]

        found = map_blocks(search, len(self._values), _BLOCK)
        places, scores = map(np.concatenate, zip(*found, strict=True))
        is_spike = exceeds(self._scale_ties(scores), threshold)
        rows = np.append(original_positions(self._skipped, places[is_spike]), self._infinite)
        scores = np.append(scores[is_spike], np.full(len(self._infinite), np.inf))
        median = self._median_at(int(rows[scores.argmax()])) if len(rows) else np.nan
        return Spikes(rows, scores, median)

    def scores(self) -> Floats:
        """Every row's score: NaN where the value is missing."""

        def score(block: slice) -> Floats:
            windows = Windows(self._values, self._window, block)
            return self._window_scores(windows, np.arange(len(windows.values)))

        scores = np.full(self._length, np.nan)
        finite = np.delete(np.arange(self._length), self._skipped)
        scores[finite] = self._scale_ties(fill_blocks(score, len(finite), size=_BLOCK))
        scores[self._infinite] = np.inf
        return scores

    def _median_at(self, row: int) -> float:
        place = min(row - int(np.searchsorted(self._skipped, row)), len(self._values) - 1)
        return float(Windows(self._values, self._window, slice(place, place + 1)).medians[0])

    def _window_scores(self, windows: Windows, places: Ints) -> Floats:
        """A window of ties has no scale of its own. There this is minus the distance, for now."""
        medians = windows.medians[places]
        distance = np.abs(windows.values[places] - medians)
        tolerance, scale = self._tolerance * np.abs(medians), MAD_TO_SIGMA * windows.mad(places)
        return np.where(distance > tolerance, distance / np.where(scale > tolerance, scale, -1), 0)

    def _scale_ties(self, scores: Floats) -> Floats:
        """Divide those distances, in place, by the scale of all departures from the medians."""

        def departures(block: slice) -> Floats:
            return self._values[block] - Windows(self._values, self._window, block).medians

        if (is_tied := scores < 0).any():
            everywhere = fill_blocks(departures, len(self._values), size=_BLOCK)
            scale = MemoryTable.of_array(everywhere).numbers(ARRAY).robust_scale()
            np.divide(scores, -scale, out=scores, where=is_tied)
        return scores
