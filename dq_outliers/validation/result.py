"""One rule's verdict on one column, or on the table, as plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.rules.base import Precedence
from dq_outliers.rules.charts import ChartData
from dq_outliers.status import ALARMS, Status
from dq_outliers.validation.coverage import Coverage


class FlaggedRows(NamedTuple):
    """Every flagged row that can be shown, with its key and its cells at fault."""

    noun: str
    key: list[str]
    places: list[int] | None
    """Line numbers or positions. Rows from an engine have none."""
    at_fault: list[list[str]]
    cells: dict[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Details:
    """What incidents, `split` and the reports need of a result, beyond its JSON."""

    headline: str = ""
    is_explained: bool = False
    """Whether the headline names a cause or a place, and is not just the rule's own message."""
    positions: Ints | None = None
    """Every flagged position, if the rows have positions."""
    precedence: Precedence = Precedence.SYMPTOM
    judges_shares: bool = False
    assumes_normality: bool = False
    coverage: Coverage = field(default_factory=Coverage)
    chart: ChartData | None = None
    examples: dict[str, Any] | None = None
    flagged_rows: FlaggedRows | None = None


@dataclass(frozen=True)
class Result:
    """One rule's verdict on one column, or on the table. It holds nothing of the table itself.

    Attributes:
        rule: The rule's name.
        columns: The columns judged or, for an audit that finds something, those at fault.
        status: `pass`, `warn`, `fail`, `error` or `skip`.
        message: The verdict in words.
        evaluated: How many rows or values were judged.
        flagged: How many of them were flagged.
        rows: Their 0-based positions, worst first, at most the suite's `max_rows`.
        keys: The same rows by the suite's `key`. An engine's rows have only these.
        evidence: Fences, statistics and steps, in the column's units.
        cause: What happened, as a sentence, if the data supports one.
        diagnosis: The facts behind `cause`: its `kind`, its `column` and its figures.
        judged: False if the result only says what could not be judged.
        accepted: The status that an acceptance set aside, with its reason and date.
    """

    rule: str
    columns: list[str]
    status: Status
    message: str
    evaluated: int = 0
    flagged: int = 0
    rows: list[int] = field(default_factory=list)
    keys: list[dict[str, Any]] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)
    cause: str | None = None
    diagnosis: dict[str, Any] | None = None
    judged: bool = True
    accepted: dict[str, str] | None = None
    details: Details = field(default=Details(), repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as strict JSON."""
        return {name: value for name, value in vars(self).items() if name != "details"}

    @property
    def headline(self) -> str:
        """The one sentence that says most."""
        return self.details.headline or self.cause or self.message

    def all_rows(self) -> Ints:
        """Every flagged position, however many `rows` lists."""
        positions = self.details.positions
        return np.array(self.rows, int) if positions is None else positions


def is_shown(result: Result) -> bool:
    """Whether reports show a result with its rows and its chart."""
    return result.status in ALARMS or bool(result.accepted)


def flagged_by(results: Iterable[Result], row_count: int) -> Bools:
    """For each row of the table, whether any of these results flags it."""
    flagged: Bools = np.zeros(row_count, bool)
    for result in results:
        flagged[result.all_rows()] = True
    return flagged
