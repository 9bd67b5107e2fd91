"""Validates with a whole pandera schema, and gives a run that covers its ordinary checks too."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
from pandera.api.checks import Check
from pandera.config import ValidationDepth, config_context, get_config_context
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

from dq_outliers.checks import frames, ordinary, watching
from dq_outliers.checks.answers import is_mended_by_dropping
from dq_outliers.checks.check import RuleCheck, warning_messages
from dq_outliers.checks.redacting import redacted_errors
from dq_outliers.engines.frames import library_of
from dq_outliers.engines.table import Table
from dq_outliers.errors import DataQualityError, InputError
from dq_outliers.files import FilePath
from dq_outliers.rules.finding import Finding
from dq_outliers.validation.details import Extra, make_run
from dq_outliers.validation.outcome import Outcome, result_of
from dq_outliers.validation.result import Result, flagged_by
from dq_outliers.validation.run import Run, writing_docs
from dq_outliers.validation.runner import table_for, validating
from dq_outliers.validation.settings import Settings

_Frame = TypeVar("_Frame")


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
        The frame that pandera returns. Under `drop_invalid_rows` it lacks just the rows that failed.

    Raises:
        SchemaErrors: If a check fails.
        DataQualityError: If one fails on Spark, or is one of ours and no dropping of rows mends it.
    """
    validation = _Validation(schema, data, settings, [] if docs is None else ["profiles"])
    for message in warning_messages(validation.outcomes):
        warnings.warn(message, SchemaWarning, stacklevel=2)
    with writing_docs(validation.run, docs):
        rest = validation.without_uncoercible_rows()
        validated: _Frame = (
            validation.enforced() if rest is None else validate(schema, rest, docs, **settings)
        )
    return validated


def judge(schema: Any, data: Any, *, keep: Collection[Extra] = (), **settings: Any) -> Run:
    """The results of every check of a schema. Nothing is written, raised or warned.

    Args:
        schema: A pandera schema or model.
        data: A frame that it can validate.
        keep: As for `Suite.validate`.
        **settings: Those of a suite: `name`, `key`, `max_rows` and `redact`.
    """
    return _Validation(schema, data, settings, keep).run


class _Attempt:
    """One pass of pandera over the data, with some of a schema's checks.

    Attributes:
        frame: The data as pandera's parsers left it, whether or not it then failed.
    """

    def __init__(
        self, schema: Any, data: Any, is_wanted: Callable[[Check], bool], given: Mapping[str, Any]
    ) -> None:
        # On Spark there is no second pass for the checks that warn, so pandera runs them here.
        is_on_spark = library_of(data) == "pyspark"
        self.schema, self.watches = watching.watched_copy(schema, is_wanted, given, is_on_spark)
        self.errors: list[Any] = []
        self.raised: Exception | None = None
        # A lone `Index` would coerce the index of the very frame that it is given.
        data = data.copy(deep=False) if isinstance(data, pd.DataFrame | pd.Series) else data
        self._validate(self.schema, data)
        index = getattr(self.schema, "index", None) if isinstance(data, pd.Series) else None
        # pandera looks at the index of a series only if its values hold.
        if index is not None and self.errors and not any(map(ordinary.is_about_index, self.errors)):
            self._validate(index, self.frame)
            self.raised = SchemaErrors(self.schema, self.errors, self.frame)

    def _validate(self, schema: Any, data: Any) -> None:
        try:
            # Without the depth, pandera skips every check of the data in a lazy frame.
            with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA):
                self.frame = schema.validate(data, lazy=True)
        except SchemaErrors as raised:
            self.frame, self.raised = raised.data, raised
            self.errors += raised.schema_errors
        except SchemaError as raised:
            self.frame, self.raised = data, raised
            self.errors.append(raised)


