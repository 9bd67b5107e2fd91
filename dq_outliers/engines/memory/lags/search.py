"""Finds pairs of columns that correlate only after one is shifted by some rows.

This is our own heuristic. It works on prewhitened columns, in four steps:

1. A pilot sample shortlists the pairs that correlate, unshifted or at some lag.
2. For each pair, sums over blocks of rows give the lag and the segment that gain most. A row's gain
   is the product of the two columns at that lag, less their product unshifted.
3. The segment's ends are refined row by row.
4. The result is kept if the correlation is strong, significant, and specific to that lag.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_outliers.engines.memory.blocks import fill_blocks
from dq_outliers.engines.memory.lags.innovations import (
    DOT_PRODUCT_ROWS,
    Innovations,
    PrewhitenedColumns,
    correlation,
)
from dq_outliers.numerics.arrays import Floats, top_positions
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.max_subarray import max_subarray, max_sums_ending_at

# The search.
_PARTNERS_PER_COLUMN = 2
"""Partners shortlisted unshifted, and as many at a lag. More miss fewer slips, and take longer."""
_MIN_PILOT_CORRELATION = 0.175
"""Half of `_MIN_CORRELATION`, as a slip splits it between two lags. Lower scans more pairs in vain."""
_COLUMNS_PER_STRIP = 128
"""Rows of the correlation matrix computed at once. More use more memory; fewer add Python calls."""
_MIN_NORM = 1e-9
"""Keeps a constant column from being divided by zero."""
_SCAN_BLOCKS = 1000
"""Blocks in the coarse scan. More resolve shorter segments, and use more memory and time."""
_REFINEMENT_BLOCKS = 2
"""Blocks beyond each end that the refinement searches. Fewer can miss the true end; more are slower."""
_MAX_LOSS_TO_EXTEND = 6
"""A segment extends to the table's end if that loses less gain than this.

Higher includes rows that are in step; lower leaves out rows that slipped.
"""

# The tests. Raising a minimum or lowering a maximum gives fewer false alarms, and misses more slips.
_MIN_GAIN = 10
"""The least total gain of a segment. One perfectly correlated row gains about 1."""
_MIN_CORRELATION = 0.35
"""The least correlation at the lag within a segment, and unshifted outside it."""
_MIN_WHOLE_TABLE_CORRELATION = 0.55
"""The least for a lag in all rows, where no other rows show that the columns belong together."""
_MIN_OUTSIDE_Z, _MAX_DEMANDED_CORRELATION = 4, 0.95
"""Few rows outside the segment need this many standard errors of correlation, up to the cap."""
_MAX_UNSHIFTED_RATIO = 0.45
"""The largest unshifted correlation within the segment, relative to that at the lag."""
_LONG_SEGMENT = 0.8
"""In a segment of more than this share of the rows, an unshifted correlation of either sign counts."""
_MIN_ODDS = 100.0
"""The likelihood ratio that is needed after allowing for all the hypotheses searched."""
_FREE_START_EXPONENT, _FREE_STOP_EXPONENT = 1.0, 1.5
"""A segment's end inside the table multiplies the hypotheses by the row count to this power."""
_MIN_INFORMATIVE_GAIN = 1e-3
"""Rows with a smaller gain or loss, as at missing values, do not count towards the sample size."""
_MAX_R_SQUARED = 0.99
"""Caps the evidence from each row, so that a few rows in perfect agreement are not conclusive."""
_MAX_RIVAL_RATIO = 0.5
"""For a lag in all rows: the largest cross-product at a non-adjacent lag, relative to its own."""
_MAX_IN_STEP_RATIO, _MAX_UNRELATED_CORRELATION = 0.8, 0.1
"""For a lag in all rows: one of the columns must have no unshifted correlation of this ratio to
that at the lag, unless the two correlate unshifted by less than the second figure."""


class Lag(NamedTuple):
    """For t in `start:stop`, row t of `column` correlates with row t - `lag` of `partner`."""

    column: int
    partner: int
    lag: int
    start: int
    stop: int
    shifted_correlation: float
    """The correlation in those rows at the lag."""
    unshifted_correlation: float
    """The correlation in those rows without a shift."""
    gain: float
    """How much the shift raises the sum of products of the two columns' innovations."""


class _Shortlist(NamedTuple):
    pairs: set[tuple[int, int]]
    best_unshifted: Floats
    """Each column's strongest absolute correlation with another column, without a shift."""


