"""What a rule needs in order to be learned from good batches.

It says which statistics it wants in each batch's summary, and fits itself from the summaries.
`suggest` gathers every such rule in the catalog.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any, Self

import numpy as np

from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import PLURALS, Kind
from dq_outliers.history.baseline import FEWEST_VALUES, Baseline, ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.summary import BatchSummary
from dq_outliers.rules.base import ColumnRule, Rule
from dq_outliers.rules.catalog import catalog
from dq_outliers.rules.judging import judge

_FEWEST_BATCHES_TO_LEAVE_ONE_OUT = 3
"""Of two batches that differ, neither is the odd one."""
_BATCHES_FOR_EACH_LEFT_OUT = 50
"""One more batch may be left out for every so many. Leaving out more would trim the usual tail."""
_MOST_BREACHING = 1 / 3
"""If a greater share of good batches breaches an audit, the audit does not suit the feed."""
_REPLAYED_ROWS = 100_000
"""The first rows of a batch on which an audit is tried. More would slow `suggest` for little."""


class Section(StrEnum):
    """The comment above rules that are about several columns, in a suggested suite."""

    SCHEMA = "The columns and their types"
    AUDITS = "Columns that vary, differ from each other and stay in line"
    NEVER_MISSING = "Never missing"
    RELATIONS = "Columns that go together"


@dataclass(frozen=True)
class Proposal:
    """A fitted rule, for a suggested suite."""

    rule: Rule
    section: Section | None = None
    """Where it stands. None is with the other rules of its one column."""
    odd_batches: Mapping[str, Rule] = field(default_factory=dict)
    """The labels of the batches that it was not fitted on, with the rule that each breaches."""


class LearnedRule(Rule):
    """A rule that `suggest` can write."""

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """What the summary of this batch must hold about the whole table."""
        return []

    @classmethod
    def column_statistics(cls, name: str) -> list[Statistic[Any]]:
        """What a summary must hold about each column that the rule `accepts`, beyond its facts."""
        return []

    @classmethod
    @abstractmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """The instances that the good batches call for. `alpha` is about one test's false alarms."""

    def oddest_batch(self, column: ColumnHistory) -> int | None:
        """The place of the batch most unlike the others. With None, no batch is ever left out."""
        return None

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """Whether a batch that was left out surely breaches this rule, going by its summary."""
        return False


class LearnedColumnRule(LearnedRule, ColumnRule):
    """A learned rule for one column at a time. It needs only `fit` and `judge`."""

    @classmethod
    def suits(cls, column: ColumnHistory) -> bool:
        """Whether to fit a column. By default, if it is steady and of a kind that is accepted."""
        return column.kind in cls.accepts and column.movement is None

    @classmethod
    @abstractmethod
    def fit(cls, column: ColumnHistory, alpha: float) -> Self | None:
        """The rule for a column, from the batches in which it has values. None if it needs none."""

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """One instance for each column that suits."""
        histories = (column.with_values for column in baseline.columns.values())
        return [
            proposal
            for column in histories
            if column and cls.suits(column)
            if (proposal := fit_robustly(partial(cls.fit, alpha=alpha), column))
        ]


def fit_robustly(
    fit: Callable[[ColumnHistory], LearnedRule | None],
    column: ColumnHistory,
    section: Section | None = None,
) -> Proposal | None:
    """Fit, and again without the oddest batch if the others' rule would surely stop it.

    So one bad batch is reported, and does not widen the rule until it sees nothing.
    """
    rule, odd_batches = fit(column), dict[str, Rule]()
    tries = 1 + len(column.batches) // _BATCHES_FOR_EACH_LEFT_OUT
    if len(column.batches) < _FEWEST_BATCHES_TO_LEAVE_ONE_OUT:
        tries = 0
    for _ in range(tries):
        if rule is None or (place := rule.oddest_batch(column)) is None:
            break
        oddest, others = column.batches[place], column.without(place)
        refitted = fit(others) if others.non_null_count >= FEWEST_VALUES else None
        if refitted is None or not refitted.is_breached_by(oddest):
            break
        odd_batches[oddest.batch.label], column, rule = refitted, others, refitted
    return None if rule is None else Proposal(rule, section, odd_batches)


def propose_if_kept(
    audit: Rule, baseline: Baseline, is_breached_by: Callable[[BatchSummary], bool]
) -> list[Proposal]:
    """An audit that has no numbers to fit, if nearly all the good batches keep it."""
    breaching = [batch.label for batch in baseline.batches if is_breached_by(batch)]
    if len(breaching) > _MOST_BREACHING * len(baseline.batches):
        return []
    return [Proposal(audit, Section.AUDITS, dict.fromkeys(breaching, audit))]


def replay(audit: Rule, table: Table) -> dict[str, Any] | None:
    """The evidence if the start of a batch breaches an audit, for a summary. Otherwise None."""
    rows = next(table.stretches(table.names)) if table.has_order else table.sample(table.names)
    if rows.row_count > _REPLAYED_ROWS:
        rows = rows.take(np.arange(_REPLAYED_ROWS))
    breaches = (found for _, found in judge([audit], rows) if audit.status(found) == "fail")
    return next((found.evidence for found in breaches), None)


@dataclass(frozen=True)
class OrderedReplay(Statistic[dict[str, Any] | None]):
    """`replay` for an audit that needs the order of the rows. It judges every column that suits."""

    audit: type[Rule]
    kinds: frozenset[Kind] = frozenset(PLURALS)
    """The kinds of column that suit."""

    def derive(self, table: Table) -> dict[str, Any] | None:
        """With the audit's default options."""
        names = [name for name in table.names if table.type_of(name).kind in self.kinds]
        return replay(self.audit(columns=names), table) if len(names) > 1 else None

    def if_possible(self, table: Table) -> list[Statistic[Any]]:
        """This statistic, if a batch has an order and enough rows for it."""
        return [self] if table.has_order and table.row_count >= FEWEST_VALUES else []


def learned_rules() -> list[type[LearnedRule]]:
    """The rules in the catalog that say how they are fitted. One that only inherits that is left out."""
    return [
        rule
        for rule in catalog().values()
        if issubclass(rule, LearnedRule) and not {"learn", "fit"}.isdisjoint(vars(rule))
    ]
