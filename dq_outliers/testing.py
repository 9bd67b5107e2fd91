"""A suite as one line of a test."""

from __future__ import annotations

from typing import Any

from dq_outliers.files import FilePath
from dq_outliers.suite.default import default_suite
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.run import Run


def assert_passes(data: Any, suite: Suite | FilePath | None = None, *, strict: bool = False) -> Run:
    """Fail a test, showing the findings, if a table fails a suite.

    Args:
        data: A table on any engine.
        suite: A suite, or the path of its YAML file. Default: the default suite.
        strict: Whether a warning fails the test too.

    Returns:
        The run, if it passed.
    """
    __tracebackhide__ = True
    if not isinstance(suite, Suite):
        suite = default_suite(data) if suite is None else Suite.from_yaml(suite)
    run = suite.validate(data)
    if run.status not in (("pass",) if strict else ("pass", "warn")):
        raise AssertionError(str(run))
    return run
