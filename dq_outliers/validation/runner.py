"""Turns rules and a table into results. Every interface comes through here."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from dq_outliers import wording
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.table import Table
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.audits.missing_columns import MissingColumns
from dq_outliers.rules.base import Rule, unavailable
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.judging import Progress, judge
from dq_outliers.rules.options import Value
from dq_outliers.validation.result import Origin, Result, result_of
from dq_outliers.validation.settings import Settings

_Answer = TypeVar("_Answer")
_log = logging.getLogger("dq_outliers")


def table_for(data: Any, rules: Sequence[Rule], settings: Settings) -> Table:
    wanted = [*(settings.key or ()), *(name for rule in rules for name in rule.named_columns())]
    return open_table(
        data,
        key=settings.key or (),
        wanted=wanted,
        examples=max(settings.max_rows, 10),
        redact=settings.redact,
    )


class Part(Value):
    """What some rules must see to besides their own work, since hosts run a suite rule by rule."""

    may_skip: bool = False
    """Other rules are sure to judge something."""
    checks_key: bool = False
    checks_file: bool = False


def results_of(
    rules: Sequence[Rule],
    table: Table,
    settings: Settings,
    part: Part,
    progress: Progress | None = None,
) -> list[Result]:
    with wording.redacting(settings.redact):
        return _results_of(rules, table, settings, part, progress)


def _results_of(
    rules: Sequence[Rule],
    table: Table,
    settings: Settings,
    part: Part,
    progress: Progress | None = None,
) -> list[Result]:
    if part.checks_key and (absent := unavailable(table, settings.key or ())):
        rules = [MissingColumns(columns=absent), *rules]
    if part.checks_file and table.notes.has_faults:
        rules = [FileStructure(), *rules]
    found = [
        (rule, rule.status(finding), finding) for rule, finding in judge(rules, table, progress)
    ]
    explained = [f for _, status, f in found if status in ("warn", "fail") and f.evaluated]
    causes = dict(zip(map(id, explained), extras(table, [f.cause for f in explained]), strict=True))
    results = [
        result_of(
            rule.name,
            status,
            Origin(finding, table, settings.redact, type(rule)),
            settings,
            causes.get(id(finding)),
        )
        for rule, status, finding in found
    ]
    if not part.may_skip and all(result.status == "skip" for result in results):
        nothing = Finding("unjudged", [], "Nothing was judged: no column suits any rule.")
        results.append(
            result_of("suite", "warn", Origin(nothing, table, settings.redact), settings)
        )
    return results


def extras(table: Table, makers: Sequence[Callable[[], _Answer]]) -> list[_Answer | None]:
    """Causes, charts and profiles. One that cannot be made must not cost the verdict."""

    def attempt(make: Callable[[], _Answer]) -> _Answer | None:
        try:
            return make()
        except Exception as error:
            _log.warning("A cause, chart or profile was left out: %s", type(error).__name__)
            _log.debug("It failed here", exc_info=error)
            return None

    return table.run([partial(attempt, make) for make in makers])
