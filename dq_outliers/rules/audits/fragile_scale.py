"""The audit of how far estimates of scale rest on a few values: a delete-k jackknife."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import limits, wording
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.jackknife import ESTIMATES, deletions, scales_after_deletions
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Positive

_MIN_REMAINING = 3
"""Values that a deletion must leave. Lower calls any tiny sample fragile; higher judges fewer."""
_SHOWN_DIGITS = 3
"""Significant digits of an estimate in a message. More are exact, and harder to read."""


class _Sensitivity(NamedTuple):
    """An estimate on all values, and its range over the deletions. The fields are evidence keys."""

    value: float
    min: float
    max: float
    change: float
    """The furthest that a deletion moves it, as a share of `value`."""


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
        """Estimate the scale after each deletion, and compare the greatest change to `max_change`."""
        values = table.fetch([name]).column(name).sorted_finite()
        if len(values) < self.k + _MIN_REMAINING:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(len(values), 'value')}, too few to"
                f" delete {self.k}."
            )
        deleted, is_complete = deletions(len(values), self.k)
        sensitivities = _sensitivities(values, deleted, table.type_of(name).rounding_tolerance)
        fragile = [one for one in self.estimates if sensitivities[one].change > self.max_change]
        ranges = [_clause(one, sensitivities[one]) for one in fragile or self.estimates]
        message = (
            f"Over {'all' if is_complete else 'a seeded sample of'} {len(deleted):,} deletions of"
            f" {wording.counted(self.k, 'value')} from {wording.named(name)},"
            f" {wording.listed(ranges)}."
        )
        evidence = {
            "deletions": len(deleted),
            "complete": is_complete,
            "fragile": fragile,
            **{estimate: one._asdict() for estimate, one in sensitivities.items()},
        }
        changes = {estimate: one.change for estimate, one in sensitivities.items()}
        return Finding(
            "breach" if fragile else "clean",
            [name],
            message,
            len(values),
            evidence=evidence,
            chart=charts.Bars(changes, "greatest relative change", self.max_change),
        )


def _sensitivities(values: Floats, deleted: Ints, tolerance: float) -> dict[str, _Sensitivity]:
    """How each estimate responds to the deletions. It overwrites the sorted `values`."""
    # Scaled and centred, so that sums of squares neither overflow nor cancel.
    magnitude = max(-values[0], values[-1]) or 1.0
    values /= magnitude
    values -= values[len(values) // 2]
    no_deletion = np.zeros((1, 0), int)
    before = scales_after_deletions(values, no_deletion)[:, 0] * magnitude
    after = scales_after_deletions(values, deleted) * magnitude
    moved = np.abs(after - before[:, None]).max(axis=1)
    change = np.where(moved > tolerance * magnitude, moved / before, 0)
    return {
        estimate: _Sensitivity(before[at], after[at].min(), after[at].max(), change[at])
        for at, estimate in enumerate(ESTIMATES)
    }


def _clause(estimate: str, sensitivity: _Sensitivity) -> str:
    return (
        f"{estimate} ({wording.cell(float(sensitivity.value), _SHOWN_DIGITS)}) runs from"
        f" {wording.span(float(sensitivity.min), float(sensitivity.max))}"
    )
