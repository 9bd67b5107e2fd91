"""A rule as a pandera `Check`."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec

from pandera.api.base.checks import CheckResult
from pandera.api.checks import Check
from pandera.errors import SchemaWarning

from dq_outliers.checks import frames
from dq_outliers.engines.frames import library_of
from dq_outliers.engines.types import label_text
from dq_outliers.rules.base import Rule
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.runner import Part, evaluate, table_for, validating
from dq_outliers.validation.settings import Settings

_Options = ParamSpec("_Options")
_PANDERA_OPTIONS = ("title", "description", "ignore_na", "n_failure_cases", "raise_warning")


@dataclass
class Recording:
    """pandera keeps no record of a check that passes, so `checks.validate` collects ours here."""

    settings: Mapping[str, Any]
    """Those that its caller gave, which take the place of each check's own."""
    outcomes: list[Outcome] = field(default_factory=list)


recording: ContextVar[Recording | None] = ContextVar("recording", default=None)
"""Set only for the length of one call of `checks.validate` or `checks.judge`."""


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
        options.update(ignore_na=False, n_failure_cases=None, raise_warning=rule.severity == "warn")
        super().__init__(_judged_elsewhere, name=rule.name, **options)
        self._statistics, self._last_failure = statistics, _LastFailure()

    @property
    def statistics(self) -> dict[str, Any]:
        """What pandera exports. It is a copy, since pandera writes into it."""
        return dict(self._statistics)

    @statistics.setter
    def statistics(self, value: dict[str, Any]) -> None:
        self._statistics = value

    def __call__(self, check_obj: Any, column: Any = None) -> CheckResult:
        """Judge the frame or the column that pandera hands over, and answer in its terms."""
        data = frames.unwrapped(check_obj)
        rule = self.rule
        if rule.columns is None and (name := frames.column_of(check_obj, column)) is not None:
            rule = rule.model_copy(update={"columns": [label_text(name)]})
        settings, current = self.settings, recording.get()
        if current and current.settings:
            settings = Settings.model_validate({**dict(settings), **current.settings})
        table = table_for(data, [rule], settings)
        with validating(table, settings):
            outcomes = evaluate([rule], table, settings, self.part)
        if current:
            current.outcomes += outcomes
        else:
            for message in warning_messages(outcomes):
                warnings.warn(message, SchemaWarning, stacklevel=2)
        failed = [one for one in outcomes if one.result.status in ("fail", "error")]
        if current and self.raise_warning:
            failed = []  # pandera would only warn of it, and `checks.validate` raises by itself
        self._last_failure.message = " ".join(one.result.message for one in failed)
        self._last_failure.is_on_spark = library_of(check_obj) == "pyspark"
        return frames.check_result(check_obj, failed, settings.redact)

    def __str__(self) -> str:
        """pandera puts this in its message straight after the call."""
        message = self._last_failure.message
        return f"{self.name}: {message}" if message else repr(self)

    @property
    def error(self) -> str | None:
        """On Spark pandera quotes this instead. Elsewhere it is a label, read after the last check."""
        return str(self) if self._last_failure.is_on_spark and self._last_failure.message else None

    @error.setter
    def error(self, value: str | None) -> None:
        """The message always comes from the data."""

    def __repr__(self) -> str:
        return f"<Check {self.rule!r}>"

    def __hash__(self) -> int:
        return hash(self.rule)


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