class _CoarseScan(NamedTuple):
    """The best lag for a pair, from sums over blocks of rows."""

    lag: int
    sign: float
    """The sign of the pair's correlation."""
    gain: float
    rows: slice
    """The rows among which the segment lies."""
    rival_cross_product: float
    """The largest absolute sum of products over all rows at a lag not adjacent to `lag`."""
    cross_product: float
    """The absolute sum of products over all rows at `lag`."""


def find_lags(columns: PrewhitenedColumns, max_lag: int) -> list[Lag]:
    """The correlated pairs of columns that are up to `max_lag` rows out of step, in some or all rows."""
    pairs, best_unshifted = _shortlist(columns.pilot_sample(), max_lag)
    # Computed first, so that two threads do not both compute a column that their pairs share.
    columns.each(columns.__getitem__, sorted({column for pair in pairs for column in pair}))
    lags = columns.each(lambda pair: _find_lag(columns, *pair, max_lag), sorted(pairs))
    return [lag for lag in lags if lag and not _both_in_step(lag, columns.length, best_unshifted)]


def _both_in_step(lag: Lag, length: int, best_unshifted: Floats) -> bool:
    """Whether a lag in all rows is a real delay, since each column is in step with some other."""
    weaker = min(best_unshifted[lag.column], best_unshifted[lag.partner])
    return bool(
        lag.stop - lag.start == length
        and weaker >= _MAX_IN_STEP_RATIO * abs(lag.shifted_correlation)
        and abs(lag.unshifted_correlation) >= _MAX_UNRELATED_CORRELATION
    )


def _shortlist(sample: Floats, max_lag: int) -> _Shortlist:
    """The pairs of columns that correlate in the sample, unshifted or at some lag."""
    sample /= np.maximum(np.linalg.norm(sample, axis=0), _MIN_NORM)
    width = sample.shape[1]
    strips = chunks(width, _COLUMNS_PER_STRIP)  # so that only one matrix of all pairs is ever held
    best_lagged = np.zeros((width, width), np.float32)
    for strip in strips:
        for lag in range(1, max_lag + 1):
            lagged = np.abs(sample[lag:, strip].T @ sample[:-lag])
            np.maximum(best_lagged[strip], lagged, out=best_lagged[strip])

    pairs: set[tuple[int, int]] = set()
    best_unshifted = np.zeros(width)
    for strip in strips:
        unshifted = np.abs(sample[:, strip].T @ sample)
        shifted = np.maximum(best_lagged[strip], best_lagged[:, strip].T)
        shifted[shifted <= unshifted] = 0
        for correlations in (unshifted, shifted):
            for column, row in enumerate(correlations, strip.start):
                row[column] = 0
                for partner in top_positions(row, _PARTNERS_PER_COLUMN).tolist():
                    if row[partner] > _MIN_PILOT_CORRELATION:
                        pairs.add((min(column, partner), max(column, partner)))
        best_unshifted[strip] = unshifted.max(axis=1)
    return _Shortlist(pairs, best_unshifted)


def _find_lag(columns: PrewhitenedColumns, column: int, partner: int, max_lag: int) -> Lag | None:
    x, y, length = columns[column], columns[partner], columns.length
    scan = _coarse_scan(x, y, max_lag)
    if scan.gain < _MIN_GAIN:
        return None

    def gains_in(rows: slice) -> Floats:
        shifted = y.wrapped(rows.start - scan.lag, rows.stop - scan.lag)
        return np.asarray(scan.sign * x[rows] * (shifted - y[rows]))

    gains = fill_blocks(gains_in, length, np.float32)
    start, stop, gain = _refined_segment(gains, scan.rows)
    # Unless the other rows show the two in step, all that is known is a lag for the whole table.
    outside = scan.sign * correlation(x, y, 0, (0, start), (stop, length))
    if outside < _min_correlation_outside(length - (stop - start)):
        start, stop = 0, length
    aligned = correlation(x, y, scan.lag, (start, stop))
    unshifted = correlation(x, y, 0, (start, stop))
    lag = Lag(column, partner, scan.lag, start, stop, aligned, unshifted, gain)
    is_slip = (
        _is_strong(lag, scan.sign, length)
        and _is_significant(lag, gains, hypotheses=2 * max_lag * len(columns))
        and not _is_periodic(lag, scan, length)
    )
    return lag if is_slip else None


