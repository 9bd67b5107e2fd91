"""A suite as a pandera schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pandera.pandas import DataFrameSchema

from dq_outliers.checks.check import RuleCheck
from dq_outliers.rules.base import Rule
from dq_outliers.validation.runner import Part
from dq_outliers.validation.settings import Settings


def schema_of(rules: Sequence[tuple[Rule, Part]], settings: Settings) -> DataFrameSchema:
    """All checks are on the table, so that an absent column means what the rule's severity says."""
    checks: list[Any] = [RuleCheck(rule, settings, part) for rule, part in rules]
    return DataFrameSchema(checks=checks, name=settings.name)
