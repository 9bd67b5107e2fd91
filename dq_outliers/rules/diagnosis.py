"""Says what happened to a column, when the data supports it. Otherwise it says nothing."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Flags, Table
from dq_outliers.numerics.arrays import Floats, Ints, LazyArray, nearest_quantiles, sample_positions
from dq_outliers.numerics.chunks import chunks
from dq_outliers.numerics.max_subarray import max_subarray

_CONVERSIONS = [
    (1.609344, "miles", "km"),
    (1.852, "knots", "km/h"),
    (2.20462, "kg", "pounds"),
    (2.54, "inches", "cm"),
    (3.28084, "metres", "feet"),
    (3.6, "m/s", "km/h"),
    (3.78541, "gallons", "litres"),
    (12, "feet", "inches"),
    (12, "years", "months"),
    (24, "days", "hours"),
    (60, "minutes", "seconds"),
    (100, "whole units", "hundredths"),
    (1000, "whole units", "thousandths"),
    (3600, "hours", "seconds"),
]
_FACTORS = np.array([10, 1e4, 1e6, *(factor for factor, _, _ in _CONVERSIONS)])
_FEWEST = 4
_STUDIED = 50_000
# With a part w scaled by f, G(x) = (1 - w) F(x) + w F(x / f). These weights solve for F as a series.
_PARTS, _TERMS = np.arange(1, 41) / 100, np.arange(12)
_WEIGHTS = (-_PARTS[:, None] / (1 - _PARTS[:, None])) ** _TERMS
_WEIGHTS /= _WEIGHTS.sum(axis=1, keepdims=True)


def explain_flags(table: Table, name: str, flags: Flags, factors: bool = True) -> str | None:
    """A cause that shows in the flagged values alone."""
    if flags.count < _FEWEST or not isinstance(table, MemoryTable):
        return None
    plain = _repeated(table, name, flags) or _stretch(table, name, flags)
    return plain or (_multiple(table, name, flags) if factors else None)


def _flagged_values(name: str, flags: Flags) -> Floats:
    rows = flags.rows[sample_positions(len(flags.rows), _STUDIED)]
    return flags.source.take(rows).column(name).floats()


def _repeated(table: MemoryTable, name: str, flags: Flags) -> str | None:
    values, counts = np.unique(_flagged_values(name, flags), return_counts=True)
    if counts.max() < max(_FEWEST, 0.8 * counts.sum()):
        return None
    value, column = values[counts.argmax()], table.column(name)
    return appears(
        column.units.restore(value), int(np.count_nonzero(column.floats() == value)), name
    )


def appears(value: object, count: int, name: str) -> str:
    return f"{wording.cell(value)} appears {count:,} times in {wording.named(name)}."


def _stretch(table: MemoryTable, name: str, flags: Flags) -> str | None:
    rows = np.sort(flags.rows)
    if np.count_nonzero(np.diff(rows) <= 2) < 0.3 * (
        len(rows) - 1
    ):  # too scattered for most to be in one
        return None
    start, stop, _ = max_subarray(LazyArray(partial(_gains, rows), 2 * len(rows) - 1))
    inside = rows[start // 2 : stop // 2 + 1]
    if len(inside) < max(5, 0.7 * len(rows)) or len(inside) > 0.9 * table.row_count:
        return None
    steps = np.diff(table.at_most(1000).column(name).floats())
    if min(np.mean(steps > 0), np.mean(steps < 0)) < 0.02 and np.mean(steps == 0) < 0.5:
        return None  # in a sorted column, any extremes stand together
    column = flags.source.take(inside[sample_positions(len(inside), _STUDIED)]).column(name)
    low, middle, high = np.quantile(column.floats(), [0.05, 0.5, 0.95], method="nearest")
    usual = np.median(table.view().numbers(name).quantiles([0.75 if middle >= 0 else 0.25]))
    reading = f"about {wording.cell(column.units.restore(middle), 3)}"
    if column.type.kind == "number" and max(abs(low), abs(high)) < 0.05 * abs(usual):
        reading = "near zero"
    stretch = flags.source.stretch_name(int(inside[0]), int(inside[-1]))
    return f"{stretch[0].upper()}{stretch[1:]} of {wording.named(name)} read {reading}."


def _gains(rows: Ints, some: Any) -> Floats:
    """By turns: a flagged row gains one, and each row between it and the next loses one."""
    first, last = some.start // 2, some.stop // 2
    gains = np.ones(2 * len(near := rows[first : last + 1]) - 1)
    gains[1::2] -= np.diff(near)
    return gains[some.start - 2 * first : some.stop - 2 * first]


def _multiple(table: MemoryTable, name: str, flags: Flags) -> str | None:
    """The flagged values look like all the others, times a familiar factor."""
    if flags.count < 10 or table.type_of(name).kind != "number" or table.groups.by:
        return None
    values = table.at_most(_STUDIED).column(name).floats()
    odd = _flagged_values(name, flags)
    usual = values[np.isfinite(values) & ~pd.Index(values, copy=False).isin(odd)]
    if not len(usual):
        return None
    ratios = np.divide(
        *(nearest_quantiles(np.sort(some), [0.2, 0.5, 0.8]) for some in (odd, usual))
    )
    is_familiar = np.abs(np.abs(np.log(ratios[1])) - np.log(_FACTORS)).min() < 0.05
    if not (is_familiar and ratios.min() > 0.85 * ratios.max() > 0):
        return None
    return _scaled(name, flags.count / int(table.numbers(name).count[0]), float(ratios[1]))


def _scaled(name: str, share: float, factor: float) -> str:
    size = max(factor, 1 / factor)
    hints = [
        f"{old} to {new}" if factor > 1 else f"{new} to {old}"
        for known, old, new in _CONVERSIONS
        if abs(np.log(size / known)) < 0.02
    ]
    hint = f" ({', or '.join(hints)}?)" if hints else ""
    part = "All" if share > 0.97 else wording.percent(share)
    return (
        f"{part} of {wording.named(name)} is about {wording.number(size)} times too"
        f" {'large' if factor > 1 else 'small'}{hint}."
    )


def explain_change(
    table: Table, name: str, reference: Mapping[float, float], weight: float
) -> str | None:
    """A cause for a column's departure from its reference quantiles: a shift, or a factor."""
    values = table.sketch(name)
    knots, place = np.unique(list(reference.values()), return_inverse=True)
    if len(knots) < 6 or len(values) < 20:
        return None
    shares = np.bincount(place, list(reference)) / np.bincount(place)
    change = _Change(values, knots, shares, 1 / len(values) + 1 / weight)
    most = min(0.15 * float(change.misfit(change.below(knots))), 12 * len(knots))
    offset, offset_misfit = change.best_shift()
    factor, share, factor_misfit = change.best_factor(most)
    if min(offset_misfit, factor_misfit) > most:
        return None
    if offset_misfit < factor_misfit:
        amount = table.numbers(name).units.restore_width(abs(offset))
        return (
            f"All of {wording.named(name)} is about {wording.cell(amount, 2)} too"
            f" {'high' if offset > 0 else 'low'}."
        )
    return _scaled(name, share, factor) if factor_misfit < 0.7 * offset_misfit else None