class _Validation:
    """What became of every check of a schema.

    Attributes:
        outcomes: Those of our checks, and then those of pandera's own.
    """

    def __init__(
        self, schema: Any, data: Any, given: dict[str, Any], keep: Collection[Extra]
    ) -> None:
        self._schema = schema = schema.to_schema() if hasattr(schema, "to_schema") else schema
        self._data, self._settings = data, _settings_of(schema, given)
        self._given = {**given, "redact": True} if self._settings.redact else given
        self._attempt: _Attempt | None = None
        self._failures: list[tuple[Any, Result]] = []
        """Each error of pandera's own, with its result."""
        if get_config_context().validation_enabled:
            self._attempt = self._attempted(lambda check: not watching.only_warns(check))
        frame = self._attempt.frame if self._attempt else data
        table = table_for(frames.to_judge(frame), [], self._settings)
        with validating(table, self._settings):
            self.outcomes = self._outcomes(table)
            self.run: Run = make_run(self.outcomes, table, self._settings, keep)
        self.run.has_callers_rows = frames.has_same_rows(data, frame, schema)

    def without_uncoercible_rows(self) -> Any | None:
        """The data without the rows that are to be dropped for failing coercion, if there are any.

        They have kept their whole column from its type, so the rest must be validated anew.
        """
        failed = [
            result
            for error, result in self._failures
            if error.reason_code.name == "DATATYPE_COERCION"
            and watching.drops_rows(error)
            and is_mended_by_dropping(result)
        ]
        if not failed:
            return None
        rest = self._without(self._data, failed) if self.run.has_callers_rows else None
        if rest is None:
            raise DataQualityError(str(self.run), self.run)
        return rest

    def enforced(self) -> Any:
        """The valid frame. Raises if there is none."""
        attempt = self._attempt
        if attempt is None:
            return self._data
        failed = [result for result in self.run.results if result.status in ("fail", "error")]
        if not failed:
            return attempt.frame
        is_dropping = all(map(watching.drops_rows, attempt.errors))
        are_theirs_mended = all(is_mended_by_dropping(result) for _, result in self._failures)
        if attempt.raised and not (is_dropping and are_theirs_mended):
            raise self._as_the_callers(attempt)
        is_mended = attempt.raised and all(map(is_mended_by_dropping, failed))
        if is_mended and (frame := self._without(attempt.frame, failed)) is not None:
            return frame
        raise DataQualityError(str(self.run), self.run)

    def _without(self, frame: Any, failed: Sequence[Result]) -> Any | None:
        return frames.without_rows(frame, ~flagged_by(failed, self.run.row_count))

    def _attempted(self, is_wanted: Callable[[Check], bool]) -> _Attempt:
        try:
            return _Attempt(self._schema, self._data, is_wanted, self._given)
        except Exception as error:
            if not self._settings.redact:
                raise
            stopped_on = type(error).__name__
        raise InputError(f"pandera stopped on a {stopped_on}, whose message may hold a cell.")

    def _outcomes(self, table: Table) -> list[Outcome]:
        def outcome(named: ordinary.Named) -> Outcome:
            return Outcome(result_of(*named, self._settings), named.finding, table)

        attempt = self._attempt
        if attempt is None:
            nothing = Finding(
                "unjudged", [], "Nothing was judged: pandera's validation is disabled."
            )
            return [outcome(ordinary.Named("schema", "warn", nothing))]
        ours = [one for watch in attempt.watches for one in watch.outcomes]
        if library_of(attempt.frame) == "pyspark" and not attempt.raised:
            return [*ours, *map(outcome, ordinary.spark_findings(attempt.frame, attempt.watches))]
        errors = [error for error in attempt.errors if not ordinary.is_ours(error)]
        failed = [
            outcome(ordinary.error_finding(one, attempt.frame, table, "fail")) for one in errors
        ]
        self._failures = [(error, one.result) for error, one in zip(errors, failed, strict=True)]
        others = [
            *ordinary.met_checks(attempt.watches, attempt.errors, table),
            *ordinary.met_columns(attempt.schema, attempt.errors, attempt.frame, table),
            *self._warning_findings(table),
        ]
        return [*ours, *failed, *map(outcome, others)]

    def _warning_findings(self, table: Table) -> list[ordinary.Named]:
        """A warning says too little to report, and to catch one would change the process's filters.

        So the checks that warn are run apart, as checks that fail.
        """
        checks = (check for part in watching.parts_of(self._schema) for check in part.checks)
        if not any(map(watching.only_warns, checks)):
            return []
        attempt = self._attempted(watching.only_warns)
        errors = list(filter(watching.watch_of, attempt.errors))
        return [
            *(ordinary.error_finding(error, attempt.frame, table, "warn") for error in errors),
            *ordinary.met_checks(attempt.watches, errors, table),
        ]

    def _as_the_callers(self, attempt: _Attempt) -> Exception:
        """pandera's exception, about the caller's own schema and checks."""
        assert attempt.raised is not None
        messages = {id(error): result.message for error, result in self._failures}
        for error in attempt.errors:
            if watch := watching.watch_of(error):
                error.check = watch.check
        if self._settings.redact:
            return redacted_errors(self._schema, attempt.errors, messages, attempt.frame)
        if isinstance(attempt.raised, SchemaErrors):
            attempt.raised.schema = self._schema
        return attempt.raised


def _settings_of(schema: Any, given: Mapping[str, Any]) -> Settings:
    """Those of the suite that the schema came from, if any, under those that were given."""
    checks = (check for part in watching.parts_of(schema) for check in part.checks)
    ours = [check.settings for check in checks if isinstance(check, RuleCheck)]
    inherited = ours[0].model_dump(exclude_defaults=True) if ours else {}
    inherited |= {"name": str(schema.name or "schema"), "redact": any(one.redact for one in ours)}
    return Settings.model_validate({**inherited, **given})
