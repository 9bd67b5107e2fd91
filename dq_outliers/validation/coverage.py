"""What a run left unjudged without any alarm, so that its verdict can say so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dq_outliers.rules.base import Rule
from dq_outliers.rules.finding import Finding


class Coverage(NamedTuple):
    """What one result says about which columns and rules were judged."""

    judged: Sequence[str] = ()
    """The columns whose values it judged, because of their type or because they were named."""
    unsuited: Sequence[str] = ()
    """The columns that it left out for their type."""
    did_not_apply: bool = False
    """Whether its rule could not run on this kind of table."""


def coverage_of(finding: Finding, rule: Rule | type[Rule]) -> Coverage:
    """A rule that takes any column, as one that counts missing cells does, covers none by itself."""
    if finding.skipped_for == "type":
        return Coverage(unsuited=finding.columns)
    if finding.verdict == "skip":
        return Coverage(did_not_apply=finding.skipped_for == "table")
    is_selective = rule.accepts != Rule.accepts or getattr(rule, "columns", None)
    return Coverage((finding.examined or finding.columns) if is_selective else ())


def left_out(results: Sequence[tuple[str, Coverage]]) -> dict[str, list[str]]:
    """From each result's rule and coverage: the `columns` that suited no rule, and such `rules`."""
    judged = {name for _, coverage in results for name in coverage.judged}
    columns = (name for _, coverage in results for name in coverage.unsuited if name not in judged)
    rules = (rule for rule, coverage in results if coverage.did_not_apply)
    return {"columns": list(dict.fromkeys(columns)), "rules": list(dict.fromkeys(rules))}
