"""Sequential removal of the extreme studentised deviate (ESD), as in Grubbs's and Rosner's tests.

It needs only a sample's sorted tails and the moments of the rest, so it also serves samples that
stay in a database. The steps are computed in vectorised batches.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.moments import Moments

Side = Literal["both", "low", "high"]

_FIRST_BATCH = 128
"""Steps in the first batch. More are wasted on a test that stops early; fewer need more batches."""
_BATCH_GROWTH = 8
"""How many times larger each batch is than the last, with the same trade-off."""
_MIN_BLOCK = 8192
"""Tail values summarised together, which is also the largest batch.

Higher makes each batch reread more values; lower makes it merge more summaries.
"""
_MAX_BLOCKS = 256
"""Longer tails get larger blocks instead of more, with the same trade-off."""


class Tails(NamedTuple):
    """A sample, as its extreme values and the moments of the rest."""

    ends: Floats
    """The lowest and the highest values, ascending: as many of each, unless `inner` is empty."""
    inner: Moments
    """The moments of the values between the two tails."""

    def without(self, low: int, high: int) -> Moments:
        """The moments of the sample without its `low` lowest and `high` highest values."""
        return self.inner.merged(Moments.of(self.ends[low : len(self.ends) - high]))


class Steps(NamedTuple):
    """Consecutive removals: the sample before each, and the value that is then removed."""

    size: Ints
    mean: Floats
    deviation: Floats
    """The sample standard deviation."""
    value: Floats
    from_top: Bools
    """Whether the value is the highest that remains, and not the lowest."""


def remove_extremes(tails: Tails, steps: int, side: Side) -> Iterator[Steps]:
    """Remove the value furthest from the mean `steps` times, and yield the steps in batches."""
    ends = tails.ends
    block = max(_MIN_BLOCK, len(ends) // _MAX_BLOCKS)
    # Each block is summarised once, so that a batch need not read the values that it cannot remove.
    block_moments = []
    if len(ends) > 2 * block:
        block_moments = [Moments.of(ends[chunk]) for chunk in chunks(len(ends), block)]
    start, stop = 0, len(ends)
    count = min(_FIRST_BATCH, steps)
    while count:
        remaining = Tails(ends[start:stop], tails.inner)
        first_block, stop_block = math.ceil((start + count) / block), (stop - count) // block
        if block_moments and first_block < stop_block:
            remaining = Tails(
                np.concatenate(
                    [ends[start : first_block * block], ends[stop_block * block : stop]]
                ),
                Moments.of_parts([tails.inner, *block_moments[first_block:stop_block]]),
            )
        batch = _batch(remaining, count, side)
        yield batch
        from_top = int(np.count_nonzero(batch.from_top))
        start += count - from_top
        stop -= from_top
        steps -= count
        count = min(_BATCH_GROWTH * count, block, steps)


def _batch(tails: Tails, steps: int, side: Side) -> Steps:
    from_top = _removal_sides(tails, steps) if side == "both" else np.full(steps, side == "high")
    high_count = np.cumsum(from_top)
    value = tails.ends[np.where(from_top, -high_count, np.arange(steps) - high_count)]
    # Start from what is left at the end, and add the values back in reverse order.
    # Subtracting a huge value from the sums would lose all their precision.
    rest = tails.without(steps - int(high_count[-1]), int(high_count[-1]))
    added = value[::-1] - rest.mean
    size = rest.size + np.arange(1, steps + 1)
    mean_shift = np.cumsum(added / size[-1]) * (size[-1] / size)
    root_increment = (added - np.append(0.0, mean_shift[:-1])) * np.sqrt((size - 1) / size)
    root = np.hypot.accumulate(np.append(rest.root, root_increment))[1:]
    deviation = root / np.sqrt(size - 1)
    return Steps(size[::-1], (rest.mean + mean_shift)[::-1], deviation[::-1], value, from_top)


def _removal_sides(tails: Tails, steps: int) -> Bools:
    """For each step, whether the highest value is at least as far from the mean as the lowest."""
    half = len(tails.ends) // 2
    size = tails.inner.size + len(tails.ends)
    centred = (tails.ends - tails.ends[half]) / size  # divided, so that no sum overflows
    core_sum = tails.inner.size * ((tails.inner.mean - tails.ends[half]) / size)
    # Prefix sums run outward from the middle, so a huge value spoils none of those inside it.
    prefix_sums = np.concatenate(
        [-np.cumsum(centred[:half][::-1])[::-1], [0], np.cumsum(centred[half:])]
    )
    lowest, highest = centred[:steps].tolist(), centred[::-1][:steps].tolist()
    sum_at_start = prefix_sums[:steps].tolist()
    sum_at_stop = (prefix_sums[::-1][:steps] + core_sum).tolist()
    sides = []
    low = high = 0
    for count in range(size, size - steps, -1):
        # The highest is further exactly when the midrange is above the mean.
        total = sum_at_stop[high] - sum_at_start[low]
        from_top = (highest[high] + lowest[low]) * count >= 2 * total
        sides.append(from_top)
        if from_top:
            high += 1
        else:
            low += 1
    return np.array(sides, dtype=bool)
