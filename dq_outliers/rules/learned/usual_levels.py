"""The rule that a column has its usual quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.diagnosis.change import Reference
from dq_outliers.diagnosis.inquiry import Inquiry
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.opening import numbers_of
from dq_outliers.engines.predicates import OutsideFences
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.variation import effective_sample_size, oddest_row
from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles, next_above
from dq_outliers.numerics.rounding import round_to_step, significant
from dq_outliers.rules import charts
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedColumnRule
from dq_outliers.rules.options import Positive
from dq_outliers.rules.usual import UsualRule

LEVELS = [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0]
"""The levels of `quantiles`. Stored suites depend on them, so they cannot change."""

_USUAL_SHARES = np.array([*LEVELS, *LEVELS[::-1]])
"""The share of a good batch below each quantile, and then above each."""
_SURPLUS = 5
"""Rows past a quantile are flagged if there are this many times the usual. With fewer, too many of
those flagged would be innocent."""
_NEGLIGIBLE_MOVE = 0.05
"""A move of this share of the interquartile distance is never a fault. It also allows for rounding."""
_MOST_WEIGHT = 5000
"""The weight of what one batch, or an extreme, shows. More would trust it as if batches never differed."""


class UsualLevels(UsualRule, LearnedColumnRule):
    """Checks a column's level, spread and share of outliers against those of good batches.

    No more of the batch may lie beyond each learned quantile than a good batch would have. It
    says so if a shift, or a factor on some or all of the values, explains a breach.

    >>> rule = UsualLevels(quantiles=[0, 1, 5, 10, 25, 50, 75, 90, 95, 99, 100], weight=5000)
    >>> Suite([rule]).validate(pd.DataFrame({"km": np.arange(1000) / 10 + 30})).results[0].cause
    'All of `km` is about 30 too high.'
    """

    accepts = frozenset({"number", "duration"})
    execution = "pushdown"

    quantiles: list[int | float] = Field(
        min_length=len(LEVELS),
        max_length=len(LEVELS),
        description="The values at 0, 1, 5, 10, 25, 50, 75, 90, 95, 99 and 100%."
        " Durations are seconds.",
    )
    slack: float = Field(default=0.0, ge=0, description="A move this small is ignored.")
    weight: Positive | list[Positive] = Field(
        default=1000,
        description="The effective sample size of the quantiles, or of each. Lower is"
        " more tolerant.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sorted(self.quantiles) != self.quantiles:
            raise ValueError("quantiles must ascend")
        if isinstance(self.weight, list) and len(self.weight) != len(LEVELS):
            raise ValueError("weight must be one number, or one for each quantile")
        return self

    def judge(self, table: Table, name: str) -> Finding:
        """Count the values beyond each learned quantile, and test each count."""
        values = table.numbers(name)
        if not (size := int(values.count[0])):
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        quantiles = np.array([float(one - values.units.origin) for one in self.quantiles])
        slack = self.slack + values.rounding_tolerance(quantiles)
        bounds = np.concatenate([quantiles - slack, next_above(quantiles + slack)])
        below, up_to = np.split(values.count_below(bounds[:, None])[:, 0], 2)
        counts = np.concatenate([below, size - up_to])
        if not (breached := self._breached_tests(counts, size)):
            message = f"{wording.named(name)} has its usual level and spread."
            return Finding("clean", [name], message, size)
        # The difference of two arcsines has about the same variance whatever the share.
        excess = np.arcsin(np.sqrt(counts / size)) - np.arcsin(np.sqrt(_USUAL_SHARES))
        z_scores = excess / np.sqrt(1 / size + 1 / self._weights)
        worst = max(breached, key=lambda test: z_scores[test])
        bound = values.units.restore(quantiles[worst % len(LEVELS)])
        share, usual = counts[worst] / size, _USUAL_SHARES[worst]
        before = f"at most the usual {wording.percent(usual)}" if usual else "none before"
        message = (
            f"{wording.percent(share)} of {wording.named(name)} is"
            f" {'below' if worst < len(LEVELS) else 'above'} {wording.cell(bound)}, against {before}."
        )
        surplus = [
            test for test in breached if counts[test] > _SURPLUS * _USUAL_SHARES[test] * size
        ]
        flags = table.flag(_beyond(name, bounds, surplus)) if surplus else None
        reference = Reference(LEVELS, quantiles, float(np.median(self._weights)))
        return Finding(
            "breach",
            [name],
            message,
            int(table.non_null_count(name)[0]),  # the flags take in the infinities too
            flags,
            {"bound": bound, "share": share, "usual_share": usual},
            cause=Inquiry(table, name, flags, reference),
            chart=charts.ByQuantile(table, name, reference),
        )

    @property
    def _weights(self) -> Floats:
        return np.tile(np.broadcast_to(self.weight, len(LEVELS)), 2)

    def _breached_tests(self, counts: Ints, size: int) -> list[int]:
        """Which of the counts, below each quantile and then above each, are too high."""
        return [
            test
            for test in np.flatnonzero(counts > _USUAL_SHARES * size).tolist()
            if counts[test]
            > self.upper_bound(size, _USUAL_SHARES[test], self._weights[test], len(LEVELS))
        ]

    @classmethod
    def fit(cls, column: ColumnHistory, alpha: float) -> Self:
        """The quantiles of all the batches together, each weighted by how little they differ on it."""
        pooled = column.pooled_values()
        width = numbers_of(pooled, is_sorted=True).interquartile()[0]
        slack = significant(_NEGLIGIBLE_MOVE * width, 1)
        quantiles = [round_to_step(one, slack / 2) for one in nearest_quantiles(pooled, LEVELS)]
        weight: Any = significant(min(column.batches[0].facts.sketch.count, _MOST_WEIGHT))
        if len(column.batches) > 1:
            counts, sizes = _counts_beyond(column.batches, quantiles, slack)
            by_test = [effective_sample_size(of_test, sizes) for of_test in counts.T]
            weights = np.minimum(by_test[: len(LEVELS)], by_test[len(LEVELS) :])
            # No batch passes the extremes of them all, so those take after the quantile next to them.
            weights[[0, -1]] = np.minimum(2 * weights[[1, -2]], min(sizes.sum(), _MOST_WEIGHT))
            weight = [significant(one) for one in weights]
        return cls(
            columns=[column.name], quantiles=quantiles, slack=slack, weight=weight, alpha=alpha
        )

    def oddest_batch(self, column: ColumnHistory) -> int:
        """That whose share beyond some quantile is furthest from the others'."""
        counts, sizes = _counts_beyond(column.batches, self.quantiles, self.slack)
        return oddest_row(counts / sizes[:, None])

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """With counts read off its sketch."""
        (counts,), (size,) = _counts_beyond([batch], self.quantiles, self.slack)
        return bool(self.beyond_doubt()._breached_tests(counts, size))


def _counts_beyond(
    batches: Sequence[ColumnSummary], quantiles: Sequence[float], slack: float
) -> tuple[Ints, Ints]:
    """For each batch: its counts below each quantile and then above each, and its size."""
    bounds, sketches = np.array(quantiles, float), [batch.facts.sketch for batch in batches]
    counts = [
        np.append(
            one.count_below(bounds - slack), one.count - one.count_below(bounds + slack, "right")
        )
        for one in sketches
    ]
    return np.array(counts), np.array([one.count for one in sketches])


def _beyond(name: str, bounds: Floats, surplus: Sequence[int]) -> OutsideFences:
    """The rows past the innermost bound with a surplus, or only those past the extreme if it has one."""
    below_least, above_greatest = 0, len(bounds) - 1
    lower = max((bounds[test] for test in surplus if test < len(LEVELS)), default=-np.inf)
    upper = min((bounds[test] for test in surplus if test >= len(LEVELS)), default=np.inf)
    lower = bounds[below_least] if below_least in surplus else lower
    upper = bounds[above_greatest] if above_greatest in surplus else upper
    return OutsideFences(name, FrozenArray([lower]), FrozenArray([upper]))
