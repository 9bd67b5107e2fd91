"""A suite as a pandera schema."""

from __future__ import annotations

from pandera.pandas import DataFrameSchema

from dq_outliers.checks.check import RuleCheck
from dq_outliers.suite.suite import Suite


def schema_of(suite: Suite) -> DataFrameSchema:
    """All checks are on the table, so that an absent column means what the rule's severity says."""
    checks = [
        RuleCheck(rule, suite.settings, part)
        for rule, part in zip(suite.rules, suite.parts(), strict=True)
    ]
    return DataFrameSchema(checks=list(checks), name=suite.name)
