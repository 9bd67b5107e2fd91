"""What the `usual_` rules share: a count, tested against the share that good batches had."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field

from dq_outliers.numerics.beta_binomial import beta_binomial_upper_bound
from dq_outliers.rules.base import Rule
from dq_outliers.rules.options import Chance, Positive

Weight = Annotated[
    Positive,
    Field(
        description="The effective sample size of the learned shares: the rows seen, or fewer if"
        " good batches differed. Lower is more tolerant."
    ),
]

_SUREST_COUNT = 300
"""No share is trusted further than a count of this size would show it: to about 6% of itself. With
a higher cap, huge batches would fail on changes too small to matter."""


class UsualRule(Rule):
    """Its tolerance follows from the size of the batch and the `weight` of what was learned."""

    judges_shares = True

    alpha: Chance = Field(
        default=0.0001, description="The chance that a good batch breaches this rule."
    )

    def upper_bound(self, size: int, share: float, weight: float, tests: int = 1) -> int:
        """The greatest count that a good batch of this size would have, in one of so many tests."""
        if rarer := min(share, 1 - share):
            weight = min(weight, _SUREST_COUNT / rarer)
        return beta_binomial_upper_bound(int(size), share, weight, self.alpha / tests)

    @property
    def test_count(self) -> int:
        """How many times `alpha` is spent on a batch: once for each column."""
        return len(self.columns or ())

    def beyond_doubt(self) -> Self:
        """The same rule with `alpha` squared, which even the oddest of many good batches keeps."""
        return self.model_copy(update={"alpha": self.alpha**2})
