"""The types of the options that rules share."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from dq_outliers.engines.predicates import Condition, InRange, IsIn
from dq_outliers.engines.types import label_text, to_python


class Value(BaseModel):
    """A frozen value that refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | BaseModel)


def _name(label: Any) -> Any:
    is_label = isinstance(label, tuple | int | float | dt.date) or hasattr(label, "dtype")
    return label_text(label) if is_label else label


def _one_or_many(value: Any) -> Any:
    return list(value) if _is_collection(value) else [value]


def _no_repeats(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a column is named twice")
    return names


def as_scalar(value: Any) -> Any:
    """Dates and durations become text, so that a rule survives YAML and JSON unchanged."""
    value = to_python(value)
    if isinstance(value, dt.date):
        return value.isoformat()
    return str(value) if isinstance(value, dt.timedelta) else value


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[
    list[Name],
    Field(min_length=1),
    BeforeValidator(_one_or_many, json_schema_input_type=list[str | int] | str),
    AfterValidator(_no_repeats),
]
Scalar = Annotated[bool | int | float | str, BeforeValidator(as_scalar)]
Share = Annotated[float, Field(ge=0, le=1)]
Chance = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]


class Between(Value):
    """A range that includes its ends."""

    min: Scalar | None = None
    max: Scalar | None = None


def _selection(value: Any) -> Any:
    if isinstance(value, range) and value.step == 1:
        return {"min": value.start, "max": value.stop - 1}
    if _is_collection(value):
        values = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        if not values:
            raise ValueError("an empty list selects no rows")
        return values
    return value


Where = dict[
    Name, Annotated[Between | list[Scalar | None] | Scalar | None, BeforeValidator(_selection)]
]


def conditions(where: Mapping[str, Any] | None) -> tuple[Condition, ...]:
    """A rule's `where` as predicates."""
    return tuple(
        InRange(name, wanted.min, wanted.max)
        if isinstance(wanted, Between)
        else IsIn(name, tuple(_one_or_many(wanted)))
        for name, wanted in (where or {}).items()
    )


Alpha = Annotated[
    Chance,
    Field(description="The chance that a clean normal sample of this size has anything flagged."),
]
Sides = Annotated[Literal["both", "low", "high"], Field(description="Which tail to test.")]
Correction = Annotated[
    Literal["bonferroni", "none"],
    Field(
        description="`bonferroni` divides `alpha` by the sample size; `none` is the textbook test."
    ),
]
OrderBy = Annotated[
    Names | None, Field(description="Columns that put the rows in order. Default: as they come.")
]
