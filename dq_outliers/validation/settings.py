"""What a suite says besides its rules."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from dq_outliers.reading.options import ReadOptions
from dq_outliers.rules.catalog import rule_class
from dq_outliers.rules.options import Names, Value


class Accepted(Value):
    """A known finding that does not stop the run until it expires. It stays in the docs."""

    rule: Annotated[str, AfterValidator(lambda name: rule_class(name).name)] = Field(
        description="The rule's name."
    )
    columns: Names | None = Field(
        default=None, description="Accept only findings within these. Default: any."
    )
    reason: str = Field(min_length=1, description="Why it is accepted.")
    until: dt.date = Field(description="The last day on which it is.")

    def covers(self, rule: str, columns: Sequence[str]) -> bool:
        """Whether this is an acceptance of a finding by that rule in those columns."""
        return rule == self.rule and (
            self.columns is None or (bool(columns) and set(columns) <= set(self.columns))
        )


class Settings(Value):
    """What a suite says besides its rules."""

    name: str = Field(
        default="suite", min_length=1, max_length=200, description="What reports call the suite."
    )
    key: Names | None = Field(default=None, description="The columns by which people know a row.")
    max_rows: int = Field(default=100, ge=0, description="How many flagged rows a result lists.")
    redact: bool = Field(default=False, description="Keep cell values out of every output.")
    accept: list[Accepted] = Field(default=[], description="Known findings.")
    read: ReadOptions = Field(default=ReadOptions(), description="How to read a file.")
