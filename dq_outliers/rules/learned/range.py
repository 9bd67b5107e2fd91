from typing import Self

import numpy as np
from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, PLURALS, Units
from dq_outliers.errors import PreconditionFailed
from dq_outliers.rules.base import ColumnRule, RowRule
from dq_outliers.rules.fences import Fences, fence_finding
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Scalar


class Range(RowRule, ColumnRule):
    """Flags values outside fixed bounds, and infinities.

    >>> table = pd.DataFrame({"kg": [60, 72, 7200]})
    >>> Suite([Range(lower=0, upper=300)]).validate(table).results[0].rows
    [2]
    """

    accepts = ORDERED
    reach = "engine"

    lower: Scalar | None = Field(
        default=None, description="The least value: a number, date or duration."
    )
    upper: Scalar | None = Field(default=None, description="The greatest.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both")
        if (
            isinstance(self.lower, int | float)
            and isinstance(self.upper, int | float)
            and self.lower > self.upper
        ):
            raise ValueError("lower must not be above upper")
        return self

    def judge(self, table: Table, name: str) -> Finding:
        values = table.numbers(name)
        if not table.non_null_count(name).any():
            return Finding("unjudged", [name], f"{wording.named(name)} has no values to judge.")
        lower, upper = encoded(name, values.units, self.lower, self.upper)
        return fence_finding(values, Fences(np.array([lower]), np.array([upper])))


def encoded(name: str, units: Units, lower: object, upper: object) -> tuple[float, float]:
    """Stored bounds as the floats of a column's statistics. None is no bound."""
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
