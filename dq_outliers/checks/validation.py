"""Validates with a whole pandera schema, and gives a run that covers its ordinary checks too."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

from dq_outliers import wording
from dq_outliers.checks.check import RuleCheck, recorded
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.opening import library_of
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import label_text, to_python
from dq_outliers.errors import DataQualityError
from dq_outliers.files import FilePath
from dq_outliers.rules.catalog import catalog
from dq_outliers.rules.finding import Finding
from dq_outliers.status import Status
from dq_outliers.validation.result import Origin, Result, result_of
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import table_for
from dq_outliers.validation.settings import Settings

_Frame = TypeVar("_Frame")


class _Outcome(NamedTuple):
    run: Run
    validated: Any
    error: Exception | None
    warned: list[warnings.WarningMessage]


def validate(
    schema: Any, data: _Frame, docs: FilePath | None = "data_docs", **settings: Any
) -> _Frame:
    """Like `schema.validate(data, lazy=True)`, and writes data docs whether it passes or fails.

    `settings` are those of a suite: `name`, `key`, `max_rows` and `redact`.
    """
    outcome = _outcome(schema, data, settings)
    if docs is not None:
        outcome.run.write_docs(docs)
    for warning in outcome.warned:
        warnings.warn(warning.message, warning.category, stacklevel=2)
    if outcome.error:
        raise outcome.error
    # pandera says nothing of a failure on Spark, nor of one that dropping rows cannot mend.
    mended = getattr(_as_schema(schema), "drop_invalid_rows", False)
    if any(
        r.status in ("fail", "error") and not (mended and r.flagged) for r in outcome.run.results
    ):
        raise DataQualityError(str(outcome.run), outcome.run)
    validated: _Frame = outcome.validated
    return validated


def judge(schema: Any, data: Any, **settings: Any) -> Run:
    """The results of a schema or a model on a frame. Nothing is written, raised or warned."""
    return _outcome(schema, data, settings)[0]


def _as_schema(schema: Any) -> Any:
    return schema.to_schema() if hasattr(schema, "to_schema") else schema


def _outcome(schema: Any, data: Any, given: dict[str, Any]) -> _Outcome:
    schema = _as_schema(schema)
    ours = [check for _, check, _ in _checks(schema) if isinstance(check, RuleCheck)]
    inherited = ours[0].settings.model_dump(exclude_defaults=True) if ours else {}
    settings = Settings.model_validate({**inherited, "name": str(schema.name or "schema"), **given})
    results: list[Result] = []
    validated, error = None, None
    token = recorded.set((results, given))
    # Without the depth, pandera skips every check of the data in a lazy frame.
    with (
        warnings.catch_warnings(record=True) as warned,
        config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA),
    ):
        warnings.simplefilter("always", SchemaWarning)
        try:
            validated = schema.validate(data, lazy=True)
        except (SchemaErrors, SchemaError) as raised:
            error = raised
        finally:
            recorded.reset(token)
    table = table_for(data, [], settings)
    errors = [*getattr(error, "schema_errors", filter(None, [error]))]
    said = [str(warning.message) for warning in warned if warning.category is SchemaWarning]
    found = (
        _spark_errors(validated)
        if library_of(data) == "pyspark"
        else _ordinary(schema, table, errors, said)
    )
    with wording.redacting(settings.redact):
        results += [
            result_of(name, status, Origin(finding, table, settings.redact), settings)
            for name, status, finding in found
        ]
    return _Outcome(
        Run(settings.name, table.run([lambda: table.row_count])[0], results),
        validated,
        error,
        warned,
    )


def _checks(schema: Any) -> Iterator[tuple[Any, Any, int]]:
    """Each check with its column, or None, and its number there."""
    for name, part in [*getattr(schema, "columns", {}).items(), (None, schema)]:
        for number, check in enumerate(part.checks):
            yield name, check, number


def _ordinary(
    schema: Any, table: Table, errors: list[Any], said: list[str]
) -> Iterator[tuple[str, Status, Finding]]:
    failed = set()
    for error in errors:
        failed.add((error.schema.name if error.schema is not schema else None, error.check_index))
        crashed = error.reason_code.name == "CHECK_ERROR"
        if crashed or not isinstance(error.check, RuleCheck):
            yield (
                str(getattr(error.check, "name", error.reason_code.name.lower())),
                "error" if crashed else "fail",
                _breach(error, table),
            )
    for name in getattr(schema, "columns", {}):
        if table.has(label_text(name)) and (name, None) not in failed:
            message = (
                f"{wording.named(label_text(name))} has the declared type, nulls and uniqueness."
            )
            yield (
                "column_schema",
                "pass",
                Finding("clean", [label_text(name)], message, table.row_count),
            )
    for name, check, number in _checks(schema):
        columns = [] if name is None else [label_text(name)]
        if isinstance(check, RuleCheck) or (name, number) in failed:
            continue
        subject, test = wording.names(columns) or "The table", check.error or check.name
        about = f"'{schema.name if name is None else name}' failed"
        if any(
            about in text and (f"number {number}:" in text or f"validator {number}:" in text)
            for text in said
        ):
            yield (
                check.name,
                "warn",
                Finding("breach", columns, f"{subject} fails {test}.", table.row_count),
            )
        elif all(map(table.has, columns)):
            yield (
                check.name,
                "pass",
                Finding("clean", columns, f"{subject} meets {test}.", table.row_count),
            )


def _breach(error: Any, table: Table) -> Finding:
    name = (
        error.column_name if getattr(error, "column_name", None) is not None else error.schema.name
    )
    columns = [label_text(name)] if table.has(label_text(name)) else []
    test = getattr(error.check, "error", None) or getattr(error.check, "name", error.check)
    subject, cases = wording.names(columns) or "The table", error.failure_cases
    if (
        not isinstance(cases, pd.DataFrame)
        or not isinstance(table, MemoryTable)
        or "index" not in cases
        or not len(cases)
    ):
        if error.reason_code.name in ("COLUMN_NOT_IN_DATAFRAME", "COLUMN_NOT_IN_SCHEMA"):
            lacking = "table" if error.reason_code.name.endswith("FRAME") else "schema"
            return Finding(
                "breach",
                [label_text(cases)],
                f"{wording.named(label_text(cases))} is not in the {lacking}.",
                table.row_count,
            )
        detail = wording.quoting(str(error).strip().partition("\n")[0][:300])
        return Finding("breach", columns, f"{subject} fails {test}: {detail}", table.row_count)
    output = error.check_output
    if isinstance(output, pd.Series) and len(output) == table.row_count:
        rows = np.flatnonzero(~output.to_numpy(bool, na_value=True))
    else:
        rows = np.flatnonzero(table.frame.index.isin(cases["index"]))
    example = wording.cell(to_python(cases["failure_case"].iloc[0]))
    message = (
        f"{subject} fails {test} in {wording.counted(len(rows) or len(cases), 'row')},"
        f" such as {example}."
    )
    return Finding("breach", columns, message, table.row_count, table.flags(rows))


def _spark_errors(validated: Any) -> Iterator[tuple[str, Status, Finding]]:
    """On Spark pandera raises nothing, and leaves its errors on the frame."""
    ours = set(catalog())
    for category in (validated.pandera.errors or {}).values():
        for reason, errors in category.items():
            for error in errors:
                if reason == "CHECK_ERROR" or str(error["check"]).partition(":")[0] not in ours:
                    yield (
                        reason.lower(),
                        "fail",
                        Finding(
                            "breach",
                            [str(error["column"])],
                            wording.quoting(str(error["error"])[:300]),
                            1,
                        ),
                    )