class _Change:
    """Undoes a supposed fault in a batch, and measures how well it then meets the reference."""

    def __init__(self, values: Floats, knots: Floats, shares: Floats, doubt: float) -> None:
        self._values, self._knots, self._shares = values, knots, shares
        self._variance = (shares * (1 - shares) + 0.01) * max(doubt, 2e-4)
        # A knot on a tie may stand anywhere within it.
        self._tie = self._rank(knots, "right") - self._rank(knots, "left")

    def _rank(self, bounds: Floats, side: Literal["left", "right"]) -> Floats:
        ranks: Ints = np.searchsorted(self._values, bounds, side)
        return ranks / len(self._values)

    def below(self, bounds: Floats) -> Floats:
        return (self._rank(bounds, "left") + self._rank(bounds, "right")) / 2

    def misfit(self, found: Floats, knots: slice = slice(None)) -> Floats:
        slack = np.minimum(self._tie[knots] / 2, 0.03)
        apart = np.maximum(np.abs(found - self._shares[knots]) - slack, 0)
        total: Floats = apart**2 @ (1 / self._variance[knots])
        return total

    def best_shift(self) -> tuple[float, float]:
        offsets = np.quantile(self._values, self._shares) - self._knots
        offsets = np.linspace(np.quantile(offsets, 0.2), np.quantile(offsets, 0.8), 41)
        misfits = self.misfit(self.below(self._knots + offsets[:, None]))
        return float(offsets[misfits.argmin()]), float(misfits.min())

    def best_factor(self, most: float) -> tuple[float, float, float]:
        """A familiar factor is preferred, unless another fits clearly better and within `most`."""
        familiar = self._best_of(np.concatenate([_FACTORS, 1 / _FACTORS]))
        factors = np.exp(np.concatenate([grid := np.geomspace(0.1, 14, 500), -grid]))
        # A misfit is a sum over the knots, so two of them rule out most factors.
        count = len(self._knots)
        some = slice(count // 4, None, count // 2)
        if not len(factors := factors[self._misfits(factors, some).min(axis=1) <= most]):
            return familiar
        found = (self._best_of(factors[block]) for block in chunks(len(factors), 100))
        free = min(found, key=lambda one: one[2])
        return familiar if familiar[2] < 1.3 * free[2] + 4 else free

    def _best_of(self, factors: Floats) -> tuple[float, float, float]:
        misfits = self._misfits(factors, slice(None))
        factor, share = np.unravel_index(misfits.argmin(), misfits.shape)
        return float(factors[factor]), float(np.append(_PARTS, 1)[share]), float(misfits.min())

    def _misfits(self, factors: Floats, knots: slice) -> Floats:
        """For each factor, applied to each of `_PARTS` of the values and to them all."""
        scaled = self.below(self._knots[knots] / factors[:, None, None] ** _TERMS[:, None])
        whole = self.below(self._knots[knots] * factors[:, None])[:, None]
        return self.misfit(np.concatenate([_WEIGHTS @ scaled, whole], axis=1), knots)
