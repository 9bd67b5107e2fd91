"""From two fences for each group to a finding: flags, message, evidence and chart."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.diagnosis.inquiry import Inquiry
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.predicates import OutsideFences
from dq_outliers.engines.table import Flags, Table
from dq_outliers.engines.types import PLURALS, Units
from dq_outliers.errors import PreconditionFailed, TooFew
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.tolerance import BOUND_TOLERANCE
from dq_outliers.rules import charts
from dq_outliers.rules.finding import Finding, Scores

_GROUPS_IN_EVIDENCE = 20
"""Groups whose fences a result lists, those with the worst rows first."""
_WORST_ROWS_FOR_GROUPS = 100
_BOUND_DIGITS, _WORST_VALUE_DIGITS = 4, 6
_FEWEST_EXPECTED = 0.01
"""Fewer flags than this, expected by chance, are called none."""


@dataclass
class Fences:
    """Bounds for each group. A value on a fence is inside. Scores count `scale`s from `centre`."""

    lower: Floats
    upper: Floats
    centre: Floats | None = None
    scale: Floats | None = None
    normal_share: float = 0.0
    """The share of a normal sample that lies outside, if the fences are fixed multiples."""
    note: str = ""
    """A sentence to follow the finding's message."""
    details: dict[int, dict[str, Any]] = field(default_factory=dict)
    """More evidence, by group."""

    @classmethod
    def around(cls, centre: Floats, scale: Floats, threshold: float, normal_share: float) -> Fences:
        """Fences `threshold` scales to either side of a centre."""
        reach = threshold * scale
        return cls(centre - reach, centre + reach, centre, scale, normal_share)


def outside(values: Numbers, fences: Fences) -> OutsideFences:
    """The predicate of some fences. A value that only rounding puts past one is on it."""
    ends = np.array([fences.lower, fences.upper])
    is_one_sided = np.isinf(ends).any(axis=0)
    ends[~np.isfinite(ends)] = 0
    # Relative to the distance between the fences.
    of_width = np.where(is_one_sided, 0, BOUND_TOLERANCE * ends[1] - BOUND_TOLERANCE * ends[0])
    below, above = values.rounding_tolerance(ends) + of_width
    lower, upper = FrozenArray(fences.lower - below), FrozenArray(fences.upper + above)
    return OutsideFences(values.name, lower, upper)


def fence_finding(
    table: Table, values: Numbers, fences: Fences, unjudged: str | None = None
) -> Finding:
    """Flag the values outside. Groups whose fences are NaN are not judged, for the reason given."""
    name, extent = values.name, values.extent()
    evaluated = int(extent.finite[~np.isnan(fences.lower)].sum() + extent.infinite.sum())
    if not evaluated:
        raise TooFew(unjudged or f"{wording.named(name)} has no values to judge.")
    flags = table.flag(outside(values, fences))
    steps = [] if table.groups.by else fences.details.get(0, {}).get("steps", [])
    steps = [(step["statistic"], step["critical"]) for step in steps]
    return Finding(
        "counted",
        [name],
        _message(values, fences, flags, evaluated),
        evaluated,
        flags,
        _evidence(values.units, fences, flags),
        caveats=[unjudged] if unjudged else [],
        notes=_notes(fences, flags.count, evaluated),
        cause=Inquiry(table, name, flags),
        chart=charts.Fenced(table, name, fences.lower, fences.upper, flags, steps),
        scores=_FenceScores(table, name, fences),
    )


def encode_bounds(name: str, units: Units, lower: object, upper: object) -> tuple[float, float]:
    """A suite's bounds as the floats of a column's statistics. None is no bound."""
    try:
        return (
            -np.inf if lower is None else units.encode(lower),
            np.inf if upper is None else units.encode(upper),
        )
    except (TypeError, ValueError):
        held = PLURALS[units.type.kind]
        raise PreconditionFailed(
            f"The bounds do not suit {wording.named(name)}, which holds {held}.", name
        ) from None


