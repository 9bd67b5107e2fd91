import numpy as np
from pydantic import Field, field_validator

from dq_outliers import limits, wording
from dq_outliers.engines.memory import MemoryTable, numbers_of
from dq_outliers.engines.numbers import MAD_TO_SIGMA
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.rolling import far_out, rolling_median, window_mad
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import group_by_group
from dq_outliers.rules.options import OrderBy, Positive


class RollingHampel(Detector, ColumnRule):
    """Flags spikes in a series: `Hampel` within a centred window.

    The ends are judged against the nearest whole window, and missing values are stepped over. A
    window whose values are mostly tied takes its scale from the whole series' departures from
    the rolling median.

    >>> RollingHampel(window=5).detect([3, 1, 4, 2, 5, 3, 2, 4, 90]).mask.nonzero()[0].tolist()
    [8]
    """

    accepts = ORDERED
    reach = "ordered"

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
        return [*self.grouping, *(self.order_by or ())]

    def judge(self, table: Table, name: str) -> Finding:
        ordered = table.fetch([name], self.order_by or ())
        return group_by_group(ordered, lambda part: self._judge(part, name))

    def _judge(self, table: MemoryTable, name: str) -> Finding:
        series = _Series(table, name, self.window)
        suspects = far_out(
            series.values, series.medians, series.window, self.threshold * MAD_TO_SIGMA
        )
        scores = series.scores(suspects)
        past = scores > self.threshold * (1 + 1e-12)
        flagged = np.append(series.rows_of(suspects[past]), series.infinite)
        flags = table.flags(flagged, np.append(scores[past], np.full(len(series.infinite), np.inf)))
        evaluated = len(series.values) + len(series.infinite)
        subject, column = f"{evaluated:,} values of {wording.named(name)}", table.column(name)
        message = f"None of {subject} stands out from the {series.window:,} around it."
        if flags.count:
            row = int(flagged[flags.worst(1)[0]])
            local = series.medians.take(series.finite[:row].sum(), mode="clip")
            message = (
                f"{flags.count:,} of {subject} {wording.agreeing(flags.count, 'stands', 'stand')} out"
                f" from the {series.window:,} around; the worst is {wording.cell(column.cell(row))} in"
                f" {table.row_name(row)}, amid {wording.cell(column.units.restore(local), 5)}."
            )
        return Finding(
            "counted",
            [name],
            message,
            evaluated,
            flags,
            {"window": series.window},
            chart=lambda: charts.series(table, name, flags, in_order=not self.order_by),
            scores=lambda: (
                table.in_root(np.arange(table.row_count)),
                _Series(table, name, self.window).all_scores(),
            ),
        )


class _Series:
    """A column's finite values in order, and their rolling medians."""

    def __init__(self, table: MemoryTable, name: str, window: int) -> None:
        cells = table.column(name).floats()
        self.finite, self.infinite = np.isfinite(cells), np.flatnonzero(np.isinf(cells))
        self.values = cells if self.finite.all() else cells[self.finite]
        if (count := len(self.values)) < 3:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(count, 'value')}, too few to judge."
            )
        self.window = min(window, count - 1 + count % 2)
        self.medians = rolling_median(self.values, self.window)
        self._noise = table.type_of(name).noise

    def rows_of(self, places: Ints) -> Ints:
        gaps = np.flatnonzero(~self.finite)
        return places + np.searchsorted(gaps - np.arange(len(gaps)), places, side="right")

    def scores(self, places: Ints) -> Floats:
        apart, least = (
            np.abs(self.values[places] - self.medians[places]),
            self._noise * np.abs(self.medians[places]),
        )
        scale = MAD_TO_SIGMA * window_mad(self.values, self.medians, self.window, places)
        if ((scale <= least) & (apart > least)).any():
            scale = np.where(
                scale > least, scale, numbers_of(self.values - self.medians).robust_scale()
            )
        return np.where(apart > least, apart / scale, 0)

    def all_scores(self) -> Floats:
        scores = np.full(len(self.finite), np.nan)
        scores[self.infinite], scores[self.finite] = (
            np.inf,
            self.scores(np.arange(len(self.values))),
        )
        return scores
