"""Validates with a whole pandera schema, and gives a run that covers its ordinary checks too."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple, TypeVar

from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

from dq_outliers import wording
from dq_outliers.checks import ordinary
from dq_outliers.checks.check import Recording, RuleCheck, recording, warning_messages
from dq_outliers.engines.frames import library_of
from dq_outliers.errors import DataQualityError
from dq_outliers.files import FilePath
from dq_outliers.validation.details import Extra, make_run
from dq_outliers.validation.outcome import Outcome, result_of
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import table_for, validating
from dq_outliers.validation.settings import Settings

_Frame = TypeVar("_Frame")


class _Attempt(NamedTuple):
    """What `schema.validate` returned, or else what it raised."""

    validated: Any
    error: Exception | None

    @property
    def errors(self) -> list[Any]:
        return list(getattr(self.error, "schema_errors", filter(None, [self.error])))


def validate(
    schema: Any, data: _Frame, docs: FilePath | None = "data_docs", **settings: Any
) -> _Frame:
    """Like `schema.validate(data, lazy=True)`, and writes data docs whether it passes or fails.

    Args:
        schema: A pandera schema or model.
        data: A frame that it can validate.
        docs: The folder of the data docs site, or None to write nothing.
        **settings: Those of a suite: `name`, `key`, `max_rows` and `redact`.

    Returns:
        The frame that pandera returns.

    Raises:
        SchemaErrors: If a check fails.
        DataQualityError: If one fails where pandera would say nothing, as on Spark.
    """
    schema = _as_schema(schema)
    run, attempt, messages = _validate(schema, data, settings, [] if docs is None else ["profiles"])
    if docs is not None:
        run.write_docs(docs)
    for message in messages:
        warnings.warn(message, SchemaWarning, stacklevel=2)
    if attempt.error:
        raise attempt.error
    # pandera says nothing of a failure on Spark, nor of one that dropping rows cannot mend.
    drops_rows = getattr(schema, "drop_invalid_rows", False)
    failed = (result for result in run.results if result.status in ("fail", "error"))
    if not all(drops_rows and result.flagged for result in failed):
        raise DataQualityError(str(run), run)
    validated: _Frame = attempt.validated
    return validated


def judge(schema: Any, data: Any, *, keep: Collection[Extra] = (), **settings: Any) -> Run:
    """The results of every check of a schema. Nothing is written, raised or warned.

    Args:
        schema: A pandera schema or model.
        data: A frame that it can validate.
        keep: As for `Suite.validate`.
        **settings: Those of a suite: `name`, `key`, `max_rows` and `redact`.
    """
    return _validate(_as_schema(schema), data, settings, keep)[0]


def _as_schema(schema: Any) -> Any:
    return schema.to_schema() if hasattr(schema, "to_schema") else schema


def _validate(
    schema: Any, data: Any, given: dict[str, Any], keep: Collection[Extra]
) -> tuple[Run, _Attempt, list[str]]:
    """The run, what pandera made of the data, and the warnings that are due."""
    checks = [check for _, check, _ in ordinary.checks_of(schema)]
    ours = [check for check in checks if isinstance(check, RuleCheck)]
    inherited = ours[0].settings.model_dump(exclude_defaults=True) if ours else {}
    settings = Settings.model_validate({**inherited, "name": str(schema.name or "schema"), **given})
    is_on_spark, current = library_of(data) == "pyspark", Recording(given)
    # A warning says too little to report, and to catch it would change the whole process's
    # filters. So the checks that warn are run apart, as checks that fail.
    has_warnings = not is_on_spark and ordinary.has_warning_checks(schema)
    failing = ordinary.without_warning_checks(schema) if has_warnings else schema
    attempt = _attempt(failing, data, current)
    table, messages = table_for(data, [], settings), warning_messages(current.outcomes)
    with validating(table, settings):
        if is_on_spark:
            found = list(ordinary.spark_findings(attempt.validated))
        else:
            found = list(ordinary.check_findings(failing, table, attempt.errors, "fail"))
            found += ordinary.column_findings(failing, table, attempt.errors)
        if has_warnings:
            warning_schema = ordinary.warning_checks_as_failing(schema)
            errors = _attempt(warning_schema, data, None).errors
            errors = [error for error in errors if error.check_index is not None]
            found += ordinary.check_findings(warning_schema, table, errors, "warn")
            messages += [wording.quoting(str(error)) for error in errors]
        outcomes = current.outcomes + [
            Outcome(result_of(name, status, finding, settings), finding, table)
            for name, status, finding in found
        ]
        return make_run(outcomes, table, settings, keep), attempt, messages


def _attempt(schema: Any, data: Any, current: Recording | None) -> _Attempt:
    token = recording.set(current)
    try:
        # Without the depth, pandera skips every check of the data in a lazy frame.
        with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            return _Attempt(schema.validate(data, lazy=True), None)
    except (SchemaErrors, SchemaError) as error:
        return _Attempt(None, error)
    finally:
        recording.reset(token)
