"""Finds columns that copy another: nearly, in other units, or under other labels.

The tests are our own heuristics. Pairs are shortlisted on a pilot sample of the rows, each column
against all the others at once, and then verified on the whole table.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.statistics import Varies
from dq_outliers.engines.table import LocalTable
from dq_outliers.numerics.arrays import Bools, Floats, Ints, decimal_places

_PILOT_ROWS = 300
"""Rows in the pilot sample. More shortlist fewer false pairs, and make each comparison slower."""
_MIN_ROWS = 5
"""Smaller tables are not searched. Lower reports columns that agree by chance."""
_SAMPLING_MARGIN = 0.1
"""Extra disagreement allowed in the pilot sample. Lower misses near copies; higher verifies more."""
_REPEAT_LAGS = (1, 2, 3)
"""Each row is compared with the rows this far back. More lags shortlist fewer false pairs, slower."""
_MAX_PILOT_DISTINCT_SHARE, _MAX_DISTINCT_SHARE = 0.9, 0.5
"""The most distinct labels for each row, in the pilot sample and in the table.

Higher takes any two identifiers for relabelled copies; lower misses copies with many labels.
"""
_MIN_ROWS_OFF_MODE = 3
"""Rows that a relabelled column needs outside its mode. Lower reports agreement by chance."""
_MIN_LINE_POINTS = 4
"""Points needed to fit a line. Lower finds lines by chance; higher misses columns with few values."""
_MAX_ROUNDING_STEP = 0.1
"""The most rounding allowed for, in standard deviations. Higher takes correlated counts for copies."""
_FLOAT_TOLERANCE = 1e-6
"""Added for floating-point error, in standard deviations. Lower misses copies kept in 32 bits."""
_REFIT_TOLERANCES = 4
"""Points within so many tolerances of the robust line refit it. Higher lets changed cells bend it."""
_AGREEMENT_TOLERANCES = 1.5
"""Points within so many of the final line agree. Lower fails rounded cells; higher passes changed ones."""
_SHOWN_DIGITS = 5
"""Significant digits of a slope or offset in a message. More are exact, and harder to read."""


class Copy(NamedTuple):
    """A column that copies another."""

    original: str
    copy: str
    how: str
    """The kind of copy: "exact", "units" (slope * original + offset) or "labels" (renamed values)."""
    agreement: float
    """The share of the rows in which the relation holds."""
    slope: float | None = None
    offset: float | None = None

    def clause(self) -> str:
        """The finding in words, such as "`f` is 1.8 times `c` plus 32"."""
        original = wording.named(self.original)
        if self.slope is not None:
            relation = f"{wording.cell(self.slope, _SHOWN_DIGITS)} times {original}"
        elif self.how == "labels":
            relation = f"a copy of {original} under other labels"
        else:
            relation = f"a copy of {original}"
        if self.offset:
            sign = "plus" if self.offset > 0 else "minus"
            relation += f" {sign} {wording.cell(abs(self.offset), _SHOWN_DIGITS)}"
        if self.agreement < 1:
            relation += f" in {wording.percent(self.agreement)} of the rows"
        return f"{wording.named(self.copy)} is {relation}"


class _Candidate(NamedTuple):
    """Two columns of which the later may be a copy, and the kind of copy, as in `Copy.how`."""

    original: str
    copy: str
    how: str


class _Comparison(NamedTuple):
    """The rows in which two columns agree, and for a copy in other units the line that they follow."""

    agrees: Bools
    slope: float | None = None
    offset: float | None = None


def find_copies(
    table: LocalTable, names: list[str], match: str, min_agreement: float
) -> Iterator[Copy]:
    """The columns that copy an earlier one in at least the share `min_agreement` of the rows.

    `match` is "exact", "units", "labels" or "any". Each copy is reported once.
    """
    pilot = table.at_most(_PILOT_ROWS)
    names = [name for name in names if table.get(Varies(name))[0]]
    if len(names) < 2 or table.row_count < _MIN_ROWS:
        return
    max_disagreement = 1 - min_agreement + _SAMPLING_MARGIN if min_agreement < 1 else 0.0
    copied = set()
    for name, other, how in _shortlist(pilot, names, match, max_disagreement):
        if name in copied or other in copied:
            continue
        if _compare(pilot, name, other, how).agrees.mean() < min_agreement - max_disagreement:
            continue
        copy = _verify(table, name, other, how, min_agreement)
        if copy:
            copied.add(other)
            yield copy


def _shortlist(
    pilot: LocalTable, names: list[str], match: str, max_disagreement: float
) -> Iterator[_Candidate]:
    """The pairs that pass a cheap, necessary test of being a copy on the pilot sample."""
    cells = np.concatenate(
        [pilot.column(name).series.to_numpy(object, na_value=None) for name in names]
    )
    shared_codes = pd.factorize(cells)[0].reshape(len(names), -1)
    # Under other labels, two columns still agree on which rows equal an earlier row.
    codes = np.array([pilot.column(name).codes().codes for name in names])
    repeats = np.hstack([codes[:, lag:] == codes[:, :-lag] for lag in _REPEAT_LAGS])
    # In other units, they always rise and fall together, or always oppositely.
    is_number = np.array([pilot.type_of(name).kind == "number" for name in names])
    directions = np.sign(np.nan_to_num(np.diff(pilot.matrix(names), axis=0))).T.astype(np.int8)

    for i, name in enumerate(names):
        later = slice(i + 1, None)
        unequal = (shared_codes[later] != shared_codes[i]).mean(axis=1)
        candidates = {"exact": unequal <= max_disagreement}
        if match in ("units", "any") and is_number[i]:
            concordance = directions[later] * directions[i]
            minority = np.minimum((concordance < 0).mean(axis=1), (concordance > 0).mean(axis=1))
            is_monotonic = (minority <= max_disagreement) & concordance.any(axis=1)
            candidates["units"] = is_number[later] & is_monotonic
        max_labels = _MAX_PILOT_DISTINCT_SHARE * pilot.row_count
        if match in ("labels", "any") and len(np.unique(codes[i])) < max_labels:
            # A changed cell takes part in two comparisons at each lag.
            unlike = (repeats[later] != repeats[i]).mean(axis=1)
            candidates["labels"] = unlike <= 2 * max_disagreement
        for how, is_candidate in candidates.items():
            for j in np.flatnonzero(is_candidate):
                yield _Candidate(name, names[i + 1 + j], how)


def _compare(table: LocalTable, name: str, other: str, how: str) -> _Comparison:
    first, second = table.column(name), table.column(other)
    if how == "units":
        return _compare_linear(first.floats(), second.floats())
    if how == "labels":
        return _Comparison(_follows_relabelling(first.codes().codes, second.codes().codes))
    if first.type.kind != second.type.kind:
        return _Comparison(np.zeros(table.row_count, bool))
    return _Comparison(~first.differs(second))


def _verify(
    table: LocalTable, name: str, other: str, how: str, min_agreement: float
) -> Copy | None:
    agrees, slope, offset = _compare(table, name, other, how)
    if agrees.mean() < min_agreement:
        return None
    # Two columns that are mostly one value agree by default, so the other rows must agree too,
    # with at most twice the disagreement.
    codes = table.column(name).codes().codes + 1  # missing values count as a value
    counts = np.bincount(codes)
    is_off_mode = codes != counts.argmax()
    if agrees[is_off_mode].mean() < 2 * min_agreement - 1:
        return None
    if how == "labels" and (
        len(counts) > _MAX_DISTINCT_SHARE * len(codes) or is_off_mode.sum() < _MIN_ROWS_OFF_MODE
    ):
        return None
    return Copy(name, other, how, float(agrees.mean()), slope, offset)


def _follows_relabelling(first: Ints, second: Ints) -> Bools:
    """Whether each row's pair of codes is the most frequent pair for both of its codes."""
    pairs = (first + 1) * (second.max() + 2) + second + 1
    _, first_rows, pair_of_row, counts = np.unique(
        pairs, return_index=True, return_inverse=True, return_counts=True
    )
    by_frequency = np.argsort(-counts, kind="stable")

    def is_most_frequent_for(codes: Ints) -> Bools:
        """For each distinct pair, whether no other with its code in this column is ahead of it."""
        _, leaders = np.unique(codes[first_rows][by_frequency], return_index=True)
        is_leader = np.zeros(len(counts), bool)
        is_leader[by_frequency[leaders]] = True
        return is_leader

    agrees: Bools = (is_most_frequent_for(first) & is_most_frequent_for(second))[pair_of_row]
    return agrees


