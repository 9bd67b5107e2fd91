"""The rule that a column is missing no more often than usual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.predicates import InRange, IsIn
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline, ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.variation import effective_sample_size
from dq_outliers.numerics.arrays import Ints
from dq_outliers.numerics.rounding import significant
from dq_outliers.rules import charts
from dq_outliers.rules.base import Precedence
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedColumnRule, Proposal, Section, fit_robustly
from dq_outliers.rules.options import Name, Share
from dq_outliers.rules.usual import UsualRule, Weight

_WITHIN_ANOTHER, _FEWEST_SHARED = 0.9, 2
"""A column goes missing with another if this share of its missing cells, and at least so many, are
in rows where that is missing too. With a lower share, the rest would vary too much to be rare."""
_MOST_MISSING_PARTNER = 0.5
"""A column that is missing more often holds any other's missing cells by chance."""
_ROWS_AT_ONCE = 1 << 15


class JointMissing(NamedTuple):
    """For the columns that have missing cells: in how many of `row_count` rows each two both do."""

    places: dict[str, int]
    counts: Ints
    row_count: int

    def both(self, first: str, second: str) -> int:
        """How many rows lack both columns. For one column twice, how many lack that."""
        if first not in self.places or second not in self.places:
            return 0
        return int(self.counts[self.places[first], self.places[second]])


