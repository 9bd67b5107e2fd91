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


def _label_as_name(label: Any) -> Any:
    """A column label that is not text, such as 0 or a tuple, as the name that tables give it."""
    is_label = isinstance(label, tuple | int | float | dt.date) or hasattr(label, "dtype")
    return label_text(label) if is_label else label


def _as_list(value: Any) -> Any:
    return list(value) if _is_collection(value) else [value]


def _no_repeats(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a column is named twice")
    return names


def as_scalar(value: Any) -> Any:
    """A value as plain data. Dates and durations become text, which YAML and JSON keep unchanged."""
    value = to_python(value)
    if isinstance(value, dt.date):
        return value.isoformat()
    return str(value) if isinstance(value, dt.timedelta) else value


Name = Annotated[str, BeforeValidator(_label_as_name)]
"""A column's name."""
Names = Annotated[
    list[Name],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=list[str | int] | str),
    AfterValidator(_no_repeats),
]
"""One or more different columns. A single name need not be in a list."""
Scalar = Annotated[bool | int | float | str, BeforeValidator(as_scalar)]
"""A cell's value, as a suite file can hold it."""
Share = Annotated[float, Field(ge=0, le=1)]
"""A proportion, from 0 to 1."""
Chance = Annotated[float, Field(gt=0, lt=1)]
"""A probability strictly between 0 and 1, such as a significance level."""
Positive = Annotated[float, Field(gt=0)]
"""A number above zero."""


class Between(Value):
    """A range that includes its ends."""

    min: Scalar | None = None
    max: Scalar | None = None


def _normalise_selection(value: Any) -> Any:
    """One entry of `where` in a form that can be saved: a range as bounds, a collection as a list."""
    if isinstance(value, range) and value.step == 1:
        return {"min": value.start, "max": value.stop - 1}
    if _is_collection(value):
        values = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        if not values:
            raise ValueError("an empty list selects no rows")
        return values
    return value


Where = dict[
    Name,
    Annotated[Between | list[Scalar | None] | Scalar | None, BeforeValidator(_normalise_selection)],
]
"""For each column, the range, the values or the value that selects a row. None is a missing cell."""


def conditions(where: Mapping[str, Any] | None) -> tuple[Condition, ...]:
    """A rule's `where` as predicates."""
    return tuple(
        InRange(name, wanted.min, wanted.max)
        if isinstance(wanted, Between)
        else IsIn(name, tuple(_as_list(wanted)))
        for name, wanted in (where or {}).items()
    )


Alpha = Annotated[
    Chance,
    Field(description="The chance that a clean normal sample of this size has anything flagged."),
]
"""The significance level of a test on a whole sample."""
Sides = Annotated[Literal["both", "low", "high"], Field(description="Which tail to test.")]
"""Whether a test is two-sided, or which one side it tests."""
Correction = Annotated[
    Literal["bonferroni", "none"],
    Field(
        description="`bonferroni` divides `alpha` by the sample size; `none` is the textbook test."
    ),
]
"""The correction for multiple testing."""
OrderBy = Annotated[
    Names | None, Field(description="Columns that put the rows in order. Default: as they come.")
]
"""The sort key of a rule that depends on the order of the rows."""