def _coarse_scan(x: Innovations, y: Innovations, max_lag: int) -> _CoarseScan:
    lags = np.array([lag for size in range(1, max_lag + 1) for lag in (size, -size)])
    block = max(1, len(x) // _SCAN_BLOCKS)
    products = _block_cross_products(x, y, max_lag, block)
    unshifted, shifted = products[max_lag], products[max_lag - lags]
    totals = np.append(shifted.sum(axis=1), unshifted.sum())
    sign = np.sign(totals[np.abs(totals).argmax()])
    gains = sign * (shifted - unshifted)
    best = int(max_sums_ending_at(np.cumsum(gains, axis=1, dtype=float)).max(axis=1).argmax())
    start, stop, gain = max_subarray(gains[best])
    # The blocks start at row `max_lag`, and as many rows are left over at the end.
    rows = slice(
        max(0, max_lag + (start - _REFINEMENT_BLOCKS) * block),
        min(len(x), 2 * max_lag + (stop + _REFINEMENT_BLOCKS) * block),
    )
    rival = np.abs(totals[:-1][np.abs(lags - lags[best]) > 1]).max(initial=0)
    return _CoarseScan(int(lags[best]), sign, gain, rows, rival, np.abs(totals[best]))


def _block_cross_products(x: Innovations, y: Innovations, max_lag: int, block: int) -> Floats:
    """Sums of x[t] * y[t - lag]: a column for each `block` rows, and a row for each lag, descending."""
    parts = []
    for blocks in chunks((len(x) - 2 * max_lag) // block, max(1, DOT_PRODUCT_ROWS // block)):
        start, stop = blocks.start * block, blocks.stop * block
        x_blocks = x[max_lag + start : max_lag + stop].reshape(-1, block)
        y_by_lag = sliding_window_view(y[start : stop + 2 * max_lag], stop - start)
        parts.append(np.einsum("ij,lij->li", x_blocks, y_by_lag.reshape(len(y_by_lag), -1, block)))
    return np.hstack(parts)


def _refined_segment(gains: Floats, rows: slice) -> tuple[int, int, float]:
    """The start, stop and gain of the best segment within `rows`, extended to a nearby table end."""
    start, stop, gain = max_subarray(gains[rows])
    start, stop = rows.start + start, rows.start + stop
    if gains[:start].sum() > -_MAX_LOSS_TO_EXTEND:
        start = 0
    if gains[stop:].sum() > -_MAX_LOSS_TO_EXTEND:
        stop = len(gains)
    return start, stop, gain


def _min_correlation_outside(rows: int) -> float:
    beyond_chance = min(_MIN_OUTSIDE_Z / np.sqrt(rows + 1), _MAX_DEMANDED_CORRELATION)
    return float(max(_MIN_CORRELATION, beyond_chance))


def _is_strong(lag: Lag, sign: float, length: int) -> bool:
    """Whether the correlation at the lag is high, and much higher than without the shift."""
    rows = lag.stop - lag.start
    minimum = _MIN_CORRELATION if rows < length else _MIN_WHOLE_TABLE_CORRELATION
    unshifted = (
        abs(lag.unshifted_correlation)
        if rows > _LONG_SEGMENT * length
        else sign * lag.unshifted_correlation
    )
    return sign * lag.shifted_correlation >= minimum and unshifted <= _MAX_UNSHIFTED_RATIO * abs(
        lag.shifted_correlation
    )


def _is_significant(lag: Lag, gains: Floats, hypotheses: int) -> bool:
    """A likelihood-ratio test against no correlation, allowing for the search over segments too."""
    segment = gains[lag.start : lag.stop]
    size = np.count_nonzero((segment > _MIN_INFORMATIVE_GAIN) | (segment < -_MIN_INFORMATIVE_GAIN))
    log_likelihood_ratio = -size / 2 * np.log1p(-min(lag.shifted_correlation**2, _MAX_R_SQUARED))
    exponent = 0.0
    if lag.start > 0:
        exponent += _FREE_START_EXPONENT
    if lag.stop < len(gains):
        exponent += _FREE_STOP_EXPONENT
    segments = float(len(gains)) ** max(1, exponent)
    return bool(log_likelihood_ratio >= np.log(hypotheses * _MIN_ODDS * segments))


def _is_periodic(lag: Lag, scan: _CoarseScan, length: int) -> bool:
    """Rows that alternate or cycle correlate at many lags, but a slip has only one."""
    if lag.stop - lag.start < length:
        return False
    relative_error = 1 / np.sqrt(length) / abs(lag.shifted_correlation)
    return bool(scan.rival_cross_product > (_MAX_RIVAL_RATIO + relative_error) * scan.cross_product)
