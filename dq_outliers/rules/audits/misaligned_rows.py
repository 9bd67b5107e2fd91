from dataclasses import dataclass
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

_FEWEST_ROWS = 5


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

    execution = "fetch_ordered"
    precedence = Precedence.ALIGNMENT
    fewest_columns = 2

    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        return self.order_by or []

    def candidates(self, table: Table) -> list[str]:
        return self.columns or list(table.names)

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.fetch(names, self.order_by or ())
        if rows.row_count < _FEWEST_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show what the columns look like."
            )
        # Empty columns at the end are trailing delimiters, which no field passes through.
        while len(names) > 2 and not rows.non_null_count(names[-1]).any():
            names = names[:-1]
        found = sorted(rows.get(Misalignments(tuple(names))), key=lambda slid: -len(slid.rows))
        if not found:
            return Finding(
                "counted", names, f"None of {rows.row_count:,} rows is misaligned.", rows.row_count
            )
        flags = rows.flag_rows(
            np.concatenate([s.rows for s in found]), np.concatenate([s.scores for s in found])
        )
        slides = [_facts(names, slid) for slid in found]
        message = (
            f"{flags.count:,} of {rows.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'is', 'are')} misaligned:"
            f" {wording.clauses([_clause(rows, names, slid) for slid in found], 3)}"
        )
        at_fault = [
            (names[slid.first : slid.first + 3], np.sort(rows.in_root(slid.rows))) for slid in found
        ]
        return Finding(
            "counted",
            names[min(slid.first for slid in found) :],
            message,
            rows.row_count,
            flags,
            {
                "first_column": slides[0]["first_column"],
                "direction": slides[0]["direction"],
                "slides": slides[:20],
            },
            chart=_Realigned(rows, names, found[0]),
            blame=BlameByRows(at_fault),
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """What this audit finds in the batch."""
        return OrderedReplay(cls).if_possible(table)

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """If the good batches have an order, and pass."""
        replayed = OrderedReplay(cls)
        if len(baseline.columns) < 2 or not all(batch.has(replayed) for batch in baseline.batches):
            return []
        return propose_if_kept(cls(), baseline, lambda batch: batch.get(replayed) is not None)


def _facts(names: list[str], slid: Misalignment) -> dict[str, Any]:
    return {
        "first_column": names[slid.first],
        "direction": "left" if slid.step < 0 else "right",
        "fields": abs(slid.step),
        "count": len(slid.rows),
    }


def _clause(table: LocalTable, names: list[str], slid: Misalignment) -> str:
    facts, (first, last) = _facts(names, slid), map(int, slid.rows[[0, -1]])
    which = table.stretch_name(first, last)
    if last - first + 1 > 1.1 * len(slid.rows):
        which = f"{len(slid.rows):,} rows, the first being {table.row_name(first)},"
    far = " by 2 fields" if facts["fields"] > 1 else ""
    return f"{which} slid {facts['direction']}{far} from {wording.named(facts['first_column'])} on"


@dataclass(frozen=True)
class _Realigned(Chart):
    """A few of the rows as they stand and as they would be, in the first columns affected."""

    table: LocalTable
    names: list[str]
    slid: Misalignment

    def data(self) -> ChartData:
        table, names, first = self.table, self.names, self.slid.first
        shown = range(first, min(first + 5, len(names)))

        def cells(row: int, shift: int) -> list[str]:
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
                    "realigned": cells(row, self.slid.step),
                }
                for row in self.slid.rows[:3].tolist()
            ],
        }
