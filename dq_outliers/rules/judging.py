"""Runs rules on a table. Whatever goes wrong in one rule becomes a finding, and the rest go on."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.errors import InputError, NotApplicable, PreconditionFailed, TooFew
from dq_outliers.rules.base import Rule, Task, raise_as_finding
from dq_outliers.rules.finding import Finding

Progress = Callable[[int], None]
"""Called with the number of tasks in all, each time one is done."""

_LONGEST_ERROR = 500
"""Characters of a crash's message that are quoted. The debug log has the rest."""

_log = logging.getLogger("dq_outliers")


def judge(
    rules: Sequence[Rule], table: Table, progress: Progress | None = None
) -> list[tuple[Rule, Finding]]:
    """Every finding of some rules on a table, beside its rule, in the rules' order."""
    tasks = [(rule, task) for rule in rules for task in _tasks(rule, table)]

    def carry_out(task: Task) -> Finding:
        finding = _finding(task)
        if progress:
            progress(len(tasks))
        return finding

    findings = table.run([partial(carry_out, task) for _, task in tasks])
    return [(rule, finding) for (rule, _), finding in zip(tasks, findings, strict=True)]


def _tasks(rule: Rule, table: Table) -> list[Task]:
    def nothing_to_judge() -> Finding:
        rule.scope(table)
        raise NotApplicable("The table has no column for this rule to judge.")

    try:
        return rule.tasks(table) or [Task([], nothing_to_judge)]
    except Exception as error:
        return [Task(rule.columns or [], partial(raise_as_finding, error))]


def _finding(task: Task) -> Finding:
    try:
        return task.find()
    except PreconditionFailed as reason:
        return Finding("breach", reason.columns or task.columns, str(reason))
    except TooFew as reason:
        return Finding("unjudged", task.columns, str(reason))
    except NotApplicable as reason:
        return Finding("skip", task.columns, str(reason), skipped_for=reason.because_of)
    except InputError as reason:
        return Finding("error", task.columns, str(reason))
    except Exception as error:
        return _crash(task.columns, error)


def _crash(columns: Sequence[str], error: Exception) -> Finding:
    _log.debug("A rule crashed", exc_info=error)
    return Finding(
        "error",
        columns,
        f"The rule crashed with {type(error).__name__}: {wording.quoting(str(error)[:_LONGEST_ERROR])}",
    )
