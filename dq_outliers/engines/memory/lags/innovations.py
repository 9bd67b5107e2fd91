"""Columns freed of their own trend and rhythm, and how they go together at a lag."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK
from dq_outliers.engines.memory.threads import map_threads
from dq_outliers.numerics.arrays import Floats, Ints, Reader
from dq_outliers.numerics.association import rank_scores
from dq_outliers.numerics.chunks import chunks

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_MEMORY = 3
_SURVEYED_ROWS, _FEWEST_SURVEYED, _SURVEYED_PRODUCTS = 6000, 1200, 2e9


class Innovations:
    """What each row adds to the few before it, so that a shared trend or rhythm is no lag.

    A byte a row holds them finely enough.
    """

    def __init__(self, values: Floats) -> None:
        scores = rank_scores(values)
        echo = np.array(
            [_dot(scores[lag:], scores[: len(scores) - lag]) for lag in range(_MEMORY + 1)]
        )
        places = np.arange(_MEMORY)
        weights = np.linalg.lstsq(echo[np.abs(places - places[:, None])], echo[1:], rcond=1e-6)[0]
        for block in reversed(chunks(len(scores))):  # in place, so the earlier rows go last
            known = scores[max(0, block.start - _MEMORY) : block.stop]
            fresh, unknown = known.copy(), known == 0
            for lag, weight in enumerate(weights, start=1):
                fresh[lag:] -= np.float32(weight) * known[:-lag]
                if abs(weight) > 0.3:
                    unknown[:lag], unknown[lag:] = True, unknown[lag:] | (known[:-lag] == 0)
            scores[block] = (fresh * ~unknown)[block.start - block.stop :]
        spread = np.sqrt(_dot(scores, scores) / len(scores)) or 1.0
        scores *= np.float32(127 / 3 / spread)
        np.rint(scores.clip(-127, 127, out=scores), out=scores)
        self._steps = scores.astype(np.int8)
        self._unit = np.float32(np.sqrt(len(scores) / (_dot(scores, scores) or 1.0)))

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, rows: slice) -> Floats:
        return np.multiply(self._steps[rows], self._unit, dtype=np.float32)

    def around(self, start: int, stop: int) -> Floats:
        """Rows past one end come from the other."""
        before, after = self[start:] if start < 0 else self[:0], self[: max(0, stop - len(self))]
        return np.concatenate(
            [before[: stop - start], self[max(start, 0) : max(stop, 0)], after[start - stop :]]
        )


def _dot(first: Floats, second: Floats) -> float:
    return sum(float(np.einsum("i,i", first[b], second[b])) for b in chunks(len(first), BLOCK // 4))


class Columns:
    """A table's columns as innovations. Only those that a survey finds related are read whole."""

    def __init__(self, readers: Sequence[Reader], length: int, threads: int) -> None:
        self._readers, self.length, self._threads = readers, length, threads
        self._whole: dict[int, Innovations] = {}

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, at: int) -> Innovations:
        if at not in self._whole:
            self._whole[at] = Innovations(self._readers[at](slice(None)))
        return self._whole[at]

    def each(self, work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        return map_threads(work, items, self._threads)

    def surveyed(self) -> Floats:
        """A column for each, of all the rows or of some stretches: the fewer, the wider the table."""
        most = int(np.clip(_SURVEYED_PRODUCTS / len(self) ** 2, _FEWEST_SURVEYED, _SURVEYED_ROWS))
        if self.length <= most:
            return np.array([self[at][:] for at in range(len(self))]).T
        starts = np.linspace(0, self.length - (piece := most // 12), 12).astype(int)
        rows: Ints = (starts[:, None] + np.arange(piece)).ravel()
        return np.array([Innovations(read(rows))[:] for read in self._readers]).T


def correlation(
    first: Floats | Innovations, second: Floats | Innovations, lag: int, *stretches: tuple[int, int]
) -> float:
    """Of row t of the first with row t - `lag` of the second, for t within some stretches."""
    sums = np.zeros(3)
    for start, stop in stretches:
        start, stop = max(start, lag), min(stop, len(first) + lag)
        for low in range(start, stop, BLOCK // 4):
            high = min(low + BLOCK // 4, stop)
            mine, theirs = first[low:high], second[low - lag : high - lag]
            sums += _dot(mine, theirs), _dot(mine, mine), _dot(theirs, theirs)
    return float(sums[0] / size) if (size := np.sqrt(sums[1] * sums[2])) else 0.0