def _describe_bounds(lower: Any, upper: Any) -> tuple[str, str]:
    """How to say that a value is within two fences, and that it is not."""
    if lower == -np.inf and upper != np.inf:
        bound = wording.cell(upper, _BOUND_DIGITS)
        return f"at or below {bound}", f"above {bound}"
    if upper == np.inf and lower != -np.inf:
        bound = wording.cell(lower, _BOUND_DIGITS)
        return f"at or above {bound}", f"below {bound}"
    if isinstance(lower, float) and math.isnan(lower):
        return "finite", "at infinity"
    span = wording.span(lower, upper)
    return f"within {span}", f"outside {span}"


def _message(values: Numbers, fences: Fences, flags: Flags, evaluated: int) -> str:
    groups, group = flags.table.groups, flags.worst_group
    lower, upper = (values.units.restore(side[group]) for side in (fences.lower, fences.upper))
    within, beyond = _describe_bounds(lower, upper)
    subject = f"{wording.counted(evaluated, 'value')} of {wording.named(values.name)}"
    if not flags.count:
        within = "within the fences of their group" if groups.by else within
        return f"The {subject} lies {within}." if evaluated == 1 else f"All {subject} lie {within}."
    row = int(flags.rows[flags.worst(1)[0]])
    digits = max(_WORST_VALUE_DIGITS, wording.digits_for(lower, upper))
    value = wording.cell(flags.source.column(values.name).cell(row), digits)
    count = f"{flags.count:,} of {subject} {wording.agreeing(flags.count, 'lies', 'lie')}"
    worst = wording.agreeing(flags.count, "it", "the worst")
    worst += f" is {value} in {flags.source.row_name(row)}"
    if groups.by:
        where = f"{beyond} for {groups.label(group)}"
        return f"{count} outside the fences of their group; {worst}, {where}."
    return f"{count} {beyond}; {worst}."


def _notes(fences: Fences, flagged: int, evaluated: int) -> list[str]:
    notes = []
    if flagged and fences.normal_share:
        expected = fences.normal_share * evaluated
        about = wording.number(expected, 2) if expected >= _FEWEST_EXPECTED else "none"
        notes.append(f"Chance alone would flag about {about} in a normal sample.")
    return [*notes, fences.note] if fences.note else notes


def _evidence(units: Units, fences: Fences, flags: Flags) -> dict[str, Any]:
    def of(group: int) -> dict[str, Any]:
        evidence = {
            "lower": units.restore(fences.lower[group]),
            "upper": units.restore(fences.upper[group]),
        }
        if fences.centre is not None and fences.scale is not None:
            evidence["centre"] = units.restore(fences.centre[group])
            evidence["scale"] = units.restore_width(fences.scale[group])
        return evidence | fences.details.get(group, {})

    groups = flags.table.groups
    if not groups.by or flags.groups is None:
        return of(0)
    worst = flags.groups[flags.worst(_WORST_ROWS_FOR_GROUPS)].tolist()
    shown = list(dict.fromkeys([*worst, *range(min(len(groups), _GROUPS_IN_EVIDENCE))]))
    return {
        "group_count": len(groups),
        "groups": [
            {"group": dict(zip(groups.by, groups.values(group), strict=True)), **of(group)}
            for group in shown[:_GROUPS_IN_EVIDENCE]
        ],
    }


@dataclass(frozen=True)
class _FenceScores(Scores):
    """Scales from the centre or, for fences that have none, half-widths from their middle."""

    table: Table
    name: str
    fences: Fences

    def compute(self) -> tuple[Ints, Floats]:
        fences, rows = self.fences, self.table.fetch([self.name])
        centre = fences.lower / 2 + fences.upper / 2 if fences.centre is None else fences.centre
        scale = fences.upper / 2 - fences.lower / 2 if fences.scale is None else fences.scale
        column, group = rows.column(self.name), rows.group_codes if rows.groups.by else 0
        values = column.floats()
        distance = np.abs(values - centre[group])
        is_on_centre = distance <= column.type.rounding_tolerance * np.abs(centre[group])
        scores = np.where(is_on_centre, 0, distance / scale[group])
        scores = np.where(np.isnan(fences.lower[group]), np.nan, scores)
        return rows.in_root(np.arange(len(values))), np.where(np.isinf(values), np.inf, scores)
