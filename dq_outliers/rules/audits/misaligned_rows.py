"""The audit for rows whose fields slid sideways. It words what the statistic `Misalignments` finds."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.row_statistics import Misalignment, Misalignments
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline
from dq_outliers.rules.base import Precedence, RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.charts import Chart, ChartData
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedRule, OrderedReplay, Proposal, propose_if_kept
from dq_outliers.rules.options import OrderBy
from dq_outliers.rules.stretchwise import in_row_order

_MIN_ROWS = 5
"""Lower learns what columns look like from too little; higher leaves more tables unjudged."""
_MAX_SPAN_PER_ROW = 1.1
"""Misaligned rows are named as one stretch if it is at most this many times their number.

Higher includes more good rows in the stretch; lower gives only a count more often.
"""
_BLAMED_COLUMNS = 3
"""Columns blamed in a row, from where its slide starts. More are complete, and bury the start."""

# Raising these tells more, and makes the result longer.
_MAX_CLAUSES, _MAX_IN_EVIDENCE = 3, 20
"""Slides in the message, and in the evidence."""
_CHART_ROWS, _CHART_COLUMNS = 3, 5
"""The size of the excerpt in the chart."""


class MisalignedRows(RowRule, LearnedRule, TableRule):
    """Flags rows whose fields slid left or right, and says from which column.

    It needs only the table: a slid row's cells look like those of the neighbouring columns. It
    finds single rows and long stretches that moved by one field or two, and stretches that rotate
    through the columns with no blank left. `columns` must be in the file's order. Columns that
    cannot be told apart, and slides in more than half the rows, are beyond it. Where rows end at
    various columns, as cohorts and unfinished forms do, a blank at the end counts for nothing.

    >>> table = pd.DataFrame({"age": range(20, 60), "cm": 170.5, "city": "Oslo", "kg": 70}, dtype=object)
    >>> table.loc[7] = [170.5, "Oslo", 70, None]
    >>> Suite([MisalignedRows()]).validate(table).results[0].message
    '1 of 40 rows is misaligned: row 7 slid left from `age` on.'
    """

    execution = "stretches"
    precedence = Precedence.ALIGNMENT
    fewest_columns = 2

    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        """The columns that put the rows in order."""
        return self.order_by or []

    def candidates(self, table: Table) -> list[str]:
        """The columns named or else all, even those of `order_by`, since a slide passes through them."""
        return self.columns or list(table.names)

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Find the slides among the ordered rows, and report the one with the most rows first."""
        return in_row_order(table, names, self.order_by, partial(self._judge_rows, names))

    def _judge_rows(self, names: list[str], rows: LocalTable) -> Finding:
        if rows.row_count < _MIN_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show what the columns look like."
            )
        # Empty columns at the end are trailing delimiters, which no field passes through.
        while len(names) > 2 and not rows.non_null_count(names[-1]).any():
            names = names[:-1]
        slides = sorted(rows.get(Misalignments(tuple(names))), key=lambda slide: -len(slide.rows))
        if not slides:
            message = f"None of {rows.row_count:,} rows is misaligned."
            return Finding("counted", names, message, rows.row_count)
        flags = rows.flag_rows(
            np.concatenate([slide.rows for slide in slides]),
            np.concatenate([slide.scores for slide in slides]),
        )
        message = (
            f"{flags.count:,} of {rows.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'is', 'are')} misaligned:"
            f" {wording.clauses([_clause(rows, names, slide) for slide in slides], _MAX_CLAUSES)}"
        )
        listed = [_evidence(names, slide) for slide in slides[:_MAX_IN_EVIDENCE]]
        evidence = {
            "first_column": listed[0]["first_column"],
            "direction": listed[0]["direction"],
            "slides": listed,
        }
        at_fault = [
            (names[slide.first : slide.first + _BLAMED_COLUMNS], np.sort(rows.in_root(slide.rows)))
            for slide in slides
        ]
        return Finding(
            "counted",
            names[min(slide.first for slide in slides) :],
            message,
            rows.row_count,
            flags,
            evidence,
            chart=_RealignedChart(rows, names, slides[0]),
            blame=BlameByRows(at_fault),
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """Record what this audit finds in the batch."""
        return OrderedReplay(cls).if_possible(table)

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """Propose the audit if the good batches have an order, and pass it."""
        replayed = OrderedReplay(cls)
        if len(baseline.columns) < 2 or not all(batch.has(replayed) for batch in baseline.batches):
            return []
        return propose_if_kept(cls(), baseline, lambda batch: batch.get(replayed) is not None)


def _direction(slide: Misalignment) -> str:
    return "left" if slide.step < 0 else "right"


def _evidence(names: list[str], slide: Misalignment) -> dict[str, Any]:
    return {
        "first_column": names[slide.first],
        "direction": _direction(slide),
        "fields": abs(slide.step),
        "count": len(slide.rows),
    }


def _clause(table: LocalTable, names: list[str], slide: Misalignment) -> str:
    first, last = int(slide.rows[0]), int(slide.rows[-1])
    if last - first + 1 > _MAX_SPAN_PER_ROW * len(slide.rows):
        which = f"{len(slide.rows):,} rows, the first being {table.row_name(first)},"
    else:
        which = table.stretch_name(first, last)
    distance = f" by {abs(slide.step)} fields" if abs(slide.step) > 1 else ""
    return f"{which} slid {_direction(slide)}{distance} from {wording.named(names[slide.first])} on"


@dataclass(frozen=True)
class _RealignedChart(Chart):
    """A few of the rows as they stand and as they would be, in the first columns affected."""

    table: LocalTable
    names: list[str]
    slide: Misalignment

    def data(self) -> ChartData:
        """The cells of each row shown, as found and as realigned."""
        table, names, first = self.table, self.names, self.slide.first
        shown = range(first, min(first + _CHART_COLUMNS, len(names)))

        def cells(row: int, shift: int) -> list[str]:
            """The row's cells, each read `shift` columns to the right. Blank where none would be."""
            places = [at + shift for at in shown]
            return [
                wording.plain(table.column(names[at]).cell(row)) if first <= at < len(names) else ""
                for at in places
            ]

        return {
            "kind": "realigned",
            "names": [names[at] for at in shown],
            "rows": [
                {
                    "row": table.row_name(row),
                    "found": cells(row, 0),
                    "realigned": cells(row, self.slide.step),
                }
                for row in self.slide.rows[:_CHART_ROWS].tolist()
            ],
        }
