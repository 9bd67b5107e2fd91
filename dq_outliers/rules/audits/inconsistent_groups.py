"""The audit for a group that differs from its equivalents. The method is our own.

Each aspect of a group is put on a scale where its standard error is known, and compared with the
median of the groups. A group's spread is its interdecile range. docs/methods.md has the formulas.
"""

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

_MIN_VALUES = 8
"""Values that a group needs. Lower compares unsteady quantiles; higher leaves more groups out."""
_MIN_GROUPS = 2
"""A group needs another to be compared with."""
_TESTS_PER_GROUP = 6
"""Three aspects on two sides, for the Bonferroni correction."""

# Raising any constant in this block gives fewer false alarms, and misses more real differences.
_MEDIAN_ERROR = 0.55
"""The standard error of the median, in spreads, times the root of the count."""
_LOG_SPREAD_ERROR = 1.4
"""The standard error of the log of the spread, times the root of the count."""
_MISSING_SHARE_ERROR = 0.6
"""The same for the arcsine root of the missing share. For binomial counts it would be 0.5."""
_MIN_MEDIAN_DIFFERENCE = 0.1
"""The least difference in medians that matters, in typical spreads."""
_MIN_SPREAD_RATIO = 1.3
"""The least ratio of spreads that matters."""
_MIN_MISSING_DIFFERENCE = 0.1
"""The least difference that matters in the arcsine root of the missing share."""
_SPREAD_OFFSET = 0.05
"""Typical spreads added to each spread, so that one of zero has a logarithm."""
_TWO_GROUP_FACTOR = 1.2
"""Scales the sampling margin to apply to the difference between just two groups."""
_MAX_T_QUANTILE = 5.0
"""Caps the multiple of the between-group deviation, which is huge for Student's t on few groups."""

# Raising these tells more, and makes the result longer.
_MEDIAN_DIGITS, _SPREAD_DIGITS = 4, 3
"""Significant digits in a message."""
_MAX_CLAUSES, _MAX_IN_EVIDENCE, _MAX_BARS = 3, 100, 12
"""Differences in the message and in the evidence, and groups charted beside the worst."""


class _Aspect(NamedTuple):
    """One way in which groups can differ. Each array has an entry for each group."""

    name: str
    values: Floats
    """In the units in which a message gives them."""
    format: Callable[[Any], str]
    transformed: Floats
    """`values` on the scale of `standard_error` and `min_difference`."""
    standard_error: Floats
    min_difference: float


def _aspects(table: Table, values: Numbers) -> list[_Aspect]:
    """The median, spread and missing share. The first two are NaN for a group that is too small."""
    units, sizes = values.units, table.groups.sizes
    has_enough = values.count >= _MIN_VALUES
    root_count = np.sqrt(np.where(has_enough, values.count, np.nan))
    p10, median, p90 = values.quantiles([0.1, 0.5, 0.9]) + np.where(has_enough, 0.0, np.nan)
    spread = p90 - p10
    typical_spread = float(np.nanmedian(spread))
    step = 0.0 if values.count_fractions().any() else 1.0  # whole numbers move in jumps
    missing_share = 1 - table.non_null_count(values.name) / sizes
    return [
        _Aspect(
            name="median",
            values=median,
            format=lambda value: wording.cell(units.restore(value), _MEDIAN_DIGITS),
            transformed=median,
            standard_error=_MEDIAN_ERROR * np.fmax(typical_spread, spread) / root_count,
            min_difference=max(_MIN_MEDIAN_DIFFERENCE * typical_spread, step),
        ),
        _Aspect(
            name="spread",
            values=spread,
            format=lambda value: wording.cell(units.restore_width(value), _SPREAD_DIGITS),
            transformed=np.log(spread + _SPREAD_OFFSET * typical_spread + step),
            standard_error=_LOG_SPREAD_ERROR / root_count,
            min_difference=np.log(_MIN_SPREAD_RATIO),
        ),
        _Aspect(
            name="missing share",
            values=missing_share,
            format=wording.percent,
            transformed=np.arcsin(np.sqrt(missing_share)),
            standard_error=_MISSING_SHARE_ERROR / np.sqrt(sizes),
            min_difference=_MIN_MISSING_DIFFERENCE,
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
        """Test every group on each aspect, and report those that stand apart."""
        values, groups, column = table.numbers(name), table.groups, wording.named(name)
        judged = int(np.count_nonzero(values.count >= _MIN_VALUES))
        if judged < _MIN_GROUPS:
            raise TooFew(f"{column} needs {_MIN_GROUPS} groups of {_MIN_VALUES} values or more.")
        differences = [
            (group, aspect)
            for aspect in _aspects(table, values)
            for group in self._outlying_groups(aspect)
        ]
        caveats = []
        if judged < len(groups):
            left_out = wording.counted(len(groups) - judged, "group")
            caveats.append(f"{left_out} had too few values to compare.")
        if not differences:
            message = f"The {judged:,} groups agree on {column}."
            return Finding("clean", [name], message, table.row_count, caveats=caveats)
        clauses = [
            f"the {aspect.name} of {column} is {aspect.format(aspect.values[group])} where"
            f" {groups.label(group)},"
            f" against {aspect.format(np.nanmedian(np.delete(aspect.values, group)))} elsewhere"
            for group, aspect in differences
        ]
        evidence = [
            {
                "group": dict(zip(groups.by, groups.values(group), strict=True)),
                "aspect": aspect.name,
            }
            for group, aspect in differences[:_MAX_IN_EVIDENCE]
        ]
        worst, charted = differences[0]
        heights = {
            groups.label(group): charted.values[group]
            for group in [worst, *range(min(len(groups), _MAX_BARS))]
        }
        return Finding(
            "breach",
            [name],
            wording.capitalised(wording.clauses(clauses, _MAX_CLAUSES)),
            table.row_count,
            evidence={"groups": evidence},
            caveats=caveats,
            chart=charts.Bars(heights, charted.name),
        )

    def _outlying_groups(self, aspect: _Aspect) -> list[int]:
        """The groups that differ from the median group in this aspect, the furthest first."""
        from scipy.special import ndtri, stdtrit

        count = int(np.isfinite(aspect.transformed).sum())
        if count < _MIN_GROUPS:
            return []
        distance = np.abs(aspect.transformed - np.nanmedian(aspect.transformed))
        tail_probability = self.alpha / (_TESTS_PER_GROUP * count)
        typical_variance = np.nanmedian(aspect.standard_error) ** 2
        sampling_error = np.sqrt(aspect.standard_error**2 + typical_variance / count)
        sampling_margin = -ndtri(tail_probability) * sampling_error
        if count == 2:
            difference = 2 * distance  # their median lies half way
            margin = np.fmax(aspect.min_difference, _TWO_GROUP_FACTOR * sampling_margin)
            return [int(group) for group in np.flatnonzero(difference > margin)]
        total_variance = (MAD_TO_SIGMA * np.nanmedian(distance)) ** 2
        between_group_deviation = np.sqrt(max(0, total_variance - typical_variance))
        t_quantile = min(-stdtrit(count - 1, tail_probability), _MAX_T_QUANTILE)
        margin = np.hypot(sampling_margin, t_quantile * between_group_deviation)
        outlying = np.flatnonzero(distance > np.fmax(aspect.min_difference, margin))
        return sorted(map(int, outlying), key=lambda group: -distance[group])
