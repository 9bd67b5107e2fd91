from typing import Self

import numpy as np
from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import next_above
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.diagnosis import explain_change, explain_flags
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Positive
from dq_outliers.rules.usual import UsualRule

SHARES = [0.0, *charts.SHARES, 1.0]
_TESTS = len(SHARES)


class UsualLevels(UsualRule, ColumnRule):
    """Checks a column's level, spread and share of outliers against those of good batches.

    No more of the batch may lie beyond each learned quantile than a good batch would have. It
    says so if a shift, or a factor on some or all of the values, explains a breach.

    >>> rule = UsualLevels(quantiles=[0, 1, 5, 10, 25, 50, 75, 90, 95, 99, 100], weight=5000)
    >>> Suite([rule]).validate(pd.DataFrame({"km": np.arange(1000) / 10 + 30})).results[0].cause
    'All of `km` is about 30 too high.'
    """

    accepts = frozenset({"number", "duration"})
    reach = "engine"

    quantiles: list[int | float] = Field(
        min_length=len(SHARES),
        max_length=len(SHARES),
        description="The values at 0, 1, 5, 10, 25, 50, 75, 90, 95, 99 and 100%."
        " Durations are seconds.",
    )
    slack: float = Field(default=0.0, ge=0, description="A move this small is ignored.")
    weight: Positive | list[Positive] = Field(
        default=1000,
        description="How many rows' worth of evidence the quantiles are, or each is. Lower is"
        " more tolerant.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sorted(self.quantiles) != self.quantiles:
            raise ValueError("quantiles must ascend")
        if isinstance(self.weight, list) and len(self.weight) != len(SHARES):
            raise ValueError("weight must be one number, or one for each quantile")
        return self

    def judge(self, table: Table, name: str) -> Finding:
        values = table.numbers(name)
        if not (size := int(values.count[0])):
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        knots = np.array([float(knot - values.units.origin) for knot in self.quantiles])
        slack = self.slack + values.rounding_tolerance(knots)
        bounds = np.concatenate([knots - slack, next_above(knots + slack)])
        under, up_to = np.split(values.count_below(bounds[:, None])[:, 0], 2)
        counts, usual = np.concatenate([under, size - up_to]), np.array([*SHARES, *SHARES[::-1]])
        weights = np.tile(np.broadcast_to(self.weight, len(SHARES)), 2)
        past = [
            at
            for at in np.flatnonzero(counts > usual * size)
            if counts[at] > self.most(size, usual[at], weights[at], _TESTS)
        ]
        if not past:
            return Finding(
                "clean", [name], f"{wording.named(name)} has its usual level and spread.", size
            )
        surprise = (np.arcsin(np.sqrt(counts / size)) - np.arcsin(np.sqrt(usual))) / np.sqrt(
            1 / size + 1 / weights
        )
        at = max(past, key=lambda one: surprise[one])
        is_low, knot = at < len(SHARES), values.units.restore(knots[at % len(SHARES)])
        message = (
            f"{wording.percent(counts[at] / size)} of {wording.named(name)} is"
            f" {'below' if is_low else 'above'}"
            f" {wording.cell(knot)}, against"
            f" {f'at most the usual {wording.percent(usual[at])}' if usual[at] else 'none before'}."
        )
        # Only where nearly all of the values past a knot are surplus can rows be blamed.
        tails = [one for one in past if counts[one] > 5 * usual[one] * size]
        lower = max((bounds[one] for one in tails if one < len(SHARES)), default=-np.inf)
        upper = min((bounds[one] for one in tails if one >= len(SHARES)), default=np.inf)
        if len(tails) > 1 and usual[tails].min() == 0:
            lower = bounds[0] if 0 in tails else lower
            upper = bounds[-1] if len(bounds) - 1 in tails else upper
        flags = values.outside(np.array([lower]), np.array([upper])) if tails else None
        reference = dict(zip(SHARES, knots.tolist(), strict=True))

        def cause() -> str | None:
            plain = explain_flags(table, name, flags, factors=False) if flags else None
            return plain or explain_change(table, name, reference, float(np.median(weights)))

        return Finding(
            "breach",
            [name],
            message,
            size,
            flags,
            {"bound": knot, "share": counts[at] / size, "usual_share": usual[at]},
            cause=cause,
            chart=lambda: charts.quantiles(table, name, reference),
        )
