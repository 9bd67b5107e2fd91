"""The rule that no value is more frequent than usual."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.diagnosis.causes import RepeatedValue
from dq_outliers.engines.predicates import IsIn
from dq_outliers.engines.statistics import Statistic, TopValues, ValueCounts
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.movement import Movement
from dq_outliers.history.variation import effective_sample_size, oddest_row
from dq_outliers.numerics.arrays import Ints, decimal_places
from dq_outliers.numerics.rounding import significant, whole_as_int
from dq_outliers.numerics.tolerance import BOUND_TOLERANCE
from dq_outliers.rules import charts
from dq_outliers.rules.base import Precedence
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedColumnRule
from dq_outliers.rules.options import Scalar, Share
from dq_outliers.rules.usual import UsualRule, Weight

_TESTED = 12
"""The most frequent values that are tested, besides those listed. A rarer one is no spike."""
_TESTS = 2
"""`alpha` is split between spikes and vanished values."""
_FEWEST_IN_A_SPIKE, _LEAST_RISE = 3, 1.3
"""A spike has so many rows, and this multiple of its usual share. Less is not worth an alarm."""
_STANDS_OUT, _STANDS_ALONE = 3, 2
"""A spike stands out at this multiple of the rarest value tested, and is the cause by itself at
this multiple of the next spike."""
_LEAST_LISTED_SHARE = 0.3
"""The listed values are expected as a whole only if they make up this share of good batches."""

_MOST_LISTED = 6
"""Values that a learned rule lists. More would lengthen the suite, and each would be rarer."""
_FEWEST_LISTED_ROWS = 10
"""A value that fewer rows hold is too close to a raw row to be written in a suite."""
_LEAST_SHARE, _LEAD = 0.02, 1.5
"""A listed value has this share of the rows, and this multiple of the count of any not listed.
Otherwise it is frequent by chance, and the next batch will have others."""
_FEW_NUMBERS = 10
"""With no more distinct numbers than this, `usual_levels` says it all."""
_NEARLY_DISTINCT = 4
"""A moving column is watched for spikes if no batch has any value this often."""


@dataclass(frozen=True)
class DecimalPlaces(Statistic[int | None]):
    """To how many places a column's numbers were rounded, if they were."""

    column: str

    def derive(self, table: Table) -> int | None:
        """From a sample of the rows."""
        if table.type_of(self.column).kind != "number":
            return None
        values = table.sample(table.names).column(self.column).floats()
        return decimal_places(values[np.isfinite(values)])


class _Spike(NamedTuple):
    value: Any
    rows: int
    usual_share: float


