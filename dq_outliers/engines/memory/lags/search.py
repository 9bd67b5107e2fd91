"""Finds where one column goes with another only after a shift of some rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks
from dq_outliers.engines.memory.lags.innovations import Columns, Innovations, correlation
from dq_outliers.numerics.arrays import Floats, top_positions
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.max_subarray import max_subarray

_BLOCKS = 1000
_STRIP = 128
_RELATED = 0.35
_RELATED_WHEN_WHOLE = 0.55


class Lag(NamedTuple):
    """From `start` to `stop`, row t of `column` goes with row t - `lag` of `partner`."""

    column: int
    partner: int
    lag: int
    start: int
    stop: int
    aligned: float
    as_it_is: float
    gain: float


def find_lags(columns: Columns, most: int) -> list[Lag]:
    """Each related pair of columns whose relation moves to another lag for some or all rows."""
    lags = [lag for size in range(1, most + 1) for lag in (size, -size)]
    pairs, closest = _survey(columns.surveyed(), most)
    columns.each(columns.__getitem__, sorted({at for pair in pairs for at in pair}))
    found = columns.each(lambda pair: _scan(columns, *pair, lags), sorted(pairs))
    return [
        lag
        for lag in found
        if lag
        and (
            lag.stop - lag.start < columns.length
            # Two columns that each go well with some other as they stand have not slipped.
            or min(closest[lag.column], closest[lag.partner]) < 0.8 * abs(lag.aligned)
            or abs(lag.as_it_is) < 0.1
        )
    ]


def _survey(sample: Floats, most: int) -> tuple[set[tuple[int, int]], Floats]:
    """The pairs that go together, as they stand or at some lag, and each column's best as it stands."""
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-9)
    width, pairs = sample.shape[1], set[tuple[int, int]]()
    strips = chunks(width, _STRIP)  # so that only one matrix of all pairs is ever held
    lagged, closest = np.zeros((width, width), np.float32), np.zeros(width)
    for strip in strips:
        for lag in range(1, most + 1):
            found = np.abs(sample[lag:, strip].T @ sample[:-lag])
            np.maximum(lagged[strip], found, out=lagged[strip])
    for strip in strips:
        level = np.abs(sample[:, strip].T @ sample)
        shifted = np.maximum(lagged[strip], lagged[:, strip].T)
        shifted[shifted <= level] = 0
        for strengths in (level, shifted):
            for column, row in enumerate(strengths, strip.start):
                row[column] = 0
                partners = [at for at in top_positions(row, 2).tolist() if row[at] > _RELATED / 2]
                pairs.update((min(column, at), max(column, at)) for at in partners)
        closest[strip] = level.max(axis=1)
    return pairs, closest


def _products(mine: Innovations, theirs: Innovations, most: int, size: int) -> Floats:
    """Sums of products over each `size` rows, for the lags from `most` down to -`most`."""
    count, parts = (len(mine) - 2 * most) // size, []
    for some in chunks(count, max(1, BLOCK // 4 // size)):
        start, stop = some.start * size, some.stop * size
        own = mine[most + start : most + stop].reshape(-1, size)
        others = sliding_window_view(theirs[start : stop + 2 * most], stop - start)
        parts.append(np.einsum("ij,lij->li", own, others.reshape(len(others), -1, size)))
    return np.hstack(parts)


def _scan(columns: Columns, column: int, partner: int, lags: list[int]) -> Lag | None:
    mine, theirs = columns[column], columns[partner]
    length, most = len(mine), max(lags)
    block = max(1, length // _BLOCKS)
    products = _products(mine, theirs, most, block)
    level, shifted = products[most], products[most - np.array(lags)]
    totals = np.append(shifted.sum(axis=1), level.sum())
    sign = np.sign(totals[np.abs(totals).argmax()])
    rises = np.cumsum(sign * (shifted - level), axis=1, dtype=float)
    gains = (rises - np.minimum.accumulate(np.minimum(rises, 0), axis=1)).max(axis=1)
    lag = lags[best := int(gains.argmax())]
    start, stop, gain = max_subarray(sign * (shifted[best] - level))
    if gain < 10:
        return None

    def gained(rows: slice) -> Floats:
        moved = theirs.around(rows.start - lag, rows.stop - lag)
        return np.asarray(sign * mine[rows] * (moved - theirs[rows]))

    by_row = fill_blocks(gained, length, np.float32)
    low, high = max(0, most + (start - 2) * block), min(length, 2 * most + (stop + 2) * block)
    start, stop, gain = max_subarray(by_row[low:high])
    # An end that the last few rows do not argue against is the end of the table.
    start = 0 if by_row[: low + start].sum() > -6 else low + start
    stop = length if by_row[low + stop :].sum() > -6 else low + stop
    elsewhere = sign * correlation(mine, theirs, 0, (0, start), (stop, length))
    # Unless the other rows show the two in step, all that is known is a lag for the whole table.
    if elsewhere < max(_RELATED, min(4 / np.sqrt(length - (stop - start) + 1), 0.95)):
        start, stop = 0, length
    aligned, as_it_is = (correlation(mine, theirs, one, (start, stop)) for one in (lag, 0))
    needed = _RELATED if stop - start < length else _RELATED_WHEN_WHOLE
    # The likelihood ratio of the lag against none, which must outweigh all that was tried.
    informative = np.count_nonzero((by_row[start:stop] > 1e-3) | (by_row[start:stop] < -1e-3))
    evidence = -informative / 2 * np.log1p(-min(aligned**2, 0.99))
    in_step = abs(as_it_is) if stop - start > 0.8 * length else sign * as_it_is
    tried = np.log(
        len(lags)
        * len(columns)
        * 100.0
        * float(length) ** max(1, (start > 0) + 1.5 * (stop < length))
    )
    if sign * aligned < needed or in_step > 0.45 * abs(aligned) or evidence < tried:
        return None
    # Rows that alternate or cycle go together at many lags, but a slip has only one.
    rivals = np.abs(totals[:-1][np.abs(np.subtract(lags, lag)) > 1]) / np.abs(totals[best])
    if stop - start == length and rivals.max(initial=0) > 0.5 + 1 / np.sqrt(length) / abs(aligned):
        return None
    return Lag(column, partner, lag, start, stop, aligned, as_it_is, gain)
