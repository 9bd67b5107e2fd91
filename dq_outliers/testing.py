"""A suite as one line of a test."""

from __future__ import annotations

from typing import Any

from dq_outliers.files import FilePath
from dq_outliers.suite.default import default_suite
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.run import Run


def assert_passes(data: Any, suite: Suite | FilePath | None = None, *, strict: bool = False) -> Run:
    """Fail the test, showing the findings, if the table fails the suite or, with `strict`, warns."""
    __tracebackhide__ = True
    if not isinstance(suite, Suite):
        suite = default_suite(data) if suite is None else Suite.from_yaml(suite)
    run = suite.validate(data)
    if run.status not in (("pass",) if strict else ("pass", "warn")):
        raise AssertionError(str(run))
    return run