@dataclass(frozen=True)
class MissingTogether(Statistic[JointMissing]):
    """Which columns are missing in the same rows. On an engine it rests on a sample."""

    def derive(self, table: Table) -> JointMissing:
        """As products of the columns' missing masks."""
        rows = table.sample(table.names)
        names = [name for name in table.names if rows.non_null_count(name)[0] < rows.row_count]
        counts = np.zeros((len(names), len(names)), np.int64)
        for start in range(0, rows.row_count if names else 0, _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            masks = np.array([rows.column(name).take(some).missing() for name in names], np.float32)
            counts += (masks @ masks.T).astype(np.int64)
        return JointMissing({name: at for at, name in enumerate(names)}, counts, rows.row_count)


class UsualMissing(UsualRule, LearnedColumnRule):
    """Checks that a column is not missing more often than in good batches.

    >>> table = pd.DataFrame({"kg": [60, None] * 50})
    >>> Suite([UsualMissing(share=0.01, weight=5000)]).validate(table).results[0].message
    '50% of `kg` is missing (50 rows), against the usual 1%.'
    """

    execution = "pushdown"
    precedence = Precedence.FREQUENCY

    share: Share = Field(default=0.0, description="The share that is usually missing.")
    weight: Weight = 1000
    beside: Name | None = Field(
        default=None, description="Count only the rows in which this column has a value."
    )

    def helper_columns(self) -> list[str]:
        """The column `beside`."""
        return [self.beside] if self.beside else []

    def judge(self, table: Table, name: str) -> Finding:
        """Count the missing cells, and test that count."""
        where = f" where {wording.named(self.beside)} is not" if self.beside else ""
        table = table.view((InRange(self.beside),)) if self.beside else table
        if not (size := table.row_count):
            raise TooFew(f"No row shows whether {wording.named(name)} is missing{where}.")
        missing = size - int(table.non_null_count(name)[0])
        allowed = self.upper_bound(size, self.share, self.weight)
        message = (
            f"{wording.percent(missing / size)} of {wording.named(name)} is missing{where}"
            f" ({wording.counted(missing, 'row')}), against the usual"
            f" {wording.percent(self.share)}."
        )
        evidence = {"missing": missing, "allowed": allowed}
        if missing <= allowed:
            return Finding("clean", [name], message, size, evidence=evidence)
        flags, chart = table.flag(IsIn(name, (None,))), charts.MissingCells(table, [name])
        return Finding("breach", [name], message, size, flags, evidence, chart=chart)

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """Which columns are missing together."""
        return [MissingTogether()]

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """A rule for each column, but one for all that are never missing, and one for each pair.

        What a pair lacks together may vary much from day to day, while a cell missing in just one
        of the two stays rare.
        """
        proposals, never_missing = list[Proposal](), list[Proposal]()
        for column in baseline.columns.values():
            if proposal := fit_robustly(partial(cls.fit, alpha=alpha), column):
                is_complete = isinstance(proposal.rule, cls) and not proposal.rule.share
                (never_missing if is_complete else proposals).append(proposal)
        if never_missing:
            proposals.append(_merged(never_missing))
        for name, partner in _partners(baseline).items():
            fit = partial(cls.fit, alpha=alpha, beside=partner)
            if proposal := fit_robustly(fit, baseline.columns[name], Section.RELATIONS):
                proposals.append(proposal)
        return proposals

    @classmethod
    def fit(cls, column: ColumnHistory, alpha: float, beside: str | None = None) -> Self | None:
        """The share missing in all the batches together. None if that is the whole."""
        missing, sizes = _missing_counts(column.batches, beside)
        share = significant(missing.sum() / sizes.sum(), 3)
        weight = significant(effective_sample_size(missing, sizes))
        if share == 1:
            return None
        return cls(columns=[column.name], beside=beside, share=share, weight=weight, alpha=alpha)

    def oddest_batch(self, column: ColumnHistory) -> int:
        """That with the greatest share missing."""
        missing, sizes = _missing_counts(column.batches, self.beside)
        return int((missing / sizes).argmax())

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """With the counts in its summary."""
        (missing,), (size,) = _missing_counts([batch], self.beside)
        return bool(missing > self.beyond_doubt().upper_bound(size, self.share, self.weight))


def _missing_counts(batches: Sequence[ColumnSummary], beside: str | None) -> tuple[Ints, Ints]:
    """For each batch: the cells missing, and the rows counted, which is at least one."""
    missing, sizes = [], []
    for one in batches:
        if beside is None:
            sizes.append(one.batch.row_count)
            missing.append(one.batch.row_count - one.facts.non_null_count)
        else:
            joint = one.get(MissingTogether())
            sizes.append(joint.row_count - joint.both(beside, beside))
            missing.append(joint.both(one.name, one.name) - joint.both(one.name, beside))
    return np.array(missing), np.maximum(sizes, 1)


def _merged(proposals: Sequence[Proposal]) -> Proposal:
    """One rule for all their columns, with the most tolerant of their weights."""
    rules = [one.rule for one in proposals if isinstance(one.rule, UsualMissing)]
    columns = [name for rule in rules for name in rule.columns or ()]
    rule = min(rules, key=lambda one: one.weight).model_copy(update={"columns": columns})
    odd_batches = {label: odd for one in proposals for label, odd in one.odd_batches.items()}
    return Proposal(rule, Section.NEVER_MISSING, odd_batches)


def _partners(baseline: Baseline) -> dict[str, str]:
    """For each column whose missing cells nearly all lie within another's, the closest such column."""
    joints = [batch.get(MissingTogether()) for batch in baseline.batches]
    names = [name for name in baseline.columns if any(name in joint.places for joint in joints)]
    both, rows = np.zeros((len(names), len(names))), sum(joint.row_count for joint in joints)
    for joint in joints:
        ours = [at for at, name in enumerate(names) if name in joint.places]
        theirs = [joint.places[names[at]] for at in ours]
        both[np.ix_(ours, ours)] += joint.counts[np.ix_(theirs, theirs)]
    missing = both.diagonal().copy()
    np.fill_diagonal(both, 0)
    is_within = both >= np.maximum(_WITHIN_ANOTHER * missing[:, None], _FEWEST_SHARED)
    is_within &= missing < _MOST_MISSING_PARTNER * rows
    # Of equally good partners, the one that is missing least often is the closest.
    closeness = np.where(is_within, both - missing / rows, -1)
    partners = {
        name: names[closeness[at].argmax()] for at, name in enumerate(names) if is_within[at].any()
    }
    return {
        name: partner
        for name, partner in partners.items()
        if all(partner in one.batch.names for one in baseline.columns[name].batches)
    }
