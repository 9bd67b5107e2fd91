"""One rule's verdict on one column, or on the table."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.numerics.arrays import Ints
from dq_outliers.rules.base import Rule
from dq_outliers.rules.finding import Finding
from dq_outliers.status import Status
from dq_outliers.validation.settings import Settings
from dq_outliers.validation.strict_json import jsonable


@dataclass(frozen=True)
class Origin:
    """Where a result came from, kept so that examples and charts are made only if wanted."""

    finding: Finding
    table: Table
    redact: bool
    rule: type[Rule] = Rule  # type: ignore[type-abstract]


@dataclass(frozen=True)
class Result:
    rule: str
    columns: list[str]
    status: Status
    message: str
    evaluated: int = 0
    flagged: int = 0
    rows: list[int] = field(default_factory=list)
    """0-based positions, worst first, at most the suite's `max_rows`."""
    keys: list[dict[str, Any]] = field(default_factory=list)
    """The same rows by the suite's `key`. An engine's rows have only these."""
    evidence: dict[str, Any] = field(default_factory=dict)
    cause: str | None = None
    judged: bool = True
    accepted: dict[str, str] | None = None
    origin: Origin | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "origin"}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.to_dict(), "origin": None}

    def all_rows(self) -> Ints:
        """Every flagged position, however many `rows` lists."""
        flags = self.origin.finding.flags if self.origin else None
        return flags.rows if flags and flags.source.positional else np.array(self.rows, int)


def result_of(
    rule: str, status: Status, origin: Origin, settings: Settings, cause: str | None = None
) -> Result:
    finding, flags = origin.finding, origin.finding.flags
    shown = flags.rows[flags.worst(settings.max_rows)].tolist() if flags and flags.count else []
    keys = []
    if flags and (key := flags.source.row_names.key):
        keys = [{name: flags.source.column(name).cell(row) for name in key} for row in shown]
    only_doubted = status == "pass" and bool(finding.caveats)
    said = [finding.message, *filter(None, [cause])]
    message = " ".join([*finding.caveats, *said] if only_doubted else [*said, *finding.caveats])
    result = Result(
        rule=rule,
        columns=list(finding.columns),
        status="warn" if only_doubted else status,
        message=wording.printable(message),
        evaluated=int(finding.evaluated),
        flagged=finding.flagged,
        rows=shown if flags and flags.source.positional else [],
        keys=jsonable(keys),
        evidence={} if settings.redact else jsonable(finding.evidence),
        cause=cause and wording.printable(cause),
        judged=not only_doubted and finding.verdict not in ("unjudged", "skip", "error"),
        origin=origin,
    )
    # Accepting what a rule finds does not excuse an absent column or an empty table.
    is_acceptable = result.status in ("warn", "fail") and (
        finding.evaluated or finding.verdict != "breach"
    )
    return _accepting(result, settings) if is_acceptable else result


def _accepting(result: Result, settings: Settings) -> Result:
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
