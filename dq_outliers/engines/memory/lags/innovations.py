"""Prewhitened columns, and their cross-correlation at a lag.

Two columns that share a trend or a cycle correlate at many lags. So each column's rank scores are
first replaced by their innovations: the residuals of an autoregression on the previous rows.
"""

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
_Result = TypeVar("_Result")

_AR_ORDER = 3
"""Previous rows in the autoregression. More remove longer cycles, and each costs a pass."""
_AR_RANK_TOLERANCE = 1e-6
"""The `rcond` of its fit. Lower lets a near-perfect trend give huge coefficients; higher underfits."""
_MAX_IGNORABLE_COEFFICIENT = 0.3
"""If a row with a larger coefficient is missing, so is the innovation.

Lower discards more rows; higher lets a missing value put a false spike in the rows after it.
"""
_MAX_DEVIATIONS = 3
"""Innovations are clipped here to fit in a byte. Higher clips fewer, and rounds more coarsely."""
_MAX_BYTE = 127

_PILOT_PRODUCTS = 2e9
"""The pilot sample's budget, in rows times columns squared. Higher finds weaker pairs, and is slower."""
_MIN_PILOT_ROWS, _MAX_PILOT_ROWS = 1200, 6000
"""The limits on its rows, whatever the budget gives, with the same trade-off."""
_PILOT_SEGMENTS = 12
"""Runs of consecutive rows in it. More cover the table better, but each join spoils a few rows."""

DOT_PRODUCT_ROWS = BLOCK // 4
"""Rows summed at once in 32-bit floats. More lose precision; fewer add Python calls."""


class Innovations:
    """A column's innovations, with mean square 1 and 0 where unknown. Stored as one byte a row."""

    def __init__(self, values: Floats) -> None:
        scores = rank_scores(values)
        _replace_with_residuals(scores, _autoregression(scores))
        deviation = np.sqrt(_dot(scores, scores) / len(scores)) or 1.0
        scores *= np.float32(_MAX_BYTE / _MAX_DEVIATIONS / deviation)
        np.rint(scores.clip(-_MAX_BYTE, _MAX_BYTE, out=scores), out=scores)
        self._quantised = scores.astype(np.int8)
        self._scale = np.float32(np.sqrt(len(scores) / (_dot(scores, scores) or 1.0)))

    def __len__(self) -> int:
        return len(self._quantised)

    def __getitem__(self, rows: slice) -> Floats:
        return np.multiply(self._quantised[rows], self._scale, dtype=np.float32)

    def wrapped(self, start: int, stop: int) -> Floats:
        """Rows `start` to `stop`, where rows past one end wrap round to the other."""
        length = stop - start
        before = self[start:] if start < 0 else self[:0]
        inside = self[max(start, 0) : max(stop, 0)]
        after = self[: max(0, stop - len(self))]
        return np.concatenate([before[:length], inside, after[-length:]])


def _autoregression(scores: Floats) -> Floats:
    """The coefficients for lags 1 to `_AR_ORDER`, from the Yule-Walker equations."""
    autocovariance = np.array(
        [_dot(scores[lag:], scores[: len(scores) - lag]) for lag in range(_AR_ORDER + 1)]
    )
    lags = np.arange(_AR_ORDER)
    toeplitz = autocovariance[np.abs(lags - lags[:, None])]
    return np.asarray(np.linalg.lstsq(toeplitz, autocovariance[1:], rcond=_AR_RANK_TOLERANCE)[0])


def _replace_with_residuals(scores: Floats, coefficients: Floats) -> None:
    """A score of 0 counts as missing, and an unknown residual is set to 0."""
    # Backwards, so that each block still finds the scores of the rows before it.
    for block in reversed(chunks(len(scores))):
        original = scores[max(0, block.start - _AR_ORDER) : block.stop]
        residuals = original.copy()
        is_missing = original == 0
        is_known = ~is_missing
        for lag, coefficient in enumerate(coefficients, start=1):
            residuals[lag:] -= np.float32(coefficient) * original[:-lag]
            if abs(coefficient) > _MAX_IGNORABLE_COEFFICIENT:
                is_known[:lag] = False
                is_known[lag:] &= ~is_missing[:-lag]
        np.putmask(residuals, ~is_known, 0)
        scores[block] = residuals[block.start - block.stop :]


def _dot(first: Floats, second: Floats) -> float:
    return sum(
        float(np.einsum("i,i", first[rows], second[rows]))
        for rows in chunks(len(first), DOT_PRODUCT_ROWS)
    )


class PrewhitenedColumns:
    """A table's columns, by position, as `Innovations`. Each is computed when first asked for."""

    def __init__(self, readers: Sequence[Reader], length: int, threads: int) -> None:
        self.length = length
        self._readers = readers
        self._threads = threads
        self._computed: dict[int, Innovations] = {}

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, column: int) -> Innovations:
        if column not in self._computed:
            self._computed[column] = Innovations(self._readers[column](slice(None)))
        return self._computed[column]

    def each(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """Map `function` over `items` in order, on as many threads as this table is allowed."""
        return map_threads(function, items, self._threads)

    def pilot_sample(self) -> Floats:
        """A new matrix of every column's innovations, in all rows or in evenly spaced runs of rows."""
        size = int(np.clip(_PILOT_PRODUCTS / len(self) ** 2, _MIN_PILOT_ROWS, _MAX_PILOT_ROWS))
        if self.length <= size:
            return np.array([self[column][:] for column in range(len(self))]).T
        segment = size // _PILOT_SEGMENTS
        starts = np.linspace(0, self.length - segment, _PILOT_SEGMENTS).astype(int)
        rows: Ints = (starts[:, None] + np.arange(segment)).ravel()
        return np.array([Innovations(read(rows))[:] for read in self._readers]).T


def correlation(
    first: Floats | Innovations, second: Floats | Innovations, lag: int, *ranges: tuple[int, int]
) -> float:
    """The correlation of `first[t]` with `second[t - lag]`, over t in some (start, stop) ranges.

    Both series must have mean 0. The result is 0 if either is 0 throughout.
    """
    cross = first_squares = second_squares = 0.0
    for start, stop in ranges:
        start, stop = max(start, lag), min(stop, len(first) + lag)
        for low in range(start, stop, DOT_PRODUCT_ROWS):
            high = min(low + DOT_PRODUCT_ROWS, stop)
            x, y = first[low:high], second[low - lag : high - lag]
            cross += _dot(x, y)
            first_squares += _dot(x, x)
            second_squares += _dot(y, y)
    norm = np.sqrt(first_squares * second_squares)
    return float(cross / norm) if norm else 0.0
