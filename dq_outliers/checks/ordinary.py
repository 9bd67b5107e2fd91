"""Findings for pandera's own checks, from the errors that a validation raised."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pandera.config import get_config_global

from dq_outliers import wording
from dq_outliers.checks.check import RuleCheck
from dq_outliers.checks.failing_rows import failing_rows
from dq_outliers.checks.watching import Watch, watch_of
from dq_outliers.engines.frames import library_of
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import label_text
from dq_outliers.rules.finding import Finding
from dq_outliers.status import Status

_LONGEST_DETAIL = 300
"""Characters of pandera's own message that are quoted."""
_LACKING = {"COLUMN_NOT_IN_DATAFRAME": "table", "COLUMN_NOT_IN_SCHEMA": "schema"}


class Named(NamedTuple):
    """A check's name, its status, and what it found."""

    name: str
    status: Status
    finding: Finding


def is_ours(error: Any) -> bool:
    """Whether an error only repeats the result of one of our rules."""
    return isinstance(error.check, RuleCheck) and error.reason_code.name != "CHECK_ERROR"


def error_finding(error: Any, frame: Any, table: Table, breach: Status) -> Named:
    """An error of pandera's own, with the status `breach`. `frame` is open as `table`."""
    reason = error.reason_code.name
    name = str(getattr(error.check, "name", reason.lower()))
    finding = _breach(error, frame, table)
    if breach == "warn":  # pandera keeps such rows, so `split` does too
        finding.flags = None
    return Named(name, "error" if reason == "CHECK_ERROR" else breach, finding)


def met_checks(watches: Sequence[Watch], errors: Sequence[Any], table: Table) -> Iterator[Named]:
    """A pass for each of pandera's own checks, wherever it ran to its end and raised no error."""
    failed = {(watch_of(error), _column_of(error, table)) for error in errors}
    for watch in watches:
        check = watch.check
        if isinstance(check, RuleCheck) or (watch, None) in failed:
            continue
        for label in dict.fromkeys(watch.ran_on):
            column = None if label is None or _is_index(watch.part) else label_text(label)
            if (watch, column) not in failed:
                message = f"{_subject(column, watch.part)} meets {check.error or check.name}."
                finding = Finding("clean", [column] if column else [], message, table.row_count)
                yield Named(str(check.name), "pass", finding)


def met_columns(schema: Any, errors: Sequence[Any], frame: Any, table: Table) -> Iterator[Named]:
    """A pass for each column that is as its schema declares it, checks aside."""
    failed = {_column_of(error, table) for error in errors if not watch_of(error)}
    # After these pandera may not have looked at every column, or does not say which is at fault.
    unplaced = {error.reason_code.name for error in errors if not _column_of(error, table)}
    if unplaced & {"DUPLICATE_COLUMN_LABELS", "DATATYPE_COERCION", "INVALID_COLUMN_NAME"}:
        return
    skips_unique = library_of(frame) == "ibis" and not get_config_global().use_narwhals_backend
    for label, column in getattr(schema, "columns", {}).items():
        if table.has(name := label_text(label)) and name not in failed and not column.regex:
            finding = Finding("clean", [name], "", table.row_count)
            if column.unique and skips_unique:
                finding.message = f"{wording.named(name)} has the declared type and nulls."
                finding.caveats.append("pandera does not check a column's `unique` on Ibis.")
            else:
                finding.message = (
                    f"{wording.named(name)} has the declared type, nulls and uniqueness."
                )
            yield Named("column_schema", "pass", finding)


def is_about_index(error: Any) -> bool:
    """Whether an index or one of its levels raised it."""
    return _is_index(error.schema)


def _is_index(part: Any) -> bool:
    return type(part).__name__ in ("Index", "MultiIndex")


def _subject(column: str | None, part: Any) -> str:
    return wording.named(column) if column else "The index" if _is_index(part) else "The table"


def _column_of(error: Any, table: Table) -> str | None:
    part = error.schema
    if _is_index(part) or hasattr(part, "columns"):
        return None
    if type(part).__name__ == "SeriesSchema":
        return table.names[0]
    # Polars does not say which column of a pattern failed, but its cases are named after it.
    in_cases = list(getattr(error.failure_cases, "columns", ()))[:1] if part.regex else []
    labels = [label for label in (error.column_name, part.name, *in_cases) if label is not None]
    return next(filter(table.has, map(label_text, labels)), None)


def _breach(error: Any, frame: Any, table: Table) -> Finding:
    if where := _LACKING.get(error.reason_code.name):
        name = label_text(error.failure_cases)
        return Finding(
            "breach", [name], f"{wording.named(name)} is not in the {where}.", table.row_count
        )
    column, rows = _column_of(error, table), table.local
    columns = [column] if column else []
    test = getattr(error.check, "error", None) or getattr(error.check, "name", error.check)
    fails = f"{_subject(column, error.schema)} fails {test}"
    is_failing = failing_rows(error, column, frame, rows) if rows else None
    if rows is None or is_failing is None or not is_failing.any():
        detail = wording.quoting(str(error).strip().partition("\n")[0][:_LONGEST_DETAIL])
        return Finding("breach", columns, f"{fails}: {detail}", table.row_count)
    flagged = np.flatnonzero(is_failing)
    example = f", such as {wording.cell(rows.column(column).cell(flagged[0]))}" if column else ""
    message = f"{fails} in {wording.counted(len(flagged), 'row')}{example}."
    return Finding("breach", columns, message, rows.row_count, rows.flag_rows(flagged))


def spark_findings(validated: Any, watches: Sequence[Watch]) -> Iterator[Named]:
    """On Spark pandera raises nothing, and leaves its errors on the frame, as text."""
    ours = tuple(one.check.label for one in watches if isinstance(one.check, RuleCheck))
    for category in (validated.pandera.errors or {}).values():
        for reason, errors in category.items():
            for error in errors:
                if reason == "CHECK_ERROR" or not str(error["check"]).startswith(ours):
                    detail = wording.quoting(str(error["error"])[:_LONGEST_DETAIL])
                    finding = Finding("breach", [str(error["column"])], detail, 1)
                    yield Named(reason.lower(), "fail", finding)
