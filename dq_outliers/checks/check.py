"""A rule as a pandera `Check`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, ParamSpec

from pandera.api.base.checks import CheckResult
from pandera.api.checks import Check
from pandera.errors import SchemaWarning

from dq_outliers.checks import frames
from dq_outliers.engines.opening import library_of
from dq_outliers.engines.types import label_text
from dq_outliers.rules.base import Rule
from dq_outliers.validation.result import Result
from dq_outliers.validation.runner import Part, results_of, table_for
from dq_outliers.validation.settings import Settings

_Options = ParamSpec("_Options")
_PANDERA_OPTIONS = ("title", "description", "ignore_na", "n_failure_cases", "raise_warning")

recorded: ContextVar[tuple[list[Result], dict[str, Any]] | None] = ContextVar(
    "recorded", default=None
)
"""pandera keeps no record of a check that passes, so `checks.validate` collects them here.
Beside them are the settings that its caller gave."""
_last_failure: ContextVar[tuple[int, str, str]] = ContextVar("last_failure", default=(0, "", ""))


def _judged_elsewhere(data: Any) -> bool:
    raise NotImplementedError("RuleCheck overrides __call__")


class RuleCheck(Check):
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
        self._statistics = statistics

    @property
    def statistics(self) -> dict[str, Any]:
        return dict(self._statistics)  # a copy, since pandera writes into it when exporting

    @statistics.setter
    def statistics(self, value: dict[str, Any]) -> None:
        self._statistics = value

    def __call__(self, check_obj: Any, column: Any = None) -> CheckResult:
        data = frames.unwrapped(check_obj)
        rule = self.rule
        if rule.columns is None and (name := frames.column_of(check_obj, column)) is not None:
            rule = rule.model_copy(update={"columns": [label_text(name)]})
        record, given = recorded.get() or ([], {})
        settings = (
            Settings.model_validate({**dict(self.settings), **given}) if given else self.settings
        )
        results = results_of([rule], table_for(data, [rule], settings), settings, self.part)
        record += results
        failed = [result for result in results if result.status in ("fail", "error")]
        for result in results:
            if result.status == "warn":
                warnings.warn(f"{result.rule}: {result.message}", SchemaWarning, stacklevel=2)
        _last_failure.set(
            (id(self), " ".join(result.message for result in failed), library_of(check_obj))
        )
        return frames.check_result(check_obj, failed)

    def __str__(self) -> str:
        """pandera puts this in its message straight after the call."""
        check, message, _ = _last_failure.get()
        return f"{self.name}: {message}" if check == id(self) and message else repr(self)

    @property
    def error(self) -> str | None:
        """On Spark pandera quotes this instead. Elsewhere it is a label, read after the last check."""
        check, message, library = _last_failure.get()
        return str(self) if (check, library) == (id(self), "pyspark") and message else None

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
