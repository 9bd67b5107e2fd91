"""The median and the median absolute deviation within a moving window."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.numerics.arrays import Floats, Ints, by_block


def rolling_median(values: Floats, window: int) -> Floats:
    """Centred, for an odd window. Each end uses the nearest whole window."""
    from scipy.ndimage import median_filter

    half = window // 2

    medians = np.empty(len(values))

    def fill(block: slice) -> None:
        found = median_filter(values[block.start : block.stop + 2 * half], window)
        medians[block.start + half : block.stop + half] = found[half:-half]

    by_block(fill, len(values) - 2 * half, 1 << 15)
    medians[:half], medians[-half:] = medians[half], medians[-half - 1]
    return medians


def window_mad(values: Floats, medians: Floats, window: int, positions: Ints) -> Floats:
    """The median absolute deviation of the windows at some positions."""
    windows, half = sliding_window_view(values, window), window // 2

    def mad(block: slice) -> Floats:
        at = positions[block]
        deviations = np.abs(windows[np.clip(at - half, 0, len(windows) - 1)] - medians[at, None])
        deviations.sort(axis=1)
        return deviations[:, half].copy()

    return np.concatenate(by_block(mad, len(positions), max(1, (1 << 17) // window)))


def far_out(values: Floats, medians: Floats, window: int, multiple: float) -> Ints:
    """The ends, and the positions at least `multiple` of their window's deviation from its median.

    That holds when most of the window lies near enough, and counting is cheaper than sorting.
    """
    half, length = window // 2, len(values)

    def search(block: slice) -> Ints:
        centre = slice(block.start + half, block.stop + half)
        near = np.abs(values[centre] - medians[centre]) / multiple
        low, high = medians[centre] - near, medians[centre] + near
        within: Ints = np.zeros(len(low), np.uint8 if window < 256 else np.uint16)
        for offset in range(window):
            neighbours = values[block.start + offset : block.stop + offset]
            within += ((neighbours >= low) & (neighbours <= high)).view(np.uint8)
        return np.asarray(np.flatnonzero(within > half) + centre.start)

    inner = by_block(search, length - 2 * half, 1 << 15)
    return np.concatenate([np.arange(half), *inner, np.arange(length - half, length)])
