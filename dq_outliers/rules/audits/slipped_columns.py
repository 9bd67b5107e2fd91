"""The audit for a column that lags or leads the others. It words what the statistic `Slips` finds."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.row_statistics import Slip, Slips
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline
from dq_outliers.history.summary import BatchSummary
from dq_outliers.numerics.arrays import true_positions
from dq_outliers.rules import charts
from dq_outliers.rules.base import Precedence, TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedRule, OrderedReplay, Proposal, propose_if_kept
from dq_outliers.rules.options import OrderBy
from dq_outliers.rules.stretchwise import in_row_order

_MIN_ROWS = 20
"""Lower trusts correlations of too few rows; higher leaves more tables unjudged."""
_MIN_ROWS_PER_LAG = 8
"""Rows needed for each lag tried. Lower finds longer lags in short tables, and more false ones."""


class SlippedColumns(LearnedRule, TableRule):
    """Finds a column that runs some rows ahead of the others or behind them, and from where.

    It can only see this in a column that is related to another. If those two are related to no
    third, it may be unable to tell which of them moved, and names both. A column that is an exact
    shifted copy of another is taken to be meant so.

    >>> size = np.random.default_rng(0).normal(size=300)
    >>> table = pd.DataFrame({"a": size, "b": 2 * size, "c": 3 * size})
    >>> table.loc[200:, "c"] = table["c"].shift()
    >>> Suite([SlippedColumns()]).validate(table).results[0].message
    '`c` is one row behind from row 200 on.'
    """

    accepts = ORDERED
    execution = "stretches"
    precedence = Precedence.ALIGNMENT
    fewest_columns = 2

    max_lag: int = Field(default=10, ge=1, le=100, description="The most rows to try, either way.")
    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        """The columns that put the rows in order."""
        return self.order_by or []

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Cross-correlate the ordered columns, and flag each stretch that fits better at a lag."""
        return in_row_order(table, names, self.order_by, partial(self._judge_rows, names))

    def _judge_rows(self, names: list[str], rows: LocalTable) -> Finding:
        if rows.row_count < _MIN_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show whether a column slipped."
            )
        max_lag = min(self.max_lag, rows.row_count // _MIN_ROWS_PER_LAG)
        slips = rows.get(Slips(tuple(names), max_lag))
        if not slips:
            return Finding(
                "clean", names, f"None of {len(names):,} columns has slipped.", rows.row_count
            )
        at_fault, is_slipped = [], np.zeros(rows.row_count, bool)
        for slip in slips:
            at_fault += [slip.column] if slip.is_attributed else [slip.column, slip.partner]
            is_slipped[slip.start : slip.stop] = True
        flags = rows.flag_rows(true_positions(is_slipped))
        return Finding(
            "breach",
            list(dict.fromkeys(at_fault)),
            wording.clauses([_clause(rows, slip) for slip in slips]),
            rows.row_count,
            flags,
            {"slips": [_evidence(rows, slip) for slip in slips]},
            chart=charts.ScatterPlot(rows, [slips[0].partner, slips[0].column], flags),
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """Record what this audit finds among the batch's numbers."""
        return OrderedReplay(cls, frozenset({"number"})).if_possible(table)

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """Propose the audit for steady columns of numbers, if the good batches have an order and pass."""
        replayed, names = OrderedReplay(cls, frozenset({"number"})), baseline.steady_numbers()
        if len(names) < 2 or not all(batch.has(replayed) for batch in baseline.batches):
            return []

        def has_a_slip(batch: BatchSummary) -> bool:
            """Whether the batch had a slip between two of the columns proposed."""
            slips = (batch.get(replayed) or {}).get("slips", [])
            return any(slip["column"] in names and slip["against"] in names for slip in slips)

        return propose_if_kept(cls(columns=list(names)), baseline, has_a_slip)


def _evidence(table: LocalTable, slip: Slip) -> dict[str, Any]:
    ends = table.in_root(np.array([slip.start, slip.stop - 1]))
    first_row, last_row = table.row_names.in_callers_table(ends).tolist()
    return {
        "column": slip.column,
        "against": slip.partner,
        "lag": slip.lag,
        "first_row": first_row,
        "last_row": last_row,
        "correlation": slip.correlation,
        "correlation_realigned": slip.correlation_realigned,
    }


def _clause(table: LocalTable, slip: Slip) -> str:
    size = "one row" if abs(slip.lag) == 1 else f"{abs(slip.lag)} rows"
    direction = "behind" if slip.lag > 0 else "ahead"
    if not slip.is_attributed:  # then `column` is whichever of the two is behind
        direction += f" {wording.named(slip.partner)}"
    if slip.stop < table.row_count:
        where = f"in {table.stretch_name(slip.start, slip.stop - 1)}"
    elif slip.start > 0:
        where = f"from {table.row_name(slip.start)} on"
    else:
        where = "throughout"
    return f"{wording.named(slip.column)} is {size} {direction} {where}"
