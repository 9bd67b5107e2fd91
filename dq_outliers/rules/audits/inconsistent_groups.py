from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats
from dq_outliers.numerics.constants import MAD_TO_SIGMA
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule, GroupedRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, Names

_FEWEST_VALUES = 8
_FEWEST_GROUPS = 2


class _Aspect(NamedTuple):
    name: str
    shown: Floats
    show: Callable[[Any], str]
    measure: Floats
    """`shown` on a scale where the standard `error` holds, and `least` is what starts to matter."""
    error: Floats
    least: float


def _aspects(table: Table, values: Numbers) -> list[_Aspect]:
    units, sizes = values.units, table.groups.sizes
    root = np.sqrt(np.where(values.count >= _FEWEST_VALUES, values.count, np.nan))
    low, median, high = values.quantiles([0.1, 0.5, 0.9]) + 0 * root
    spread, usual = high - low, float(np.nanmedian(high - low))
    step = 0.0 if values.count_fractions().any() else 1.0  # whole numbers move in jumps
    missing = 1 - table.non_null_count(values.name) / sizes
    return [
        _Aspect(
            "median",
            median,
            lambda value: wording.cell(units.restore(value), 4),
            median,
            0.55 * np.fmax(usual, spread) / root,
            max(0.1 * usual, step),
        ),
        _Aspect(
            "spread",
            spread,
            lambda value: wording.cell(units.restore_width(value), 3),
            np.log(spread + 0.05 * usual + step),
            1.4 / root,
            np.log(1.3),
        ),
        _Aspect(
            "missing share",
            missing,
            wording.percent,
            np.arcsin(np.sqrt(missing)),
            0.6 / np.sqrt(sizes),
            0.1,
        ),
    ]


class InconsistentGroups(GroupedRule, ColumnRule):
    """Finds the group whose location, spread or missing share disagrees with its equivalents.

    A group disagrees if it is further from the typical group than sampling explains, further than
    the other groups are, and by enough to matter. Two groups that disagree are both named.

    >>> table = pd.DataFrame({"site": list("abcd") * 25, "kg": np.arange(100) % 7 + 60.0})
    >>> table.loc[table.site == "c", "kg"] *= 2.2
    >>> Suite([InconsistentGroups(by="site")]).validate(table).results[0].evidence["groups"][0]["group"]
    {'site': 'c'}
    """

    accepts = ORDERED
    execution = "pushdown"

    by: Names = Field(description="The columns that tell the equivalent groups apart.")
    alpha: Chance = Field(default=0.01, description="The chance that any of equal groups is named.")

    def judge(self, table: Table, name: str) -> Finding:
        values, groups, column = table.numbers(name), table.groups, wording.named(name)
        if (judged := int((values.count >= _FEWEST_VALUES).sum())) < _FEWEST_GROUPS:
            raise TooFew(
                f"{column} needs {_FEWEST_GROUPS} groups of {_FEWEST_VALUES} values or more."
            )
        found = [
            (group, aspect) for aspect in _aspects(table, values) for group in self._apart(aspect)
        ]
        left_out = (
            f"{wording.counted(len(groups) - judged, 'group')} had too few values to compare."
        )
        caveats = [left_out] if judged < len(groups) else []
        if not found:
            message = f"The {judged:,} groups agree on {column}."
            return Finding("clean", [name], message, table.row_count, caveats=caveats)
        clauses = [
            f"the {aspect.name} of {column} is {aspect.show(aspect.shown[group])} where"
            f" {groups.label(group)},"
            f" against {aspect.show(np.nanmedian(np.delete(aspect.shown, group)))} elsewhere"
            for group, aspect in found
        ]
        evidence = [
            {
                "group": dict(zip(groups.by, groups.values(group), strict=True)),
                "aspect": aspect.name,
            }
            for group, aspect in found[:100]
        ]
        worst, first = found[0]
        heights = {groups.label(g): first.shown[g] for g in [worst, *range(min(len(groups), 12))]}
        return Finding(
            "breach",
            [name],
            wording.capitalised(wording.clauses(clauses, 3)),
            table.row_count,
            evidence={"groups": evidence},
            caveats=caveats,
            chart=charts.Bars(heights, first.name),
        )

    def _apart(self, aspect: _Aspect) -> list[int]:
        from scipy.special import ndtri, stdtrit

        measure, error, least = aspect.measure, aspect.error, aspect.least
        count = int(np.isfinite(measure).sum())
        if count < _FEWEST_GROUPS:
            return []
        apart = np.abs(measure - np.nanmedian(measure))
        tail = self.alpha / (6 * count)
        sampling = -ndtri(tail) * np.sqrt(error**2 + np.nanmedian(error) ** 2 / count)
        if count == 2:
            return [int(g) for g in np.flatnonzero(2 * apart > np.fmax(least, 1.2 * sampling))]
        excess = np.sqrt(
            max(0, (MAD_TO_SIGMA * np.nanmedian(apart)) ** 2 - np.nanmedian(error) ** 2)
        )
        among = min(-stdtrit(count - 1, tail), 5.0) * excess
        past = np.flatnonzero(apart > np.fmax(least, np.hypot(sampling, among)))
        return sorted(map(int, past), key=lambda group: -apart[group])