class UsualSpikes(UsualRule, LearnedColumnRule):
    """Checks that no single value is much commoner than in good batches.

    A spike is what a default, a filled gap or a stuck sensor leaves behind. It is also a breach if
    the common values have mostly vanished.

    >>> table = pd.DataFrame({"kg": [*range(50, 130), *[71.5] * 20]})
    >>> Suite([UsualSpikes(share=0.02, weight=5000)]).validate(table).results[0].cause
    '71.5 appears 20 times in `kg`.'
    """

    accepts = frozenset({"number", "text", "boolean"})
    execution = "pushdown"
    precedence = Precedence.FREQUENCY

    share: Share = Field(
        default=0.01, description="The greatest usual share of a value not in `common`."
    )
    common: list[tuple[Scalar, Share]] = Field(
        default=[], description="Commoner values, each with its usual share."
    )
    decimals: int | None = Field(
        default=None, ge=0, description="A value with more decimals is not expected at all."
    )
    weight: Weight = 1000

    def judge(self, table: Table, name: str) -> Finding:
        """Test the count of each of the most frequent values."""
        if not (size := int(table.non_null_count(name)[0])):
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        top, column = table.get(TopValues(name, _TESTED + len(self.common)))[0], wording.named(name)
        if spikes := self._spikes(top, size):
            value, count, share = spikes[0]
            usual = f"the usual {wording.percent(share)} at most" if share else "none before"
            flags = table.flag(IsIn(name, (value,)))
            stands_alone = len(spikes) == 1 or count > _STANDS_ALONE * spikes[1].rows
            return Finding(
                "breach",
                [name],
                f"{wording.cell(value)} makes up {wording.percent(count / size)} of {column},"
                f" against {usual}.",
                size,
                flags,
                {"value": value, "count": count, "usual_share": share},
                cause=RepeatedValue(name, value, count) if stands_alone else None,
                chart=charts.Series(table, name, flags),
            )
        if (left := self._left_if_vanished(top, size)) is not None:
            message = (
                f"The usual values of {column} make up at most {wording.percent(left / size)} of"
                f" it, against {wording.percent(self._listed_share)} before."
            )
            return Finding("breach", [name], message, size)
        return Finding("clean", [name], f"No value of {column} is commoner than usual.", size)

    def _spikes(self, top: ValueCounts, size: int) -> list[_Spike]:
        # If most frequent values have more decimals, the precision changed and that is no spike.
        is_on_grid = sum(self._has_more_decimals(value) for value, _ in top) <= len(top) / 2
        spikes = []
        for value, count in top:
            share = self._usual_share(value, is_on_grid or count > _STANDS_OUT * top[-1][1])
            has_risen = count >= _FEWEST_IN_A_SPIKE and count > _LEAST_RISE * share * size
            if has_risen and count > self.upper_bound(size, share, self.weight, _TESTS):
                spikes.append(_Spike(value, count, share))
        return spikes

    @property
    def _listed_share(self) -> float:
        return min(sum(share for _, share in self.common), 1)

    def _left_if_vanished(self, top: ValueCounts, size: int) -> int | None:
        """The most rows that the listed values can have, if that is under half their share."""
        unseen = top[-1][1] if len(top) >= _TESTED + len(self.common) else 0
        counts = {str(value): count for value, count in top} | dict(top)
        left = sum(counts.get(value, counts.get(str(value), unseen)) for value, _ in self.common)
        usual = self._listed_share
        if usual < _LEAST_LISTED_SHARE or left > usual * size / 2:
            return None
        return (
            left if size - left > self.upper_bound(size, 1 - usual, self.weight, _TESTS) else None
        )

    def _usual_share(self, value: Any, mind_decimals: bool) -> float:
        for listed, share in self.common:
            if listed == value or str(listed) == str(value):
                return share
        return 0.0 if mind_decimals and self._has_more_decimals(value) else self.share

    def _has_more_decimals(self, value: Any) -> bool:
        if self.decimals is None or not isinstance(value, float):
            return False
        return abs(round(value, self.decimals) - value) > BOUND_TOLERANCE * abs(value)

    @classmethod
    def column_statistics(cls, name: str) -> list[Statistic[Any]]:
        """The number of decimals."""
        return [DecimalPlaces(name)]

    @classmethod
    def suits(cls, column: ColumnHistory) -> bool:
        """How frequent a partition's value is depends on the batch, but varied numbers have no spikes."""
        if column.movement is None:
            return column.kind in cls.accepts
        is_varied = max(batch.facts.top_count for batch in column.batches) < _NEARLY_DISTINCT
        return column.kind == "number" and (is_varied or column.movement is Movement.DRIFT)

    @classmethod
    def fit(cls, column: ColumnHistory, alpha: float) -> Self | None:
        """The shares of the values that stand out in all the batches together, and of the next."""
        totals = Counter[Any]()
        for batch in column.batches:
            totals.update(batch.facts.top_values)
        if column.kind == "number" and 1 < len(totals) <= _FEW_NUMBERS:
            return None
        listed = _worth_listing(
            totals, 0 if column.movement else _MOST_LISTED, column.non_null_count
        )
        counts, sizes = _counts(column.batches, listed)
        *shares, other_share = map(significant, counts.sum(axis=0) / sizes.sum())
        places = [batch.get(DecimalPlaces(column.name)) for batch in column.batches]
        return cls(
            columns=[column.name],
            share=other_share,
            common=[
                (whole_as_int(value) if isinstance(value, float) else value, share)
                for value, share in zip(listed, shares, strict=True)
            ],
            decimals=None if None in places else max(filter(None, places), default=0),
            weight=significant(min(effective_sample_size(some, sizes) for some in counts.T)),
            alpha=alpha,
        )

    def oddest_batch(self, column: ColumnHistory) -> int:
        """That whose share of some value is furthest from the others'."""
        counts, sizes = _counts(column.batches, [value for value, _ in self.common])
        return oddest_row(counts / sizes[:, None])

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """With the most frequent values in its summary."""
        rule, size = self.beyond_doubt(), batch.facts.non_null_count
        top = list(batch.facts.top_values.items())[: _TESTED + len(self.common)]
        return bool(rule._spikes(top, size)) or rule._left_if_vanished(top, size) is not None


def _worth_listing(totals: Counter[Any], most: int, size: int) -> list[Any]:
    ranked = totals.most_common(most + 1)
    first_unlisted = ranked[most][1] if len(ranked) > most else 0
    fewest = max(_FEWEST_LISTED_ROWS, _LEAST_SHARE * size, _LEAD * first_unlisted)
    frequent = (value for value, count in ranked if count >= fewest)
    return [value for value in frequent if not isinstance(value, float) or math.isfinite(value)]


def _counts(batches: Sequence[ColumnSummary], listed: Sequence[Any]) -> tuple[Ints, Ints]:
    """For each batch: the count of each listed value and then of the next most frequent, and its size."""
    counts = []
    for batch in batches:
        top = batch.facts.top_values
        other = max((count for value, count in top.items() if value not in listed), default=1)
        counts.append([*(top.get(value, 0) for value in listed), other])
    return np.array(counts), np.array([batch.facts.non_null_count for batch in batches])
