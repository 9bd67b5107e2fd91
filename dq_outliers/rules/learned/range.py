"""The rule that values lie within fixed bounds."""

from __future__ import annotations

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, ColumnType, Units
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.rules.base import RowRule
from dq_outliers.rules.fence_finding import Fences, encode_bounds, fence_finding
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learned.range_bounds import moving_bounds, steady_bounds
from dq_outliers.rules.learning import LearnedColumnRule
from dq_outliers.rules.options import Scalar

_LEAST_USUAL_REACH = 0.01
"""Of the mean reach. It keeps a side that usually has no tail from making any batch the oddest."""


class Range(RowRule, LearnedColumnRule):
    """Flags values outside fixed bounds, and infinities.

    >>> table = pd.DataFrame({"kg": [60, 72, 7200]})
    >>> Suite([Range(lower=0, upper=300)]).validate(table).results[0].rows
    [2]
    """

    accepts = ORDERED
    execution = "pushdown"

    lower: Scalar | None = Field(
        default=None, description="The least value: a number, date or duration."
    )
    upper: Scalar | None = Field(default=None, description="The greatest.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both")
        lower, upper = self.lower, self.upper
        if isinstance(lower, int | float) and isinstance(upper, int | float) and lower > upper:
            raise ValueError("lower must not be above upper")
        return self

    def judge(self, table: Table, name: str) -> Finding:
        """Flag the values outside the bounds."""
        values = table.numbers(name)
        if not table.non_null_count(name).any():
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        lower, upper = encode_bounds(name, values.units, self.lower, self.upper)
        return fence_finding(table, values, Fences(np.array([lower]), np.array([upper])))

    @classmethod
    def suits(cls, column: ColumnHistory) -> bool:
        """Even a column that moves on has values that it could never move to."""
        return column.kind in ORDERED

    @classmethod
    def fit(cls, column: ColumnHistory, alpha: float) -> Self | None:
        """Bounds far wider than anything seen, since a single row breaches them."""
        bounds = moving_bounds(column) if column.movement else steady_bounds(column, alpha)
        if bounds is None:
            return None
        return cls(columns=[column.name], lower=bounds[0], upper=bounds[1])

    def oddest_batch(self, column: ColumnHistory) -> int:
        """That whose extreme is the greatest multiple of the usual one, or for a moving column the lowest."""
        ends = np.array([batch.facts.sketch.quantiles([0, 0.5, 1]) for batch in column.batches])
        if column.movement:
            return int(ends[:, 0].argmin())
        reaches = (ends[:, [0, 2]] - np.median(ends[:, 1])) * [-1, 1]
        floor = _LEAST_USUAL_REACH * np.abs(reaches).mean() + np.finfo(float).tiny
        return int((reaches / (np.abs(np.median(reaches, axis=0)) + floor)).max(axis=1).argmax())

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """Whether its least or greatest value lies outside."""
        units = Units(ColumnType(batch.facts.kind))
        lower, upper = encode_bounds(batch.name, units, self.lower, self.upper)
        least, greatest = batch.facts.sketch.quantiles([0, 1])
        return bool(least < lower or greatest > upper)
