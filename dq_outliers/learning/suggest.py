"""Writes a suite from good batches. Each learned rule fits itself; this only gathers them."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.table import Table
from dq_outliers.errors import DataQualityWarning, InputError, PreconditionFailed
from dq_outliers.history.baseline import FEWEST_VALUES, Baseline, ColumnHistory
from dq_outliers.history.column_summary import BasicFacts
from dq_outliers.history.summary import BatchSummary, summarise
from dq_outliers.learning.batches import labelled_batches
from dq_outliers.numerics.rounding import round_to_step
from dq_outliers.rules.base import Rule
from dq_outliers.rules.learning import LearnedRule, Proposal, Section, learned_rules
from dq_outliers.rules.usual import UsualRule
from dq_outliers.suite.suite import Suite

_TESTS_A_COLUMN = 3
"""About how many tests a column gets, for the `alpha` at which rules are first fitted."""
_MOST_REASONS = 2


def suggest(
    batches: Any,
    *,
    batch_by: str | Sequence[str] | None = None,
    false_alarms: float = 0.01,
    name: str = "suggested",
    key: str | Sequence[str] | None = None,
) -> Suite:
    """Learn a suite from good batches.

    A batch that is unlike the others is left out of the rules that it would spoil, with a
    `DataQualityWarning` and a comment in the suite.

    Args:
        batches: A table on any engine, a list or an iterator of them (oldest first), or a mapping
            of them by label. Only a summary of each is kept.
        batch_by: Columns whose values cut each table into batches.
        false_alarms: The share of good batches that the whole suite may stop.
        name: The suite's name.
        key: The columns by which people know a row.

    Returns:
        An ordinary suite, to review and to save with `to_yaml`.

    Raises:
        InputError: If there are under 20 rows, or a column is ambiguous or named twice.
    """
    suite, odd_batches = learn_suite(labelled_batches(batches, batch_by), false_alarms, name, key)
    for sentence in odd_batches:
        warnings.warn(sentence, DataQualityWarning, stacklevel=2)
    return suite


def learn_suite(
    batches: Iterable[tuple[str, Any]],
    false_alarms: float,
    name: str,
    key: str | Sequence[str] | None,
) -> tuple[Suite, list[str]]:
    """The suite for some labelled batches, and a sentence about each that is unlike the others."""
    if not 0 < false_alarms < 1:
        raise InputError("`false_alarms` must lie between 0 and 1.")
    learners = learned_rules()
    summaries, read_options = [], []
    for label, data in batches:
        table = open_table(data)
        summaries.append(summarise_batch(table, learners, label))
        read_options.append(table.notes.options)
    if (rows := sum(summary.row_count for summary in summaries)) < FEWEST_VALUES:
        raise InputError(f"There must be at least {FEWEST_VALUES} rows to learn from.")
    with np.errstate(all="ignore"):
        baseline = Baseline([summary for summary in summaries if summary.row_count])
        alpha = false_alarms / (_TESTS_A_COLUMN * len(baseline.columns))
        proposals = [one for learner in learners for one in learner.learn(baseline, alpha)]
    rules, comments = _arrange(proposals, baseline)
    suite, odd_batches = (
        Suite(_share_budget(rules, false_alarms), name, key=key, read=_agreed(read_options)),
        _odd(summaries, proposals),
    )
    header = [
        f"Learned from {wording.counted(rows, 'row')} in {len(summaries):,}"
        f" {wording.agreeing(len(summaries), 'batch', 'batches')}, to stop at most"
        f" {wording.percent(false_alarms)} of good batches.",
        "Review it, then commit it. To loosen a rule, lower its weight;"
        " `dq-outliers rules NAME` explains each.",
    ]
    suite.comments = {None: "\n".join([*header, *odd_batches]), **comments}
    return suite, odd_batches


def summarise_batch(
    table: Table, learners: Sequence[type[LearnedRule]], label: str = ""
) -> BatchSummary:
    """The facts of every column, and whatever else the learned rules ask for."""
    if table.repeated:
        raise InputError(f"Several columns are named {wording.named(next(iter(table.repeated)))}.")
    with table.snapshot():
        if not table.row_count:
            return summarise(table, [], label)
        statistics = [learner.table_statistics(table) for learner in learners]
        for name in table.names:
            if ambiguity := table.notes.explain_ambiguity(name):
                raise InputError(ambiguity)
            suited = [one for one in learners if table.type_of(name).kind in one.accepts]
            statistics.append(
                [BasicFacts(name), *chain(*(one.column_statistics(name) for one in suited))]
            )
        try:
            return summarise(table, statistics, label)
        except PreconditionFailed as reason:
            raise InputError(str(reason)) from None


def _agreed(options: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The reader's options that some batch relied on, and on which no two batches differ."""
    agreed = {}
    for name in dict.fromkeys(chain(*options)):
        values = [one[name] for one in options if name in one]
        if isinstance(values[0], dict):
            agreed[name] = _agreed(values)
        # A file with a header does not say so.
        elif values.count(values[0]) == (len(options) if name == "header" else len(values)):
            agreed[name] = values[0]
    return agreed


def _share_budget(rules: Sequence[Rule], false_alarms: float) -> list[Rule]:
    """Divide the false alarms evenly among the tests of a share, rounding down.

    Ranges and audits leave so wide a margin that they are given none.
    """
    tests = sum(rule.test_count for rule in rules if isinstance(rule, UsualRule))
    alpha = false_alarms / max(tests, 1)
    update = {"alpha": round_to_step(alpha, alpha / 10, math.floor)}
    return [
        rule.model_copy(update=update) if isinstance(rule, UsualRule) else rule for rule in rules
    ]


def _arrange(
    proposals: Sequence[Proposal], baseline: Baseline
) -> tuple[list[Rule], dict[int | None, str]]:
    """The rules in the order in which people read them, and the comment above each section."""
    places: list[tuple[Section | None, str | None]] = [
        *((section, None) for section in Section if section is not Section.RELATIONS),
        *((None, name) for name in baseline.columns),
        (Section.RELATIONS, None),
    ]
    sections: dict[Any, list[Rule]] = {place: [] for place in places}
    for proposal in sorted(proposals, key=lambda one: (one.rule.precedence, one.rule.name)):
        column = None if proposal.section else proposal.rule.named_columns()[0]
        sections[proposal.section, column].append(proposal.rule)
    rules: list[Rule] = []
    comments: dict[int | None, str] = {}
    for (section, column), members in sections.items():
        if members:
            comments[len(rules)] = section or _heading(baseline.columns[column])
            rules += members
    return rules, comments


def _heading(column: ColumnHistory) -> str:
    name = wording.printable(column.name)
    return f"{name} is {column.movement}, so its level is not judged" if column.movement else name


def _odd(summaries: Sequence[BatchSummary], proposals: Sequence[Proposal]) -> list[str]:
    """The sentences go into the suite, so they quote no value."""
    breached: dict[str, list[str]] = defaultdict(list)
    for proposal in proposals:
        for label, rule in proposal.odd_batches.items():
            columns = f" in {wording.names(rule.columns)}" if rule.columns else ""
            breached[label].append(f"{rule.name}{columns}")
    reasons = {
        label: f"It breaches {wording.listed(rules, _MOST_REASONS)}."
        for label, rules in breached.items()
    }
    return [
        f"{wording.printable(one.label)} is unlike the other batches, and was left out where it"
        f" differs: {reasons.get(one.label, 'It has no rows.')}"
        for one in summaries
        if one.label in reasons or not one.row_count
    ]
