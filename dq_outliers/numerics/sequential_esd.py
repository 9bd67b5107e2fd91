"""Removes a sample's extremes one by one, knowing only its tails and a summary of the rest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.moments import Moments

Side = Literal["both", "low", "high"]

_FIRST_ROUND, _ROUND = 1 << 7, 1 << 13


class Tails(NamedTuple):
    """A sample as its lowest and highest values, in one ascending array, and the rest.

    Unless the core is empty, `ends` holds as many low values as high ones.
    """

    ends: Floats
    core: Moments

    def without(self, low: int, high: int) -> Moments:
        """The summary of the sample less its `low` lowest and `high` highest values."""
        return self.core.joined(Moments.of(self.ends[low : len(self.ends) - high]))


class Steps(NamedTuple):
    """The sample before each removal, and the value that is then removed."""

    size: Ints
    mean: Floats
    deviation: Floats
    value: Floats
    from_top: Bools


def remove_extremes(tails: Tails, steps: int, side: Side) -> Iterator[Steps]:
    """Remove the value furthest from the mean, `steps` times, a round of steps at a time."""
    # Each block is summarised once, so that a round need not read the values that it leaves.
    ends, low, high = tails.ends, 0, len(tails.ends)
    size = max(_ROUND, len(ends) // 256)
    cores = [Moments.of(ends[block]) for block in chunks(len(ends), size) if len(ends) > 2 * size]
    count = _FIRST_ROUND
    while count := min(count, steps):
        first, last = -(-(low + count) // size), (high - count) // size
        near = Tails(ends[low:high], tails.core)
        if cores and first < last:
            kept = np.concatenate([ends[low : first * size], ends[last * size : high]])
            near = Tails(kept, Moments.of_parts([tails.core, *cores[first:last]]))
        yield (done := _round(near, count, side))
        from_top = int(done.from_top.sum())
        low, high = low + count - from_top, high - from_top
        steps, count = steps - count, min(8 * count, size)


def _round(tails: Tails, steps: int, side: Side) -> Steps:
    from_top = _order(tails, steps) if side == "both" else np.full(steps, side == "high")
    high = np.cumsum(from_top)
    value = tails.ends[np.where(from_top, -high, np.arange(steps) - high)]
    # Built by adding the values back, because subtracting a huge one would wreck the sums.
    rest = tails.without(steps - int(high[-1]), int(high[-1]))
    added = value[::-1] - rest.mean
    size = rest.size + np.arange(1, steps + 1)
    shift = np.cumsum(added / size[-1]) * (size[-1] / size)
    growth = (added - np.append(0.0, shift[:-1])) * np.sqrt((size - 1) / size)
    root = np.hypot.accumulate(np.append(rest.root, growth))[1:]
    deviation = root / np.sqrt(size - 1)
    return Steps(size[::-1], (rest.mean + shift)[::-1], deviation[::-1], value, from_top)


def _order(tails: Tails, steps: int) -> Bools:
    """For each step, whether the highest value is further from the mean than the lowest."""
    half = len(tails.ends) // 2
    size = tails.core.size + len(tails.ends)
    centred = (tails.ends - tails.ends[half]) / size
    # Sums run outward from the middle, so a huge value is in none but its own.
    core = tails.core.size * ((tails.core.mean - tails.ends[half]) / size)
    inner = np.concatenate([-np.cumsum(centred[:half][::-1])[::-1], [0], np.cumsum(centred[half:])])
    lows, highs = centred[:steps], centred[::-1][:steps]
    below, above = inner[:steps], inner[::-1][:steps] + core
    left = np.arange(size, size - steps, -1)
    if ((highs + lows[0]) * left >= 2 * (above - below[0])).all():
        return np.ones(steps, bool)
    if ((highs[0] + lows) * left < 2 * (above[0] - below)).all():
        return np.zeros(steps, bool)
    lowest, highest, under, over = (part.tolist() for part in (lows, highs, below, above))
    order = []
    low = high = 0
    for count in left.tolist():
        from_top = (highest[high] + lowest[low]) * count >= 2 * (over[high] - under[low])
        order.append(from_top)
        high += from_top
        low += not from_top
    return np.array(order, dtype=bool)
