"""Detectors that answer with two fences, and what is done with the fences."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.table import Flags, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.diagnosis import explain_flags
from dq_outliers.rules.finding import Finding

if TYPE_CHECKING:
    from dq_outliers.rules.learned.frozen_fences import FrozenFences

_GROUPS_IN_EVIDENCE = 20


@dataclass
class Fences:
    """One entry a group. A value on a fence is inside. Scores count `scale`s from `centre`."""

    lower: Floats
    upper: Floats
    centre: Floats | None = None
    scale: Floats | None = None
    chance: float = 0.0
    """The share of a normal sample that lies outside fixed fences."""
    note: str = ""
    details: dict[int, dict[str, Any]] = field(default_factory=dict)
    """More evidence, by group."""

    @classmethod
    def around(cls, centre: Floats, scale: Floats, threshold: float, chance: float) -> Fences:
        return cls(centre - threshold * scale, centre + threshold * scale, centre, scale, chance)


class FenceDetector(Detector, ColumnRule):
    accepts = ORDERED
    reach = "engine"
    fewest: ClassVar[int] = 3

    @abstractmethod
    def fences(self, values: Numbers) -> Fences: ...

    def fewest_values(self) -> int:
        return self.fewest

    def sets_aside(self, values: Numbers) -> str | None:
        """What a column that the detector chose itself looks like, if it is no measurement."""
        return None

    def fit(self, reference: Any) -> FrozenFences:
        """Fit on good data and freeze the fences, to judge later batches of any size."""
        from dq_outliers.rules.learned.frozen_fences import freeze

        return freeze(self, reference)

    def fitted(self, values: Numbers) -> tuple[Fences, Bools]:
        """The fences, and which groups have enough values for them to count."""
        enough = values.count >= self.fewest_values()
        if enough.all():
            return self.fences(values), enough
        unknown = np.full(len(enough), np.nan)
        fences = self.fences(values) if enough.any() else Fences(unknown, unknown)
        fences.lower, fences.upper = np.where(enough, [fences.lower, fences.upper], np.nan)
        return fences, enough

    def judge(self, table: Table, name: str) -> Finding:
        values = table.numbers(name)
        if self.columns is None and (role := self.sets_aside(values)):
            reason = f"{wording.named(name)} looks like {role}, not a measurement."
            return Finding("skip", [name], reason, evidence={"skipped_as": role})
        fences, enough = self.fitted(values)
        return fence_finding(values, fences, self._too_few(values, enough))

    def _too_few(self, values: Numbers, enough: Bools) -> str | None:
        short, groups = np.flatnonzero(~enough), values.table.groups
        if not len(short):
            return None
        needs = f"too few to judge: this rule needs {self.fewest_values():,}"
        held = (
            f"{wording.named(values.name)} has {wording.counted(values.count[short[0]], 'value')}"
        )
        if not groups.by:
            return f"{held}, {needs}."
        others = f" So it is in {wording.counted(len(short) - 1, 'more group')}." * (len(short) > 1)
        return f"{held} where {groups.label(short[0])}, {needs}.{others}"


def flags_outside(values: Numbers, fences: Fences) -> Flags:
    """A value that only rounding puts past a fence is on it."""
    ends = np.array([fences.lower, fences.upper])
    lone = np.isinf(ends).any(axis=0)
    ends[~np.isfinite(ends)] = 0
    slack = values.rounding_tolerance(ends) + np.where(lone, 0, 1e-12 * ends[1] - 1e-12 * ends[0])
    return values.outside(fences.lower - slack[0], fences.upper + slack[1])


def fence_finding(values: Numbers, fences: Fences, unjudged: str | None = None) -> Finding:
    """Groups whose fences are NaN are not judged, for the reason given."""
    table, name, summary = values.table, values.name, values.summary()
    evaluated = int(summary.finite[~np.isnan(fences.lower)].sum() + summary.infinite.sum())
    if not evaluated:
        raise TooFew(unjudged or f"{wording.named(name)} has no values to judge.")
    flags = flags_outside(values, fences)
    return Finding(
        "counted",
        [name],
        _message(values, fences, flags, evaluated),
        evaluated,
        flags,
        _evidence(values, fences, flags),
        [unjudged] if unjudged else [],
        cause=lambda: explain_flags(table, name, flags),
        chart=lambda: _chart(table, name, fences, flags),
        scores=lambda: _scores(table, name, fences),
    )


def bounds_text(lower: Any, upper: Any) -> tuple[str, str]:
    """How to say that a value is within two fences, and that it is not."""
    if lower == -np.inf and upper != np.inf:
        return f"at or below {wording.cell(upper, 4)}", f"above {wording.cell(upper, 4)}"
    if upper == np.inf and lower != -np.inf:
        return f"at or above {wording.cell(lower, 4)}", f"below {wording.cell(lower, 4)}"
    if lower != lower:
        return "finite", "at infinity"
    return f"within {(span := wording.span(lower, upper))}", f"outside {span}"


def _message(values: Numbers, fences: Fences, flags: Flags, evaluated: int) -> str:
    groups, restore = values.table.groups, values.units.restore
    worst = flags.worst(1)
    group = int(flags.groups[worst[0]]) if flags.groups is not None and len(worst) else 0
    within, outside = bounds_text(restore(fences.lower[group]), restore(fences.upper[group]))
    subject = f"{wording.counted(evaluated, 'value')} of {wording.named(values.name)}"
    note = f" {fences.note}" if fences.note else ""
    if not flags.count:
        within = "within the fences of their group" if groups.by else within
        return f"{'The' if evaluated == 1 else 'All'} {subject} {_lie(evaluated)} {within}.{note}"
    row = int(flags.rows[worst[0]])
    digits = max(6, wording.digits_for(restore(fences.lower[group]), restore(fences.upper[group])))
    value = wording.cell(flags.source.column(values.name).cell(row), digits)
    text = f"{flags.count:,} of {subject} {_lie(flags.count)}"
    text += " outside the fences of their group" if groups.by else f" {outside}"
    text += (
        f"; {'it' if flags.count == 1 else 'the worst'} is {value} in {flags.source.row_name(row)}"
    )
    text += f", {outside} for {groups.label(group)}." if groups.by else "."
    if fences.chance:
        expected = fences.chance * evaluated
        about = wording.number(expected, 2) if expected >= 0.01 else "none"
        text += f" Chance alone would flag about {about} in a normal sample."
    return text + note


def _lie(count: int) -> str:
    return wording.agreeing(count, "lies", "lie")


def _evidence(values: Numbers, fences: Fences, flags: Flags) -> dict[str, Any]:
    units, groups = values.units, values.table.groups

    def of(group: int) -> dict[str, Any]:
        evidence = {
            "lower": units.restore(fences.lower[group]),
            "upper": units.restore(fences.upper[group]),
        }
        if fences.centre is not None and fences.scale is not None:
            evidence["centre"] = units.restore(fences.centre[group])
            evidence["scale"] = units.restore_width(fences.scale[group])
        return evidence | fences.details.get(group, {})

    if not groups.by:
        return of(0)
    worst = [] if flags.groups is None else flags.groups[flags.worst(100)].tolist()
    shown = list(dict.fromkeys([*worst, *range(min(len(groups), _GROUPS_IN_EVIDENCE))]))
    return {
        "group_count": len(groups),
        "groups": [
            {"group": dict(zip(groups.by, groups.values(group), strict=True)), **of(group)}
            for group in shown[:_GROUPS_IN_EVIDENCE]
        ],
    }


def _chart(table: Table, name: str, fences: Fences, flags: Flags) -> dict[str, Any] | None:
    chart = charts.fenced(table, name, fences.lower, fences.upper, flags)
    if (
        chart
        and not table.groups.by
        and len(steps := fences.details.get(0, {}).get("steps", [])) > 1
    ):
        chart["steps"] = [[step["statistic"], step["critical"]] for step in steps]
    return chart


def _scores(table: Table, name: str, fences: Fences) -> tuple[Ints, Floats] | None:
    if not isinstance(table, MemoryTable):
        return None
    centre = fences.lower / 2 + fences.upper / 2 if fences.centre is None else fences.centre
    scale = fences.upper / 2 - fences.lower / 2 if fences.scale is None else fences.scale
    group = table.layout.codes if table.groups.by else 0
    values = table.column(name).floats()
    distance = np.abs(values - centre[group])
    scores = np.where(
        distance <= table.type_of(name).rounding_tolerance * np.abs(centre[group]),
        0,
        distance / scale[group],
    )
    scores = np.where(
        np.isinf(values), np.inf, np.where(np.isnan(fences.lower[group]), np.nan, scores)
    )
    return table.in_root(np.arange(len(values))), scores
