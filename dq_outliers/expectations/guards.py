"""Keeps GX from running a suite without this plugin, when it would drop our expectations and pass.

Importing this module installs both guards.
"""

from __future__ import annotations

import json
from typing import Any

import great_expectations as gx

from dq_outliers.expectations import host
from dq_outliers.expectations.expectation import META, RuleExpectation

_GUARD = "import_dq_outliers_expectations_first"
"""GX quotes this when it refuses, so it says what to do."""
_MARKED_FIELD = "expectation_context"
"""GX's stores refuse an unknown key in it, and `ExpectationSuite(**saved)` passes over it."""


def guard_expectation() -> Any:
    """One of GX's own, which always holds but cannot be evaluated unless the plugin is imported."""
    return gx.expectations.ExpectTableRowCountToBeBetween(
        min_value={"$PARAMETER": f"{_GUARD}(0)"},
        description="The dq_outliers plugin is imported.",
        meta={META: {"guard": True}},
    )


def _marked(suite: Any, saved: str) -> str:
    """A suite's JSON, with a mark on each of our expectations that stops GX from loading it."""
    ours = [isinstance(one, RuleExpectation) for one in getattr(suite, "expectations", ())]
    if not any(ours):
        return saved
    stored = json.loads(saved)
    for is_ours, expectation in zip(ours, stored["expectations"], strict=True):
        if is_ours:
            expectation[_MARKED_FIELD] = {_GUARD: True}
    return json.dumps(stored, indent=2, sort_keys=True)


def _unmarked(saved: str) -> str:
    if _GUARD not in saved:
        return saved
    stored = json.loads(saved)
    for expectation in stored["expectations"]:
        if expectation.get(_MARKED_FIELD) == {_GUARD: True}:
            del expectation[_MARKED_FIELD]
    return json.dumps(stored)


host.define_suite_function(_GUARD, lambda *_: 0)
host.filter_saved_suites(_marked, _unmarked)
