"""Findings for pandera's own checks, from the errors that a validation raised."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandera.api.checks import Check

from dq_outliers import wording
from dq_outliers.checks.check import RuleCheck
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import label_text, to_python
from dq_outliers.rules.catalog import catalog
from dq_outliers.rules.finding import Finding
from dq_outliers.status import Status

_LONGEST_DETAIL = 300
"""Characters of pandera's own message that are quoted."""

Named = tuple[str, Status, Finding]
"""A check's name, its status, and what it found."""


def checks_of(schema: Any) -> Iterator[tuple[Any, Any, int]]:
    """Each check with its column, or None, and its number there."""
    for name, part in [*getattr(schema, "columns", {}).items(), (None, schema)]:
        for number, check in enumerate(part.checks):
            yield name, check, number


def _only_warns(check: Check) -> bool:
    return bool(check.raise_warning) and not isinstance(check, RuleCheck)


def has_warning_checks(schema: Any) -> bool:
    """Whether any of pandera's own checks in a schema has `raise_warning`."""
    return any(_only_warns(check) for part in _parts(schema) for check in part.checks)


def without_warning_checks(schema: Any) -> Any:
    """A copy of a schema that has only the checks that fail, and ours."""
    schema = copy.deepcopy(schema)
    for part in _parts(schema):
        part.checks = [check for check in part.checks if not _only_warns(check)]
    return schema


def warning_checks_as_failing(schema: Any) -> Any:
    """A copy of a schema that has only the checks that warn, which now fail."""
    schema = copy.deepcopy(schema)
    schema.drop_invalid_rows = False
    for part in _parts(schema):
        part.checks = list(filter(_only_warns, part.checks))
        for check in part.checks:
            check.raise_warning = False
    return schema


def _parts(schema: Any) -> list[Any]:
    """All that can have checks: the columns, the index or its levels, and the schema itself."""
    index = getattr(schema, "index", None)
    levels = [] if index is None else getattr(index, "indexes", [index])
    return [*getattr(schema, "columns", {}).values(), *levels, schema]


def check_findings(
    schema: Any, table: Table, errors: Sequence[Any], breach: Status
) -> Iterator[Named]:
    """A finding for each error, with the status `breach`, and for each ordinary check without one."""
    for error in errors:
        crashed = error.reason_code.name == "CHECK_ERROR"
        if crashed or not isinstance(error.check, RuleCheck):
            name = str(getattr(error.check, "name", error.reason_code.name.lower()))
            finding = _breach(error, table)
            if breach == "warn":  # pandera keeps such rows, so `split` does too
                finding.flags = None
            yield name, "error" if crashed else breach, finding
    failed = _failed(schema, errors)
    for name, check, number in checks_of(schema):
        columns = [] if name is None else [label_text(name)]
        has_run = all(map(table.has, columns)) and not isinstance(check, RuleCheck)
        if has_run and (name, number) not in failed:
            message = f"{wording.names(columns) or 'The table'} meets {check.error or check.name}."
            yield check.name, "pass", Finding("clean", columns, message, table.row_count)


def column_findings(schema: Any, table: Table, errors: Sequence[Any]) -> Iterator[Named]:
    """A pass for each column that is as its schema declares it, checks aside."""
    failed = _failed(schema, errors)
    for label in getattr(schema, "columns", {}):
        if table.has(name := label_text(label)) and (label, None) not in failed:
            message = f"{wording.named(name)} has the declared type, nulls and uniqueness."
            yield "column_schema", "pass", Finding("clean", [name], message, table.row_count)


def _failed(schema: Any, errors: Sequence[Any]) -> set[tuple[Any, int | None]]:
    return {(None if one.schema is schema else one.schema.name, one.check_index) for one in errors}


def _breach(error: Any, table: Table) -> Finding:
    label = getattr(error, "column_name", None)
    name, cases = label_text(error.schema.name if label is None else label), error.failure_cases
    lacking = {"COLUMN_NOT_IN_DATAFRAME": "table", "COLUMN_NOT_IN_SCHEMA": "schema"}
    if where := lacking.get(error.reason_code.name):
        message = f"{wording.named(label_text(cases))} is not in the {where}."
        return Finding("breach", [label_text(cases)], message, table.row_count)
    columns = [name] if table.has(name) else []
    test = getattr(error.check, "error", None) or getattr(error.check, "name", error.check)
    fails, rows = f"{wording.names(columns) or 'The table'} fails {test}", table.local
    if rows is None or not (isinstance(cases, pd.DataFrame) and "index" in cases and len(cases)):
        detail = wording.quoting(str(error).strip().partition("\n")[0][:_LONGEST_DETAIL])
        return Finding("breach", columns, f"{fails}: {detail}", table.row_count)
    output = error.check_output
    if isinstance(output, pd.Series) and len(output) == rows.row_count:
        flagged = np.flatnonzero(~output.to_numpy(bool, na_value=True))
    else:
        flagged = np.flatnonzero(rows.row_names.index.isin(cases["index"]))
    example = wording.cell(to_python(cases["failure_case"].iloc[0]))
    message = f"{fails} in {wording.counted(len(flagged) or len(cases), 'row')}, such as {example}."
    return Finding("breach", columns, message, rows.row_count, rows.flag_rows(flagged))


def spark_findings(validated: Any) -> Iterator[Named]:
    """On Spark pandera raises nothing, and leaves its errors on the frame."""
    ours = set(catalog())
    for category in (validated.pandera.errors or {}).values():
        for reason, errors in category.items():
            for error in errors:
                if reason == "CHECK_ERROR" or str(error["check"]).partition(":")[0] not in ours:
                    detail = wording.quoting(str(error["error"])[:_LONGEST_DETAIL])
                    yield (
                        reason.lower(),
                        "fail",
                        Finding("breach", [str(error["column"])], detail, 1),
                    )
