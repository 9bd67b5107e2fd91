"""Judges a table and diagnoses what fails. Every interface comes through here."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from dq_outliers import wording
from dq_outliers.diagnosis.inquiry import Diagnosis, Inquiry, diagnose
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.table import Table
from dq_outliers.errors import InputError
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.audits.missing_columns import MissingColumns
from dq_outliers.rules.base import Rule, unavailable
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.judging import Progress, judge
from dq_outliers.rules.options import Value
from dq_outliers.validation.outcome import Outcome, result_of
from dq_outliers.validation.settings import Settings

_FEWEST_EXAMPLES = 10
"""Flagged rows that an engine sends even if a result lists none, for its message and its page."""

_Answer = TypeVar("_Answer")
_log = logging.getLogger("dq_outliers")


class Part(Value):
    """What some rules must see to besides their own work, since hosts run a suite rule by rule."""

    may_skip: bool = False
    """Other rules are sure to judge something."""
    checks_key: bool = False
    """The suite's `key` must be in the table."""
    checks_file: bool = False
    """Any faults that the reader found must be reported."""


def named_columns(rules: Sequence[Rule], settings: Settings) -> list[str]:
    """Every column that a suite mentions."""
    return [*(settings.key or ()), *(name for rule in rules for name in rule.named_columns())]


def table_for(data: Any, rules: Sequence[Rule], settings: Settings) -> Table:
    """Any supported data as a table, opened as a suite's rules and settings ask."""
    with wording.redacting(settings.redact):
        return open_table(
            data,
            key=settings.key or (),
            wanted=named_columns(rules, settings),
            examples=max(settings.max_rows, _FEWEST_EXAMPLES),
            redact=settings.redact,
        )


@contextmanager
def validating(table: Table, settings: Settings) -> Iterator[None]:
    """Within this block the table is one snapshot, and sentences are redacted if they must be."""
    with table.snapshot(), wording.redacting(settings.redact):
        yield


def evaluate(
    rules: Sequence[Rule],
    table: Table,
    settings: Settings,
    part: Part,
    progress: Progress | None = None,
) -> list[Outcome]:
    """The outcome of each finding of some rules. Call it within `validating`."""
    if part.checks_key and (absent := unavailable(table, settings.key or ())):
        rules = [MissingColumns(columns=absent), *rules]
    if part.checks_file and table.notes.has_faults:
        rules = [FileStructure(), *rules]
    found = [(rule, rule.status(one), one) for rule, one in judge(rules, table, progress)]
    alarms = [
        place
        for place, (_, status, finding) in enumerate(found)
        if status in ("warn", "fail") and finding.cause
    ]
    causes = optional(table, [partial(_diagnosis, found[place][2]) for place in alarms])
    diagnoses = dict(zip(alarms, causes, strict=True))
    outcomes = [
        Outcome(result_of(rule.name, status, one, settings, diagnoses.get(place), rule), one, table)
        for place, (rule, status, one) in enumerate(found)
    ]
    if not part.may_skip and all(status == "skip" for _, status, _ in found):
        nothing = Finding("unjudged", [], "Nothing was judged: no column suits any rule.")
        outcomes.append(Outcome(result_of("suite", "warn", nothing, settings), nothing, table))
    return outcomes


def _diagnosis(finding: Finding) -> Diagnosis:
    cause = finding.cause
    return diagnose(cause) if isinstance(cause, Inquiry) else Diagnosis(cause)


def optional(table: Table, makers: Sequence[Callable[[], _Answer]]) -> list[_Answer | None]:
    """Causes, charts and profiles. One that cannot be made is None, and does not cost the verdict."""

    def attempt(make: Callable[[], _Answer]) -> _Answer | None:
        try:
            return make()
        except Exception as error:
            # A column that the engine cannot read is for the rules that judge it to report.
            level = logging.INFO if isinstance(error, InputError) else logging.WARNING
            _log.log(level, "A cause, chart or profile was left out: %s", type(error).__name__)
            _log.debug("It failed here", exc_info=error)
            return None

    return table.run([partial(attempt, make) for make in makers])
