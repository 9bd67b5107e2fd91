"""Columns that copy another in disguise: in other units, under other labels, or nearly."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.numerics.arrays import Bools, Floats, Ints, decimal_places

_GLANCE = 300


class Copy(NamedTuple):
    original: str
    copy: str
    how: str
    agreement: float
    slope: float | None = None
    offset: float | None = None

    def clause(self) -> str:
        original = wording.named(self.original)
        what = f"a copy of {original}" + " under other labels" * (self.how == "labels")
        if self.slope is not None:
            what = f"{wording.cell(self.slope, 5)} times {original}"
        if self.offset:
            what += f" {'plus' if self.offset > 0 else 'minus'} {wording.cell(abs(self.offset), 5)}"
        rows = f" in {wording.percent(self.agreement)} of the rows" if self.agreement < 1 else ""
        return f"{wording.named(self.copy)} is {what}{rows}"


def loose_copies(table: MemoryTable, names: list[str], match: str, least: float) -> Iterator[Copy]:
    """Pairs are shortlisted on a glance at the rows, one column against all, and then verified."""
    glance = table.at_most(_GLANCE)
    names = [name for name in names if table.varies(name)[0]]
    if len(names) < 2 or table.row_count < 5:
        return
    codes = np.array([glance.column(name).codes().codes for name in names])
    cells = np.concatenate(
        [glance.column(name).series.to_numpy(object, na_value=None) for name in names]
    )
    shared = pd.factorize(cells)[0].reshape(len(names), -1)
    # Two columns under other labels agree on which rows equal the row before.
    repeats = np.hstack([codes[:, gap:] == codes[:, :-gap] for gap in (1, 2, 3)])
    is_number = np.array([table.type_of(name).kind == "number" for name in names])
    steps = np.sign(np.nan_to_num(np.diff(glance.matrix(names), axis=0))).T.astype(np.int8)
    slack, copied = (1 - least) + 0.1 * (least < 1), set()
    for at, name in enumerate(names):
        rest = slice(at + 1, None)
        shortlists = {"exact": (shared[rest] != shared[at]).mean(axis=1) <= slack}
        if match in ("units", "any") and is_number[at]:
            both = steps[rest] * steps[at]
            against = np.minimum((both < 0).mean(axis=1), (both > 0).mean(axis=1))
            shortlists["units"] = is_number[rest] & (against <= slack) & both.any(axis=1)
        if match in ("labels", "any") and len(np.unique(codes[at])) < 0.9 * glance.row_count:
            shortlists["labels"] = (repeats[rest] != repeats[at]).mean(axis=1) <= 2 * slack
        for how, shortlist in shortlists.items():
            for other in (names[at + 1 + place] for place in np.flatnonzero(shortlist)):
                if (
                    name in copied
                    or other in copied
                    or not _verify(glance, name, other, how, least - slack, False)
                ):
                    continue
                if copy := _verify(table, name, other, how, least, True):
                    copied.add(other)
                    yield copy


def _verify(
    table: MemoryTable, name: str, other: str, how: str, least: float, final: bool
) -> Copy | None:
    first, second = table.column(name), table.column(other)
    codes = first.codes().codes
    slope = offset = None
    if how == "units":
        agrees, slope, offset = _on_a_line(first.floats(), second.floats())
    elif how == "labels":
        agrees = _relabelled(codes, second.codes().codes)
    else:
        agrees = ~first.differs(second) if first.type.kind == second.type.kind else codes < -1
    # Two columns that are mostly one value agree by default, so the other rows must agree too.
    counts = np.bincount(codes + 1)
    rarer = codes + 1 != counts.argmax()
    if agrees.mean() < least or (final and agrees[rarer].mean() < 2 * least - 1):
        return None
    if how == "labels" and final and (len(counts) > len(codes) / 2 or rarer.sum() < 3):
        return None
    return Copy(name, other, how, float(agrees.mean()), slope, offset)


def _relabelled(first: Ints, second: Ints) -> Bools:
    pairs = (first + 1) * (second.max() + 2) + second + 1
    _, place, inverse, counts = np.unique(
        pairs, return_index=True, return_inverse=True, return_counts=True
    )
    by_count = np.argsort(-counts, kind="stable")
    kept = np.zeros(len(counts), int)
    for side in (first, second):  # a pair counts if it is the commonest for both its labels
        kept[by_count[np.unique(side[place][by_count], return_index=True)[1]]] += 1
    agrees: Bools = (kept == 2)[inverse]
    return agrees


def _on_a_line(x: Floats, y: Floats) -> tuple[Bools, float, float]:
    """Which rows lie on one line, to within the rounding of either column."""
    both = np.isfinite(x) & np.isfinite(y)
    order = np.argsort(x[both])
    xs, ys = x[both][order], y[both][order]
    if len(np.unique(xs)) < 4:
        return both & False, 0.0, 0.0
    half = len(xs) // 2
    run = xs[-half:] - xs[:half]
    slope = float(np.median((ys[-half:] - ys[:half])[run > 0] / run[run > 0]))
    offset = float(np.median(ys - slope * xs))
    rounding = min(_step(ys) + abs(slope) * _step(xs), 0.1 * ys.std()) / 2 + 1e-6 * ys.std()
    near = np.abs(ys - slope * xs - offset) <= 4 * rounding
    if near.sum() > 3 and np.ptp(xs[near]):
        centre = xs[near].mean()
        slope, level = map(float, np.polyfit(xs[near] - centre, ys[near], 1))
        offset = level - slope * centre
    agrees = (np.abs(y - slope * x - offset) <= 1.5 * rounding) | (np.isnan(x) & np.isnan(y))
    return agrees & (slope != 0), slope, 0.0 if abs(offset) <= rounding else offset


def _step(values: Floats) -> float:
    """The power of ten to which the values were rounded, or 0."""
    return 0.0 if (places := decimal_places(values)) is None else 10.0**-places
