"""The test of the Hampel filter (Pearson, Neuvo, Astola and Gabbouj 2016), for spikes in a series."""

from dataclasses import dataclass

from pydantic import Field, field_validator

from dq_outliers import limits, wording
from dq_outliers.engines.row_statistics import RollingScores, RollingSpikes
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.finding import Finding, KnownScores, Scores
from dq_outliers.rules.groupwise import group_by_group
from dq_outliers.rules.options import OrderBy, Positive

_MIN_VALUES = 3
"""The smallest centred window. Higher leaves more short series unjudged."""
_SHOWN_DIGITS = 5
"""Significant digits of the rolling median in a message. More are exact, and harder to read."""


class RollingHampel(Detector, ColumnRule):
    """Flags spikes in a series: `Hampel` within a centred window.

    The ends are judged against the nearest whole window, and missing values are stepped over. A
    window whose values are mostly tied takes its scale from the whole series' departures from
    the rolling median.

    >>> RollingHampel(window=5).detect([3, 1, 4, 2, 5, 3, 2, 4, 90]).mask.nonzero()[0].tolist()
    [8]
    """

    accepts = ORDERED
    execution = "fetch_ordered"

    window: int = Field(default=11, ge=3, le=limits.WINDOW, description="An odd number of values.")
    threshold: Positive = Field(default=3.0, description="How many robust deviations are allowed.")
    order_by: OrderBy = None

    @field_validator("window")
    @classmethod
    def _centred(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError("a centred window holds an odd number of values")
        return window

    def helper_columns(self) -> list[str]:
        """The columns that group the rows and put them in order."""
        return [*self.grouping, *(self.order_by or ())]

    def judge(self, table: Table, name: str) -> Finding:
        """Put the rows in order, and judge each group as a series of its own."""
        ordered = table.fetch([name], self.order_by or ())
        return group_by_group(ordered, lambda part: self._judge(part, name))

    def _judge(self, table: LocalTable, name: str) -> Finding:
        (count,), (infinite,), _, _ = table.numbers(name).extent()
        if count < _MIN_VALUES:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(count, 'value')}, too few to judge."
            )
        longest_odd = int(count if count % 2 else count - 1)
        window, evaluated = min(self.window, longest_odd), int(count + infinite)
        spikes = table.get(RollingSpikes(name, window, self.threshold))
        flags = table.flag_rows(spikes.rows, spikes.scores)
        subject, column = f"{evaluated:,} values of {wording.named(name)}", table.column(name)
        message = f"None of {subject} stands out from the {window:,} around it."
        if flags.count:
            row = int(spikes.rows[flags.worst(1)[0]])
            median = column.units.restore(spikes.median_at_worst)
            message = (
                f"{flags.count:,} of {subject} {wording.agreeing(flags.count, 'stands', 'stand')} out"
                f" from the {window:,} around; the worst is {wording.cell(column.cell(row))} in"
                f" {table.row_name(row)}, amid {wording.cell(median, _SHOWN_DIGITS)}."
            )
        return Finding(
            "counted",
            [name],
            message,
            evaluated,
            flags,
            {"window": window},
            chart=charts.Series(table, name, flags, by_position=not self.order_by),
            scores=_WindowScores(table, RollingScores(name, window)),
        )


@dataclass(frozen=True)
class _WindowScores(Scores):
    table: LocalTable
    statistic: RollingScores

    def compute(self) -> tuple[Ints, Floats]:
        """Each value's distance from its window's median, in robust deviations."""
        return KnownScores(self.table, self.table.get(self.statistic)).compute()
