"""From a finding to a result: its status, its sentences, redaction and acceptances."""

from __future__ import annotations

import datetime as dt
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dq_outliers import wording
from dq_outliers.diagnosis.causes import NearZero
from dq_outliers.diagnosis.inquiry import Diagnosis
from dq_outliers.engines.row_names import RowNames
from dq_outliers.engines.table import Table
from dq_outliers.numerics.arrays import Ints
from dq_outliers.rules.base import Rule
from dq_outliers.rules.finding import Finding
from dq_outliers.status import Status
from dq_outliers.validation.coverage import coverage_of
from dq_outliers.validation.result import Details, Result
from dq_outliers.validation.settings import Settings
from dq_outliers.validation.strict_json import jsonable


class Outcome(NamedTuple):
    """A result beside the finding and the table that it came from, while that table is open."""

    result: Result
    finding: Finding
    table: Table


def result_of(
    name: str,
    status: Status,
    finding: Finding,
    settings: Settings,
    diagnosis: Diagnosis | None = None,
    rule: Rule | type[Rule] = Rule,
) -> Result:
    """The plain result of a finding. `rule` is left out for a check of a host's own."""
    cause, stretch = (
        fact.redacted() if fact and settings.redact else fact for fact in diagnosis or Diagnosis()
    )
    # A stretch that reads near zero says all that its cause does, and where.
    told = [stretch] if stretch and isinstance(cause, NearZero) else [cause, stretch]
    explanations = [fact.sentence() for fact in told if fact]
    sentences = [finding.message, *finding.notes, *explanations]
    only_warns_of_caveats = status == "pass" and bool(finding.caveats)
    if only_warns_of_caveats:
        status, sentences = "warn", [*finding.caveats, *sentences]
    else:
        sentences += finding.caveats
    flags = finding.flags
    names = flags.source.row_names if flags else None
    placed = names.in_callers_table if names and names.are_placed else None
    listed = (
        flags.rows[flags.worst(settings.max_rows)] if flags and flags.count else np.zeros(0, int)
    )
    result = Result(
        rule=name,
        columns=list(finding.columns),
        status=status,
        message=wording.printable(" ".join(sentences)),
        evaluated=int(finding.evaluated),
        flagged=finding.flagged,
        rows=placed(listed).tolist() if placed else [],
        keys=_keys(names, listed) if names else [],
        evidence={} if settings.redact else jsonable(finding.evidence),
        cause=cause.sentence() if cause else None,
        diagnosis=jsonable(cause.facts()) if cause else None,
        judged=not only_warns_of_caveats and finding.verdict not in ("unjudged", "skip", "error"),
        details=Details(
            headline=wording.printable((explanations or sentences)[0]),
            is_explained=bool(explanations),
            positions=placed(flags.rows) if flags and placed else None,
            precedence=rule.precedence,
            judges_shares=rule.judges_shares or not finding.flags_are_faults,
            assumes_normality=rule.assumes_normality,
            coverage=coverage_of(finding, rule),
        ),
    )
    # Accepting what a rule finds does not excuse an absent column or an empty table.
    lacks_precondition = finding.verdict == "breach" and not finding.evaluated
    if status in ("warn", "fail") and not lacks_precondition:
        return _with_acceptance(result, settings)
    return result


def _keys(names: RowNames, rows: Ints) -> list[dict[str, Any]]:
    cells = [jsonable(column.cells(rows)) for column in names.key.values()]
    return [dict(zip(names.key, row, strict=True)) for row in zip(*cells, strict=True)]


def _with_acceptance(result: Result, settings: Settings) -> Result:
    covering = [one for one in settings.accept if one.covers(result.rule, result.columns)]
    if not covering:
        return result
    latest = max(covering, key=lambda one: one.until)
    if latest.until < dt.date.today():
        return replace(result, message=f"{result.message} Its acceptance ended on {latest.until}.")
    accepted = {
        "status": result.status,
        "reason": wording.printable(latest.reason),
        "until": str(latest.until),
    }
    return replace(result, status="pass", accepted=accepted)
