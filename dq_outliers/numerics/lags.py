"""Finds where one column goes with another only after a shift of some rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, best_stretch

_BLOCKS = 1000
_MEMORY = 3
_SURVEYED_ROWS = 6000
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


def innovations(scores: Floats) -> Floats:
    """What each row adds to the few before it, so that a shared trend or rhythm is no lag."""
    echo = np.array(
        [float(scores[lag:] @ scores[: len(scores) - lag]) for lag in range(_MEMORY + 1)]
    )
    places = np.arange(_MEMORY)
    weights = np.linalg.lstsq(echo[np.abs(places - places[:, None])], echo[1:], rcond=1e-6)[0]
    fresh, unknown = scores.copy(), scores == 0
    for lag, weight in enumerate(weights, start=1):
        fresh[lag:] -= np.float32(weight) * scores[:-lag]
        if abs(weight) > 0.3:
            unknown = unknown | np.append(np.ones(lag, bool), scores[:-lag] == 0)
    fresh[unknown] = 0
    if spread := fresh.std():
        np.clip(fresh / spread, -3, 3, out=fresh)
        fresh /= fresh.std()
    return fresh


def find_lags(columns: Sequence[Floats], most: int) -> list[Lag]:
    """Each related pair of columns whose relation moves to another lag for some or all rows."""
    lags = [lag for size in range(1, most + 1) for lag in (size, -size)]
    level, shifted = _survey(columns, most)
    pairs = {
        (min(column, int(partner)), max(column, int(partner)))
        for strengths in (level, shifted)
        for column, row in enumerate(strengths)
        for partner in np.argsort(-row)[:2]
        if row[partner] > _RELATED / 2
    }
    found = (_scan(columns, column, partner, lags) for column, partner in sorted(pairs))
    return [
        lag
        for lag in found
        if lag
        and (
            lag.stop - lag.start < len(columns[0])
            # Two columns that each go well with some other as they stand have not slipped.
            or min(level[lag.column].max(), level[lag.partner].max()) < 0.8 * abs(lag.aligned)
            or abs(lag.as_it_is) < 0.1
        )
    ]


def correlation(first: Floats, second: Floats, lag: int, start: int, stop: int) -> float:
    start, stop = max(start, lag), min(stop, len(first) + lag)
    mine, theirs = first[start:stop], second[start - lag : stop - lag]
    size = np.sqrt(float(mine @ mine) * float(theirs @ theirs)) if stop > start else 0
    return float(mine @ theirs) / size if size else 0.0


def _survey(columns: Sequence[Floats], most: int) -> tuple[Floats, Floats]:
    """How strongly each pair goes together as it stands, and at its best lag, on some stretches."""
    length = len(columns[0])
    rows = np.arange(length)
    if length > _SURVEYED_ROWS:
        piece = _SURVEYED_ROWS // 12
        rows = (np.linspace(0, length - piece, 12).astype(int)[:, None] + np.arange(piece)).ravel()
    sample = np.column_stack([column[rows] for column in columns])
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-9)
    level = np.abs(sample.T @ sample)
    shifted = np.zeros_like(level)
    for lag in range(1, most + 1):
        np.maximum(shifted, np.abs(sample[lag:].T @ sample[:-lag]), out=shifted)
    shifted = np.where((shifted := np.maximum(shifted, shifted.T)) > level, shifted, 0)
    for strengths in (level, shifted):
        np.fill_diagonal(strengths, 0)
    return level, shifted


def _scan(columns: Sequence[Floats], column: int, partner: int, lags: list[int]) -> Lag | None:
    mine, theirs = columns[column], columns[partner]
    length, most = len(mine), max(lags)
    block = max(1, length // _BLOCKS)
    usable = (length - 2 * most) // block * block

    def products(lag: int) -> Floats:
        other = theirs[most - lag : most - lag + usable].reshape(-1, block)
        sums: Floats = np.einsum("ij,ij->i", mine[most : most + usable].reshape(-1, block), other)
        return sums

    level = products(0)
    shifted = np.array([products(lag) for lag in lags])
    totals = np.append(shifted.sum(axis=1), level.sum())
    sign = np.sign(totals[np.abs(totals).argmax()])
    stretches = [best_stretch(sign * (sums - level)) for sums in shifted]
    best = int(np.argmax([gain for _, _, gain in stretches]))
    lag, (start, stop, gain) = lags[best], stretches[best]
    if gain < 10:
        return None
    by_row = sign * mine * (np.roll(theirs, lag) - theirs)
    low, high = max(0, most + (start - 2) * block), min(length, 2 * most + (stop + 2) * block)
    start, stop, gain = best_stretch(by_row[low:high])
    # An end that the last few rows do not argue against is the end of the table.
    start = 0 if by_row[: low + start].sum() > -6 else low + start
    stop = length if by_row[low + stop :].sum() > -6 else low + stop
    outside = np.r_[0:start, stop:length]
    elsewhere = sign * correlation(mine[outside], theirs[outside], 0, 0, len(outside))
    # Unless the other rows show the two in step, all that is known is a lag for the whole table.
    if elsewhere < max(_RELATED, min(4 / np.sqrt(len(outside) + 1), 0.95)):
        start, stop = 0, length
    aligned, as_it_is = (correlation(mine, theirs, one, start, stop) for one in (lag, 0))
    needed = _RELATED if stop - start < length else _RELATED_WHEN_WHOLE
    # The likelihood ratio of the lag against none, which must outweigh all that was tried.
    informative = np.count_nonzero(np.abs(by_row[start:stop]) > 1e-3)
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
    rivals = [
        abs(correlation(mine, theirs, one, start, stop)) for one in {-lag, lag + 2, lag - 2} - {0}
    ]
    if stop - start == length and max(rivals) > 0.5 * abs(aligned) + 1 / np.sqrt(stop - start):
        return None
    return Lag(column, partner, lag, start, stop, aligned, as_it_is, gain)
