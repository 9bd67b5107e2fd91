"""The median and the median absolute deviation within a moving window."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.engines.memory.blocks import BLOCK
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.chunks import chunks

_NARROW = 15


def _medians(values: Floats, window: int) -> Floats:
    """Of every whole window."""
    half = window // 2
    if window > _NARROW:
        from scipy.ndimage import median_filter

        return np.asarray(median_filter(values, window)[half:-half])
    # Neither end of any half + 2 values can be the median, so both make way for the next value.
    shifted = sliding_window_view(values, len(values) - 2 * half)
    held, spare = list(shifted[: half + 1].copy()), np.empty(shifted.shape[1])
    for following in shifted[half + 1 :]:
        held.append(following.copy())
        count, middle = len(held), (len(held) + 1) // 2
        pairs = [(at, count - 1 - at) for at in range(count // 2)]
        pairs += [(0, at) for at in range(1, middle)]
        pairs += [(at, count - 1) for at in range(count - middle, count - 1)]
        for low, high in pairs:
            np.minimum(held[low], held[high], out=spare)
            np.maximum(held[low], held[high], out=held[high])
            held[low], spare = spare, held[low]
        held = held[1:-1]
    return np.asarray(held[0])


class Windows:
    """The centred windows of a block of positions. Each end uses the nearest whole window."""

    def __init__(self, values: Floats, window: int, block: slice) -> None:
        self._window, half = window, window // 2
        first, last = np.clip([block.start, block.stop - 1], half, len(values) - 1 - half)
        self._around = values[first - half : last + half + 1]
        self._whole = _medians(self._around, window)
        self._places = np.arange(block.start - first, block.stop - first).clip(0, last - first)
        self._is_inner = (first, last) == (block.start, block.stop - 1)
        self.values = values[block]
        self.medians: Floats = self._whole if self._is_inner else self._whole[self._places]

    def mad(self, positions: Ints) -> Floats:
        """The median absolute deviation at some positions in the block."""
        windows, found = sliding_window_view(self._around, self._window), np.empty(len(positions))
        for some in chunks(len(positions), max(1, BLOCK // self._window)):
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
