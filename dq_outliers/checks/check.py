"""A rule as a pandera `Check`."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec

import pandas as pd
from pandera.api.base.checks import CheckResult
from pandera.api.checks import Check
from pandera.errors import SchemaWarning

from dq_outliers.checks import answers, frames, host
from dq_outliers.engines.frames import library_of
from dq_outliers.engines.types import label_text
from dq_outliers.errors import InputError
from dq_outliers.rules.base import Rule
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.runner import Part, evaluate, named_columns, table_for, validating
from dq_outliers.validation.settings import Settings

_Options = ParamSpec("_Options")
_PANDERA_OPTIONS = (
    *("name", "error", "title", "description"),
    *("ignore_na", "n_failure_cases", "raise_warning"),
)


class _LastFailure(threading.local):
    """What a check last found in this thread, since pandera asks for the message after the call.

    It is no part of the check's value: copies start empty, and all are equal.
    """

    message = ""
    is_on_spark = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LastFailure)


def _judged_elsewhere(data: Any) -> bool:
    raise NotImplementedError("RuleCheck overrides __call__")


class RuleCheck(Check):
    """A pandera check that runs one of our rules. The factories in `checks` make them."""

    def __init__(
        self, rule: Rule, settings: Settings | None = None, part: Part | None = None, **options: Any
    ) -> None:
        self.rule, self.settings, self.part = rule, settings or Settings(), part or Part()
        stored = {
            "rule": rule.options(),
            "suite": self.settings.model_dump(mode="json", exclude_defaults=True),
            "part": self.part.model_dump(exclude_defaults=True),
        }
        # One nested value, because pandera rewrites plain ones on a column of durations. And one
        # named like pandera's own options: that keeps the check in the exported form which fails to
        # load without this plugin, and out of the one that is dropped in silence.
        statistics = {
            "stored": {name: value for name, value in stored.items() if value or name == "rule"},
            "description": "Needs `import dq_outliers.checks`.",
        }
        options.update(ignore_na=False, raise_warning=rule.severity == "warn")
        super().__init__(_judged_elsewhere, name=options.pop("name", None) or rule.name, **options)
        self._statistics, self._last_failure = statistics, _LastFailure()

    @property
    def statistics(self) -> dict[str, Any]:
        """What pandera exports. It is a copy, since pandera writes into it."""
        return dict(self._statistics)

    @statistics.setter
    def statistics(self, value: dict[str, Any]) -> None:
        self._statistics = value

    @property
    def registry_name(self) -> str:
        """What pandera exports it as, whatever `name` it was given."""
        return self.rule.name

    def __call__(self, check_obj: Any, column: Any = None) -> CheckResult:
        """Judge the frame or the column that pandera hands over, and answer in its terms."""
        try:
            outcomes = self._judge(check_obj, column)
        except Exception:
            host.take_over_dropping(self, None)
            raise
        self._report(outcomes)
        failed = [one for one in outcomes if one.result.status in ("fail", "error")]
        self._last_failure.message = " ".join(one.result.message for one in failed)
        self._last_failure.is_on_spark = library_of(check_obj) == "pyspark"
        if failed and not self.raise_warning:
            kept = answers.kept_rows(failed) if frames.has_stable_order(check_obj) else None
            if kept is None or _is_dropped_otherwise_than_by_position(check_obj):
                host.take_over_dropping(self, kept)
        return answers.check_result(check_obj, failed, self.n_failure_cases, self.settings.redact)

    def _judge(self, check_obj: Any, column: Any) -> list[Outcome]:
        if host.is_called_by_dask():
            raise InputError(
                "Dask hands a check one partition at a time, which would hide outliers. Compute"
                " the frame first."
            )
        rule, settings = self.rule, self.settings
        if rule.columns is None and (name := frames.column_of(check_obj, column)) is not None:
            rule = rule.model_copy(update={"columns": [label_text(name)]})
        data = frames.to_judge(check_obj, named_columns([rule], settings) if rule.columns else ())
        table = table_for(data, [rule], settings)
        with validating(table, settings):
            return evaluate([rule], table, settings, self.part)

    def _report(self, outcomes: Sequence[Outcome]) -> None:
        for message in warning_messages(outcomes):
            warnings.warn(message, SchemaWarning, stacklevel=3)

    def __str__(self) -> str:
        """pandera puts this in its message straight after the call."""
        message = self._last_failure.message
        return f"{self.label}{message}" if message else repr(self)

    @property
    def label(self) -> str:
        """What its message starts with."""
        return f"{self._error or self.name}: "

    @property
    def error(self) -> str | None:
        """The label that was given. On Spark pandera quotes only this, so there it has the message."""
        last = self._last_failure
        return str(self) if last.is_on_spark and last.message else self._error

    @error.setter
    def error(self, value: str | None) -> None:
        self._error = value

    def __repr__(self) -> str:
        return f"<Check {self.rule!r}>"

    def __hash__(self) -> int:
        return hash(self.rule)


def _is_dropped_otherwise_than_by_position(frame: Any) -> bool:
    """On pandas pandera drops by label, and its narwhals backend only by an expression."""
    if isinstance(frame, pd.DataFrame | pd.Series):
        return not frame.index.is_unique
    return library_of(frame) == "narwhals"


def factory(make: Callable[_Options, Rule]) -> Callable[_Options, RuleCheck]:
    """A function that takes a rule's options and gives its check, known to pandera by the rule's name."""
    rule: Any = make

    def check(*args: Any, stored: Mapping[str, Any] | None = None, **options: Any) -> RuleCheck:
        if len(args) == 1 and isinstance(args[0], Mapping):
            stored = args[0]
        elif args not in ((), (True,)):
            raise TypeError(f"{rule.name} takes its options by name")
        own = {name: options.pop(name) for name in _PANDERA_OPTIONS if name in options}
        if own.get("raise_warning"):
            options["severity"] = "warn"
        stored = stored or {}
        made = rule.model_validate({**stored.get("rule", {}), **options})
        return RuleCheck(
            made,
            Settings.model_validate(stored.get("suite", {})),
            Part(**stored.get("part", {})),
            **own,
        )

    check.__name__ = check.__qualname__ = rule.name
    check.__module__, check.__doc__ = "dq_outliers.checks", rule.summary()
    Check.REGISTERED_CUSTOM_CHECKS[rule.name] = check
    return check


def warning_messages(outcomes: Sequence[Outcome]) -> list[str]:
    """The text of a `SchemaWarning` for each result that warns."""
    results = (outcome.result for outcome in outcomes)
    return [f"{one.rule}: {one.message}" for one in results if one.status == "warn"]
