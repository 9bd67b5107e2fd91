from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.rules.base import GroupedRule, Task, exceeds
from dq_outliers.rules.catalog import parse_rule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.detectors.hampel import Hampel
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Share

_DEFAULT_MOST = 0.05


def _detector(description: Any) -> Detector:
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
        BeforeValidator(_detector, json_schema_input_type=str | dict[str, Any]),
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
    def _ordered(self) -> Self:
        if self.min_fraction > self._most:
            raise ValueError("min_fraction must not be above max_fraction")
        return self

    @property
    def _most(self) -> float:
        if self.max_fraction is None:
            return 1.0 if self.min_fraction else _DEFAULT_MOST
        return self.max_fraction

    def named_columns(self) -> list[str]:
        return [*super().named_columns(), *self.detector.named_columns()]

    def tasks(self, table: Table) -> list[Task]:
        passed_on = {
            name: value for name in ("columns", "by", "where") if (value := getattr(self, name))
        }
        tasks = self.detector.model_copy(update=passed_on).tasks(table)
        return [Task(task.columns, partial(self._bounded, task)) for task in tasks]

    def _bounded(self, task: Task) -> Finding:
        found = task.find()
        if found.verdict != "counted":
            return found
        share = found.flagged / found.evaluated
        beyond = exceeds(share, self._most) or exceeds(self.min_fraction, share)
        bounds = f"{wording.percent(self.min_fraction)} to {wording.percent(self._most)}"
        return replace(
            found,
            verdict="breach" if beyond else "clean",
            message=f"{self.detector.name} flags {wording.percent(share)},"
            f" {'outside' if beyond else 'within'} the allowed {bounds}.",
            notes=[found.message, *found.notes],
            evidence={"fraction": share, **found.evidence},
        )
