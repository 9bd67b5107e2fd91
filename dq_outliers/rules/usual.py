"""What the learned rules share: a count judged against a share that good batches had."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from dq_outliers.numerics.beta_binomial import beta_binomial_upper_bound
from dq_outliers.rules.base import Rule
from dq_outliers.rules.options import Chance, Positive

Weight = Annotated[
    Positive,
    Field(
        description="How many rows' worth of evidence the learned shares are: the rows"
        " seen, or fewer"
        " if good batches differed. Lower is more tolerant."
    ),
]
_SUREST_COUNT = 300
"""No share is taken as known to better than one part in the root of this, however many rows."""


class UsualRule(Rule):
    """Its tolerance follows from the size of the batch and the `weight` of what was learned."""

    judges_shares = True

    alpha: Chance = Field(
        default=0.0001, description="The chance that a good batch breaches this rule."
    )

    def most(self, size: int, share: float, weight: float, tests: int = 1) -> int:
        """The greatest count that a good batch of this size would have."""
        weight = min(weight, _SUREST_COUNT / max(min(share, 1 - share), 1e-12))
        return beta_binomial_upper_bound(int(size), share, weight, self.alpha / tests)
