from typing import Literal

import numpy as np
from pydantic import Field

from dq_outliers import limits, wording
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.jackknife import ESTIMATES, deletions, scales_after_deletions
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Positive


class FragileScale(ColumnRule):
    """Finds columns whose spread jumps when a few values are deleted.

    It deletes every set of `k` values (a seeded sample of them if there are too many) and follows
    the standard deviation s, the interquartile distance Q and the MAD scale S.

    >>> table = pd.DataFrame({"a": [3, 1, 4, 2, 5, 3, 2, 4, 90]})
    >>> Suite([FragileScale(k=1)]).validate(table).results[0].evidence["fragile"]
    ['s']
    """

    accepts = frozenset({"number", "duration"})

    k: int = Field(default=2, ge=1, le=limits.MAX_K, description="How many values to delete.")
    max_change: Positive = Field(
        default=0.5, description="How far an estimate may move, as a share of itself."
    )
    estimates: list[Literal["s", "Q", "S"]] = Field(
        default=["s", "Q", "S"], min_length=1, description="Which to judge."
    )

    def judge(self, table: Table, name: str) -> Finding:
        values = table.fetch([name]).column(name).sorted_finite()
        if len(values) < self.k + 3:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(len(values), 'value')}, too few to"
                f" delete {self.k}."
            )
        unit = max(-values[0], values[-1]) or 1.0
        values /= unit
        values -= values[len(values) // 2]
        chosen, complete = deletions(len(values), self.k)
        whole = scales_after_deletions(values, np.zeros((1, 0), int))[:, 0] * unit
        after = scales_after_deletions(values, chosen) * unit
        moved = np.abs(after - whole[:, None]).max(axis=1)
        change = np.where(moved > table.type_of(name).rounding_tolerance * unit, moved / whole, 0)
        facts = {
            one: {
                "value": whole[at],
                "min": after[at].min(),
                "max": after[at].max(),
                "change": change[at],
            }
            for at, one in enumerate(ESTIMATES)
        }
        fragile = [one for one in self.estimates if facts[one]["change"] > self.max_change]
        ranges = [
            f"{one} ({wording.cell(float(facts[one]['value']), 3)}) runs from"
            f" {wording.span(float(facts[one]['min']), float(facts[one]['max']))}"
            for one in fragile or self.estimates
        ]
        message = (
            f"Over {'all' if complete else 'a seeded sample of'} {len(chosen):,} deletions of"
            f" {wording.counted(self.k, 'value')} from {wording.named(name)},"
            f" {wording.listed(ranges)}."
        )
        return Finding(
            "breach" if fragile else "clean",
            [name],
            message,
            len(values),
            evidence={"deletions": len(chosen), "complete": complete, "fragile": fragile, **facts},
            chart=charts.Bars(
                dict(zip(ESTIMATES, change, strict=True)),
                "greatest relative change",
                self.max_change,
            ),
        )
