"""A copy of a schema whose checks say when they have run, since pandera records only failures.

The copy drops no rows and gives no warning. The caller's schema is never changed, so threads can
share it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pandera.api.base.checks import CheckResult
from pandera.api.checks import Check

from dq_outliers.checks import frames, host
from dq_outliers.checks.check import RuleCheck
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.settings import Settings

_DROPS_ROWS = "dq_outliers_drops_rows"
"""The attribute in which a part of the copy remembers its `drop_invalid_rows`."""


@dataclass(eq=False)
class Watch:
    """One check of the caller's schema, and what became of it."""

    check: Check
    part: Any
    """The column, index or schema that has it."""
    ran_on: list[Any] = field(default_factory=list)
    """The label of each column on which it ran to its end. None is the whole table."""
    outcomes: list[Outcome] = field(default_factory=list)
    """Only our own checks have any."""

    def __deepcopy__(self, memo: Any) -> Watch:
        return self  # pandera copies the levels of an index


def parts_of(schema: Any) -> Iterator[Any]:
    """All that can have checks: the columns, the index or its levels, and the schema itself."""
    yield from getattr(schema, "columns", {}).values()
    if (index := getattr(schema, "index", None)) is not None:
        yield from getattr(index, "indexes", [index])
    yield schema


def only_warns(check: Check) -> bool:
    """Whether it is one of pandera's own checks with `raise_warning`."""
    return bool(check.raise_warning) and not isinstance(check, RuleCheck)


def drops_rows(error: Any) -> bool:
    """Whether the caller's schema would drop the rows of an error that its copy raised."""
    return bool(getattr(error.schema, _DROPS_ROWS, False))


def watch_of(error: Any) -> Watch | None:
    """The check behind an error that a copy raised, unless it is about a type, nulls or the like."""
    return getattr(error.check, "watch", None)


def watched_copy(
    schema: Any, is_wanted: Callable[[Check], bool], given: Mapping[str, Any], keeps_others: bool
) -> tuple[Any, list[Watch]]:
    """The copy with some of the checks, and a watch on each. The settings `given` override ours.

    If it `keeps_others`, those stay as they are, and so may warn.
    """
    watches: list[Watch] = []

    def copied(part: Any, within_dropping: bool) -> Any:
        made = host.copy_of(part)
        is_dropping = within_dropping or getattr(part, "drop_invalid_rows", False)
        vars(made).update({"drop_invalid_rows": False, _DROPS_ROWS: is_dropping})
        if hasattr(part, "indexes"):
            made.indexes = [copied(level, is_dropping) for level in part.indexes]
        elif hasattr(part, "columns"):
            made.columns = {name: copied(one, is_dropping) for name, one in part.columns.items()}
        if getattr(part, "index", None) is not None:
            made.index = copied(part.index, is_dropping)
        own = [Watch(check, part) for check in part.checks if is_wanted(check)]
        made.checks = [_watched(watch, given) for watch in own]
        made.checks += [check for check in part.checks if keeps_others and not is_wanted(check)]
        watches.extend(own)
        return made

    return copied(schema, False), watches


def _watched(watch: Watch, given: Mapping[str, Any]) -> Check:
    made = host.copy_of(watch.check, _watched_class(type(watch.check)))
    vars(made).update(watch=watch, raise_warning=False)
    if isinstance(made, RuleCheck) and given:
        made.settings = Settings.model_validate({**dict(made.settings), **given})
    return made


@cache
def _watched_class(check_class: type[Any]) -> type[Any]:
    """A subclass, since pandera treats a `Hypothesis` apart."""

    class Watched(check_class):  # type: ignore[misc]
        watch: Watch

        def __call__(self, check_obj: Any, column: Any = None) -> CheckResult:
            # pandera finds a check's backend by its exact class, so its own run as themselves.
            call = super().__call__ if isinstance(self, RuleCheck) else self.watch.check
            result: CheckResult = call(check_obj, column)
            self.watch.ran_on.append(frames.column_of(check_obj, column))
            return result

        def _report(self, outcomes: Sequence[Outcome]) -> None:
            self.watch.outcomes += outcomes

    return Watched
