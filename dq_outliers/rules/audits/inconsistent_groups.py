import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule, GroupedRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, Names

_FEWEST_VALUES = 8
_FEWEST_GROUPS = 2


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
    reach = "engine"

    by: Names = Field(description="The columns that tell the equivalent groups apart.")
    alpha: Chance = Field(default=0.01, description="The chance that any of equal groups is named.")

    def judge(self, table: Table, name: str) -> Finding:
        values, groups = table.numbers(name), table.groups
        count = np.where(values.count >= _FEWEST_VALUES, values.count, np.nan)
        if (judged := int(np.isfinite(count).sum())) < _FEWEST_GROUPS:
            raise TooFew(
                f"{wording.named(name)} needs {_FEWEST_GROUPS} groups of {_FEWEST_VALUES} values or more."
            )
        low, median, high = values.quantiles([0.1, 0.5, 0.9]) + 0 * count
        spread = high - low
        usual = np.nanmedian(spread)
        step = (
            usual / 2 if not values.count_fractions().any() and usual < 10 else 0
        )  # whole numbers move in jumps
        missing = 1 - table.present(name) / groups.sizes
        restore, width = values.units.restore, values.units.restore_width
        # Each aspect: its values, their standard errors, the least difference that matters, its wording.
        aspects = {
            "median": (
                median,
                0.55 * np.fmax(usual, spread) / np.sqrt(count),
                max(0.1 * usual, min(step, 1)),
                lambda g: wording.cell(restore(g), 4),
                median,
            ),
            "spread": (
                np.log(spread + 0.05 * usual + min(step, 1)),
                1.4 / np.sqrt(count),
                np.log(1.3),
                lambda g: wording.cell(width(g), 3),
                spread,
            ),
            "missing share": (
                np.arcsin(np.sqrt(missing)),
                0.6 / np.sqrt(groups.sizes),
                0.1,
                wording.percent,
                missing,
            ),
        }
        found = [
            (
                int(group),
                aspect,
                f"{show(shown[group])} against {show(np.nanmedian(np.delete(shown, group)))}",
                shown,
            )
            for aspect, (measure, error, least, show, shown) in aspects.items()
            for group in self._apart(measure, error, least)
        ]
        caveats = [
            f"{wording.counted(len(groups) - judged, 'group')} had too few values to compare."
        ] * (judged < len(groups))
        if not found:
            return Finding(
                "clean",
                [name],
                f"The {judged:,} groups agree on {wording.named(name)}.",
                table.row_count,
                caveats=caveats,
            )
        clauses = [
            f"Where {groups.label(g)}, the {aspect} of {wording.named(name)} is {text}"
            for g, aspect, text, _ in found
        ]
        evidence = [
            {"group": dict(zip(groups.by, groups.values(g), strict=True)), "aspect": a}
            for g, a, _, _ in found[:100]
        ]
        shown = list(dict.fromkeys([found[0][0], *range(min(len(groups), 12))]))
        return Finding(
            "breach",
            [name],
            wording.clauses([clauses[0], *("w" + c[1:] for c in clauses[1:])], 3),
            table.row_count,
            evidence={"groups": evidence},
            caveats=caveats,
            chart=lambda: charts.bars(
                {groups.label(g): found[0][3][g] for g in shown}, found[0][1]
            ),
        )

    def _apart(self, measure: Floats, error: Floats, least: float) -> list[int]:
        from scipy.special import ndtri, stdtrit

        count = int(np.isfinite(measure).sum())
        if count < _FEWEST_GROUPS:
            return []
        apart = np.abs(measure - np.nanmedian(measure))
        tail = self.alpha / (6 * count)
        sampling = -ndtri(tail) * np.sqrt(error**2 + np.nanmedian(error) ** 2 / count)
        if count == 2:
            return [int(g) for g in np.flatnonzero(2 * apart > np.fmax(least, 1.2 * sampling))]
        excess = np.sqrt(max(0, (1.4826 * np.nanmedian(apart)) ** 2 - np.nanmedian(error) ** 2))
        among = min(-stdtrit(count - 1, tail), 5.0) * excess
        past = np.flatnonzero(apart > np.fmax(least, np.hypot(sampling, among)))
        return sorted(map(int, past), key=lambda group: -apart[group])
