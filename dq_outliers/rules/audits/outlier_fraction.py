"""The audit that bounds the share of values which a detector flags."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.tolerance import exceeds
from dq_outliers.rules.base import GroupedRule, Task
from dq_outliers.rules.catalog import parse_rule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.detectors.hampel import Hampel
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Share

_DEFAULT_MAX_FRACTION = 0.05
"""The bound if none is given. Lower fails on ordinary heavy tails; higher lets more outliers pass."""


def _parse_detector(description: Any) -> Detector:
    detector = parse_rule(description)
    if not isinstance(detector, Detector):
        raise ValueError("this takes a detector, such as `hampel`")
    return detector


class OutlierFraction(GroupedRule):
    """Checks that the share of values which a detector flags lies between two bounds.

    Use it where some outliers are normal, and too many or too few mean that something changed.
    `columns`, `by` and `where` are passed on to the detector.

    >>> table = pd.DataFrame({"a": [3, 1, 4, 2, 5, 3, 2, 4, 3, 90]})
    >>> Suite([OutlierFraction(detector="grubbs", max_fraction=0.2)]).validate(table).status
    'pass'
    """

    accepts = ORDERED
    execution = "pushdown"

    detector: Annotated[
        Any,
        BeforeValidator(_parse_detector, json_schema_input_type=str | dict[str, Any]),
        PlainSerializer(lambda detector: detector.to_dict()),
    ] = Field(
        default=Hampel(),
        description="A detector: its name, or a mapping of `rule` and its options.",
    )
    min_fraction: Share = Field(default=0.0, description="The least share that must be flagged.")
    max_fraction: Share | None = Field(
        default=None,
        description="The most that may be. Default: 0.05, or no bound if there is a least.",
    )

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min_fraction > self._upper_bound:
            raise ValueError("min_fraction must not be above max_fraction")
        return self

    @property
    def _upper_bound(self) -> float:
        if self.max_fraction is None:
            return 1.0 if self.min_fraction else _DEFAULT_MAX_FRACTION
        return self.max_fraction

    def named_columns(self) -> list[str]:
        """Every column that this rule's options or the detector's mention."""
        return [*super().named_columns(), *self.detector.named_columns()]

    def tasks(self, table: Table) -> list[Task]:
        """The detector's own tasks, each with its verdict replaced by one on the share flagged."""
        options = {"columns": self.columns, "by": self.by, "where": self.where}
        passed_on = {name: value for name, value in options.items() if value}
        tasks = self.detector.model_copy(update=passed_on).tasks(table)
        return [Task(task.columns, partial(self._judge_fraction, task)) for task in tasks]

    def _judge_fraction(self, task: Task) -> Finding:
        found = task.find()
        if found.verdict != "counted":
            return found
        share = found.flagged / found.evaluated
        has_too_few = exceeds(self.min_fraction, share)
        is_outside = has_too_few or exceeds(share, self._upper_bound)
        bounds = f"{wording.percent(self.min_fraction)} to {wording.percent(self._upper_bound)}"
        return replace(
            found,
            verdict="breach" if is_outside else "clean",
            message=f"{self.detector.name} flags {wording.percent(share)},"
            f" {'outside' if is_outside else 'within'} the allowed {bounds}.",
            notes=[found.message, *found.notes],
            flags_are_faults=not has_too_few,
            evidence={"fraction": share, **found.evidence},
        )
