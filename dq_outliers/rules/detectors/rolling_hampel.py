import numpy as np
from pydantic import Field, field_validator

from dq_outliers import limits, wording
from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks, map_blocks, positions_where
from dq_outliers.engines.memory.rolling.windows import Windows
from dq_outliers.engines.memory.table import MemoryTable, numbers_of
from dq_outliers.engines.numbers import MAD_TO_SIGMA
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints, original_positions
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import group_by_group
from dq_outliers.rules.options import OrderBy, Positive

_BLOCK = BLOCK // 4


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
        flagged, scores = series.past(self.threshold)
        flags = table.flags(flagged, scores)
        evaluated = len(series.values) + len(series.infinite)
        subject, column = f"{evaluated:,} values of {wording.named(name)}", table.column(name)
        message = f"None of {subject} stands out from the {series.window:,} around it."
        if flags.count:
            row = int(flagged[flags.worst(1)[0]])
            local = series.median_at(row)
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
    """A column's finite values in order."""

    def __init__(self, table: MemoryTable, name: str, window: int) -> None:
        column, self._length = table.column(name), table.row_count
        self._gaps = positions_where(lambda block: ~np.isfinite(column.raw(block)), self._length)
        self.infinite = self._gaps[np.isinf(column.raw(self._gaps))]
        self.values = column.finite() if len(self._gaps) else column.floats()
        if (count := len(self.values)) < 3:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(count, 'value')}, too few to judge."
            )
        self.window = min(window, count - 1 + count % 2)
        self._noise = table.type_of(name).rounding_tolerance

    def past(self, threshold: float) -> tuple[Ints, Floats]:
        """The rows whose scores are above a threshold, and those scores."""

        def search(block: slice) -> tuple[Ints, Floats]:
            windows = Windows(self.values, self.window, block)
            suspects = windows.far_out(threshold * MAD_TO_SIGMA)
            scores = self._scores(windows, suspects)
            past = (scores > threshold) | (scores < 0)
            return (suspects[past] + block.start).astype(self._gaps.dtype), scores[past]

        places, scores = map(
            np.concatenate, zip(*map_blocks(search, len(self.values), _BLOCK), strict=True)
        )
        past = self._with_ties_scaled(scores) > threshold * (1 + 1e-12)
        return (
            np.append(original_positions(self._gaps, places[past]), self.infinite),
            np.append(scores[past], np.full(len(self.infinite), np.inf)),
        )

    def all_scores(self) -> Floats:
        def of(block: slice) -> Floats:
            windows = Windows(self.values, self.window, block)
            return self._scores(windows, np.arange(len(windows.values)))

        scores = np.full(self._length, np.nan)
        found = self._with_ties_scaled(fill_blocks(of, len(self.values), size=_BLOCK))
        scores[np.delete(np.arange(self._length), self._gaps)], scores[self.infinite] = (
            found,
            np.inf,
        )
        return scores

    def median_at(self, row: int) -> float:
        place = min(row - int(np.searchsorted(self._gaps, row)), len(self.values) - 1)
        return float(Windows(self.values, self.window, slice(place, place + 1)).medians[0])

    def _scores(self, windows: Windows, places: Ints) -> Floats:
        """In a window of ties, which has no scale of its own, this is minus the distance."""
        medians = windows.medians[places]
        apart, least = np.abs(windows.values[places] - medians), self._noise * np.abs(medians)
        scale = MAD_TO_SIGMA * windows.mad(places)
        return np.where(apart > least, apart / np.where(scale > least, scale, -1), 0)

    def _with_ties_scaled(self, scores: Floats) -> Floats:
        def departures(block: slice) -> Floats:
            return self.values[block] - Windows(self.values, self.window, block).medians

        if (tied := scores < 0).any():
            scale = numbers_of(
                fill_blocks(departures, len(self.values), size=_BLOCK)
            ).robust_scale()
            np.divide(scores, -scale, out=scores, where=tied)
        return scores
