"""From lags between pairs of columns to the columns that slipped. The method is our own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.lags.innovations import PrewhitenedColumns, correlation
from dq_outliers.engines.memory.lags.search import Lag, find_lags
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.row_statistics import Slip
from dq_outliers.numerics.association import rank_scores

_CONFIRMED_ROWS, _COMPARED_ROWS = 50_000, 20_000
"""Rows of a stretch on which a lag is confirmed, and on which third columns are compared. More
would cost time and hardly change a correlation."""
_EXACT_COPY_SHARE = 0.8
"""If more of a whole column equals its partner shifted, it was lagged on purpose."""
_LEAST_CORRELATION, _MOST_LEFT_UNEXPLAINED = 0.4, 0.85
"""Realigned, the values must correlate this well, and leave at most this share of what they
lacked before. Stricter bounds miss slips among weakly related columns; looser ones invent some."""
_THIRD_COLUMN_WEIGHT, _SEAM_WEIGHT, _CLEAR_LEAD = 3.0, 0.3, 0.15
"""Evidence that one of two columns moved: its gain in squared correlation with the others, and a
seam. A seam alone is a clear lead. A smaller lead names the wrong column more often, and a larger
one names both more often."""
_SEAM_ROWS = 8
"""How far from the estimated edge of a slip its seam may lie."""
_MOST_SEAM_LIKE_SHARE = 0.03
"""Where more of a column is blank or repeats, one such cell near the edge may be chance."""


def find_slips(table: MemoryTable, names: Sequence[str], max_lag: int) -> list[Slip]:
    """The columns that slipped. One slip may explain the lags of many pairs."""
    columns = [table.column(name) for name in names]
    innovations = PrewhitenedColumns(
        [column.raw for column in columns], table.row_count, table.threads
    )
    lags = [lag for lag in find_lags(innovations, max_lag) if _shows_in_values(columns, lag)]
    slips = []
    while lags:
        counts = Counter(at for lag in lags for at in (lag.column, lag.partner))
        lag = max(lags, key=lambda one: (max(counts[one.column], counts[one.partner]), one.gain))
        lag, is_attributed = _attribute(columns, innovations, lag)
        slips.append(
            Slip(
                names[lag.column],
                names[lag.partner],
                lag.lag,
                lag.start,
                lag.stop,
                lag.unshifted_correlation,
                lag.shifted_correlation,
                is_attributed,
            )
        )
        lags = [one for one in lags if lag.column not in (one.column, one.partner)]
    return slips


def _shows_in_values(columns: Sequence[PandasColumn], lag: Lag) -> bool:
    """The values themselves must agree better too, and not be a shifted copy made on purpose."""
    rows = slice(lag.start, min(lag.stop, lag.start + _CONFIRMED_ROWS))
    mine, theirs = columns[lag.column].floats(rows), columns[lag.partner].floats(rows)
    is_whole_column = lag.stop - lag.start == len(columns[lag.column])
    if is_whole_column and np.mean(mine == np.roll(theirs, lag.lag)) > _EXACT_COPY_SHARE:
        return False
    scores = rank_scores(mine), rank_scores(theirs)
    realigned = np.sign(lag.shifted_correlation) * correlation(*scores, lag.lag, (0, len(mine)))
    as_found = abs(correlation(*scores, 0, (0, len(mine))))
    return bool(
        realigned > _LEAST_CORRELATION and 1 - realigned < _MOST_LEFT_UNEXPLAINED * (1 - as_found)
    )


def _attribute(
    columns: Sequence[PandasColumn], innovations: PrewhitenedColumns, lag: Lag
) -> tuple[Lag, bool]:
    """The lag as told of the column that moved, and whether it is clear which of the two did."""
    candidates, evidence = [], []
    for candidate in (lag, _from_partner(lag, innovations.length)):
        seam = _find_seam(columns[candidate.column], candidate)
        if seam is not None and candidate.lag > 0 and candidate.start:
            candidate = candidate._replace(start=seam)
        gain = _THIRD_COLUMN_WEIGHT * _gain_with_third_columns(innovations, candidate)
        candidates.append(candidate)
        evidence.append(gain if seam is None else gain + _SEAM_WEIGHT)
    if abs(evidence[0] - evidence[1]) > _CLEAR_LEAD:
        return candidates[int(np.argmax(evidence))], True
    behind = next(candidate for candidate in candidates if candidate.lag > 0)
    return behind, False


def _from_partner(lag: Lag, length: int) -> Lag:
    """The same lag, told as if the other column had moved."""
    start = max(0, lag.start - lag.lag) if lag.start else 0
    stop = min(length, lag.stop - lag.lag) if lag.stop < length else length
    return lag._replace(
        column=lag.partner, partner=lag.column, lag=-lag.lag, start=start, stop=stop
    )


def _gain_with_third_columns(innovations: PrewhitenedColumns, lag: Lag) -> float:
    """How much the column's squared correlations with the others rise once it is moved back."""
    mine = innovations[lag.column]
    stretch = lag.start, min(lag.stop, lag.start + _COMPARED_ROWS)

    def gain(other: int) -> float:
        realigned = correlation(mine, innovations[other], lag.lag, stretch)
        return realigned**2 - correlation(mine, innovations[other], 0, stretch) ** 2

    others = [at for at in range(len(innovations)) if at not in (lag.column, lag.partner)]
    return float(sum(innovations.each(gain, others)))


def _find_seam(column: PandasColumn, lag: Lag) -> int | None:
    """The blank or repeated value that a slip leaves: at its start if behind, at its end if ahead."""
    values, size = column.floats(), abs(lag.lag)
    is_seam_like = np.isnan(values)
    is_seam_like[size:] |= values[size:] == values[:-size]
    edge = lag.start if lag.lag > 0 else lag.stop - 1
    first = max(0, edge - _SEAM_ROWS)
    near = np.flatnonzero(is_seam_like[first : edge + _SEAM_ROWS + 1])
    if not len(near) or is_seam_like.mean() > _MOST_SEAM_LIKE_SHARE:
        return None
    return first + int(near[0])