def _compare_linear(x: Floats, y: Floats) -> _Comparison:
    """Which rows lie on one sloping line, to within the rounding of either column."""
    both_finite = np.isfinite(x) & np.isfinite(y)
    order = np.argsort(x[both_finite])
    xs, ys = x[both_finite][order], y[both_finite][order]
    if len(np.unique(xs)) < _MIN_LINE_POINTS:
        return _Comparison(np.zeros(len(x), bool), 0.0, 0.0)
    slope, offset = _robust_line(xs, ys)
    deviation = ys.std()
    step = min(_rounding_step(ys) + abs(slope) * _rounding_step(xs), _MAX_ROUNDING_STEP * deviation)
    tolerance = step / 2 + _FLOAT_TOLERANCE * deviation
    is_near = np.abs(ys - slope * xs - offset) <= _REFIT_TOLERANCES * tolerance
    if is_near.sum() >= _MIN_LINE_POINTS and np.ptp(xs[is_near]) > 0:
        centre = xs[is_near].mean()
        slope, at_centre = map(float, np.polyfit(xs[is_near] - centre, ys[is_near], 1))
        offset = at_centre - slope * centre
    if slope == 0:
        return _Comparison(np.zeros(len(x), bool), 0.0, 0.0)
    is_on_line = np.abs(y - slope * x - offset) <= _AGREEMENT_TOLERANCES * tolerance
    both_missing = np.isnan(x) & np.isnan(y)
    return _Comparison(
        is_on_line | both_missing, slope, 0.0 if abs(offset) <= tolerance else offset
    )


def _robust_line(xs: Floats, ys: Floats) -> tuple[float, float]:
    """The median slope between points half the sample apart in the sorted `xs`, and its offset."""
    half = len(xs) // 2
    run, rise = xs[-half:] - xs[:half], ys[-half:] - ys[:half]
    slope = float(np.median(rise[run > 0] / run[run > 0]))
    return slope, float(np.median(ys - slope * xs))


def _rounding_step(values: Floats) -> float:
    """The power of ten to which the values were rounded, or 0."""
    places = decimal_places(values)
    return 0.0 if places is None else 10.0**-places
