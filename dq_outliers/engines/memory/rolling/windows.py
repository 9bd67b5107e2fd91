"""The rolling median and the rolling median absolute deviation (MAD)."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.engines.memory.blocks import BLOCK
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.chunks import chunks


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
        from scipy.ndimage import median_filter

        half = window // 2
        first, last = np.clip([block.start, block.stop - 1], half, len(values) - 1 - half)
        self._window = window
        self._span = values[first - half : last + half + 1]  # the full windows, end to end
        self._window_medians: Floats = median_filter(self._span, window)[half:-half]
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
