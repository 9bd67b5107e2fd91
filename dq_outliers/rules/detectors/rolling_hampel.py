import numpy as np
from pydantic import Field, field_validator

from dq_outliers import limits, wording
from dq_outliers.engines.memory import MemoryTable, numbers_of
from dq_outliers.engines.numbers import MAD_TO_SIGMA
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.rolling import mad_at_most, rolling_median, window_mad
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
        cells = table.column(name).floats()
        finite = np.isfinite(cells)
        values, rows = (cells, None) if finite.all() else (cells[finite], np.flatnonzero(finite))
        if len(values) < 3:
            raise TooFew(
                f"{wording.named(name)} has {wording.counted(len(values), 'value')},"
                " too few to judge."
            )
        window = min(self.window, len(values) - 1 + len(values) % 2)
        medians = rolling_median(values, window)
        apart = np.abs(values - medians)
        noise = table.type_of(name).noise

        def scores(at: Ints) -> Floats:
            scale, least = (
                MAD_TO_SIGMA * window_mad(values, medians, window, at),
                noise * np.abs(medians[at]),
            )
            if ((scale <= least) & (apart[at] > least)).any():
                scale = np.where(scale > least, scale, numbers_of(values - medians).robust_scale())
            return np.where(apart[at] > least, apart[at] / scale, 0)

        suspects = mad_at_most(values, medians, window, apart / (self.threshold * MAD_TO_SIGMA))
        found = scores(suspects)
        past = found > self.threshold * (1 + 1e-12)
        infinite = np.flatnonzero(np.isinf(cells)) if rows is not None else np.zeros(0, int)
        flagged = np.append(suspects[past] if rows is None else rows[suspects[past]], infinite)
        flags = table.flags(flagged, np.append(found[past], np.abs(cells[infinite])))
        subject = f"{len(values) + len(infinite):,} values of {wording.named(name)}"
        message = f"None of {subject} stands out from the {window:,} around it."
        if flags.count:
            row = int(flagged[flags.worst(1)[0]])
            local = medians[min(int(finite[:row].sum()), len(medians) - 1)]
            message = (
                f"{flags.count:,} of {subject}"
                f" {wording.agreeing(flags.count, 'stands', 'stand')} out from the"
                f" {window:,} around; the worst is {wording.cell(table.column(name).cell(row))} in"
                f" {table.row_name(row)}, amid"
                f" {wording.cell(table.column(name).units.restore(local), 5)}."
            )

        def all_scores() -> tuple[Ints, Floats]:
            everything = np.where(np.isinf(cells), np.inf, np.nan)
            everything[finite] = scores(np.arange(len(values)))
            return table.in_root(np.arange(len(cells))), everything

        return Finding(
            "counted",
            [name],
            message,
            len(values) + len(infinite),
            flags,
            {"window": window},
            chart=lambda: charts.series(table, name, flags, in_order=not self.order_by),
            scores=all_scores,
        )
