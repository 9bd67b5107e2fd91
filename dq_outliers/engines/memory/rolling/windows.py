"""The rolling median and the rolling median absolute deviation (MAD)."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.engines.memory.blocks import BLOCK
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.chunks import chunks

_WIDEST_BY_ELIMINATION = 15
"""Elimination takes about window² / 5 passes. Up to here it beats scipy's filter: the default rule
is 1.3 times as fast, and spares importing scipy."""


def _rolling_median(values: Floats, window: int) -> Floats:
    """The median of every full window."""
    if window <= _WIDEST_BY_ELIMINATION:
        return _median_by_elimination(sliding_window_view(values, len(values) - window + 1))
    from scipy.ndimage import median_filter

    return np.asarray(median_filter(values, window)[window // 2 : -(window // 2)])


def _median_by_elimination(rows: Floats) -> Floats:
    """The median down each column of an odd number of rows.

    Neither the least nor the greatest of any half of the rows plus two can be the median. So those
    two are dropped and the next row is taken in, until one is left.
    """
    held, spare = list(rows[: len(rows) // 2 + 1].copy()), np.empty(rows.shape[1])
    for row in rows[len(held) :]:
        held.append(row.copy())
        last, middle = len(held) - 1, (len(held) + 1) // 2
        # Order opposite pairs; then the least is in the lower half, and the greatest in the upper.
        pairs = [(at, last - at) for at in range(len(held) // 2)]
        pairs += [(0, at) for at in range(1, middle)]
        pairs += [(at, last) for at in range(len(held) - middle, last)]
        for low, high in pairs:
            np.minimum(held[low], held[high], out=spare)
            np.maximum(held[low], held[high], out=held[high])
            held[low], spare = spare, held[low]
        held = held[1:-1]
    return np.asarray(held[0])


class Windows:
    """The centred windows of odd length around one block of a series of finite values.

    Near either end of the series, a position uses the nearest full window. Positions in arguments
    and results count from the start of the block.
    """

    values: Floats
    """The values in the block."""
    medians: Floats
    """The median of each one's window."""

    def __init__(self, values: Floats, window: int, block: slice) -> None:
        half = window // 2
        first, last = np.clip([block.start, block.stop - 1], half, len(values) - 1 - half)
        self._window = window
        self._span = values[first - half : last + half + 1]  # the full windows, end to end
        self._window_medians = _rolling_median(self._span, window)
        self._window_of = np.arange(block.start - first, block.stop - first).clip(0, last - first)
        self._is_interior = (first, last) == (block.start, block.stop - 1)
        self.values = values[block]
        self.medians = self._window_medians
        if not self._is_interior:
            self.medians = self._window_medians[self._window_of]

    def mad(self, positions: Ints) -> Floats:
        """The unscaled MAD of the window at each of these positions."""
        windows = sliding_window_view(self._span, self._window)
        mads = np.empty(len(positions))
        for batch in chunks(len(positions), max(1, BLOCK // self._window)):
            which = self._window_of[positions[batch]]
            deviations = np.abs(windows[which] - self._window_medians[which, None])
            deviations.sort(axis=1)
            mads[batch] = deviations[:, self._window // 2]
        return mads

    def outlier_candidates(self, multiple: float) -> Ints:
        """Candidate outliers: positions at least `multiple` MADs from their window's median.

        Those that use the first or the last window are always included. Screening by a count, and
        sorting only the candidates' windows, makes RollingHampel about 3 times as fast.
        """
        half, medians = self._window // 2, self._window_medians
        # A centre is that far out when most of its window lies within this radius of the median.
        radius = np.abs(self._span[half:-half] - medians) / multiple
        low, high = medians - radius, medians + radius
        within: Ints = np.zeros(len(medians), np.min_scalar_type(self._window))
        for offset in range(self._window):
            neighbours = self._span[offset : offset + len(medians)]
            within += ((neighbours >= low) & (neighbours <= high)).view(np.uint8)
        is_candidate = (within > half) & (radius > 0)
        is_candidate[[0, -1]] = True
        return np.flatnonzero(is_candidate if self._is_interior else is_candidate[self._window_of])
