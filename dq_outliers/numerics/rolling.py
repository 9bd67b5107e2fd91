"""The median and the median absolute deviation within a moving window."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.numerics.arrays import BLOCK, Floats, Ints, blocks


class Windows:
    """The centred windows of a block of positions. Each end uses the nearest whole window."""

    def __init__(self, values: Floats, window: int, block: slice) -> None:
        from scipy.ndimage import median_filter

        self._window, half = window, window // 2
        first, last = np.clip([block.start, block.stop - 1], half, len(values) - 1 - half)
        self._around = values[first - half : last + half + 1]
        self._whole = median_filter(self._around, window)[half:-half]
        self._places = np.arange(block.start - first, block.stop - first).clip(0, last - first)
        self._is_inner = (first, last) == (block.start, block.stop - 1)
        self.values = values[block]
        self.medians: Floats = self._whole if self._is_inner else self._whole[self._places]

    def mad(self, positions: Ints) -> Floats:
        """The median absolute deviation at some positions in the block."""
        windows, found = sliding_window_view(self._around, self._window), np.empty(len(positions))
        for some in blocks(len(positions), max(1, BLOCK // self._window)):
            places = self._places[positions[some]]
            deviations = np.abs(windows[places] - self._whole[places, None])
            deviations.sort(axis=1)
            found[some] = deviations[:, self._window // 2]
        return found

    def far_out(self, multiple: float) -> Ints:
        """The ends, and the positions at least `multiple` of their window's deviation from its median.

        That holds when most of the window lies near enough, and counting is cheaper than sorting.
        """
        half, count = self._window // 2, len(self._whole)
        near = np.abs(self._around[half:-half] - self._whole) / multiple
        low, high = self._whole - near, self._whole + near
        within: Ints = np.zeros(count, np.uint8 if self._window < 256 else np.uint16)
        for offset in range(self._window):
            neighbours = self._around[offset : offset + count]
            within += ((neighbours >= low) & (neighbours <= high)).view(np.uint8)
        is_far = (within > half) & (near > 0)
        is_far[[0, -1]] = True
        return np.flatnonzero(is_far if self._is_inner else is_far[self._places])
