from collections import Counter

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.memory.lags.innovations import Columns, correlation
from dq_outliers.engines.memory.lags.search import Lag, find_lags
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import true_positions
from dq_outliers.numerics.association import rank_scores
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import OrderBy

_FEWEST_ROWS = 20


class SlippedColumns(TableRule):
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
    reach = "ordered"
    precedence = 0
    fewest_columns = 2

    max_lag: int = Field(default=10, ge=1, le=100, description="The most rows to try, either way.")
    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        return self.order_by or []

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.fetch(names, self.order_by or ())
        if rows.row_count < _FEWEST_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show whether a column slipped."
            )
        columns = Columns([rows.column(name).raw for name in names], rows.row_count, rows.threads)
        lags = find_lags(columns, min(self.max_lag, rows.row_count // 8))
        slips = _attribute(
            rows, names, columns, [lag for lag in lags if _is_a_slip(rows, names, lag)]
        )
        if not slips:
            return Finding(
                "clean", names, f"None of {len(names):,} columns has slipped.", rows.row_count
            )
        guilty = [names[at] for lag, sure in slips for at in (lag.column, lag.partner)[: 2 - sure]]
        slipped = np.zeros(rows.row_count, bool)
        for lag, _ in slips:
            slipped[lag.start : lag.stop] = True
        flags, first = rows.flags(true_positions(slipped)), slips[0][0]
        facts = [
            {
                "column": names[lag.column],
                "against": names[lag.partner],
                "lag": lag.lag,
                "first_row": int(rows.in_root(np.array([lag.start]))[0]),
                "last_row": int(rows.in_root(np.array([lag.stop - 1]))[0]),
                "correlation": lag.as_it_is,
                "correlation_realigned": lag.aligned,
            }
            for lag, _ in slips
        ]
        return Finding(
            "breach",
            list(dict.fromkeys(guilty)),
            wording.clauses([_clause(rows, names, lag, sure) for lag, sure in slips]),
            rows.row_count,
            flags,
            {"slips": facts},
            chart=lambda: charts.scatter(rows, [names[first.partner], names[first.column]], flags),
        )


def _is_a_slip(table: MemoryTable, names: list[str], lag: Lag) -> bool:
    """The values themselves must agree better too, and not be a shifted copy made on purpose."""
    rows = slice(lag.start, min(lag.stop, lag.start + 50_000))
    mine, theirs = (table.column(names[at]).floats(rows) for at in (lag.column, lag.partner))
    if lag.stop - lag.start == table.row_count and np.mean(mine == np.roll(theirs, lag.lag)) > 0.8:
        return False
    scores = rank_scores(mine), rank_scores(theirs)
    moved, unmoved = (
        np.sign(lag.aligned) * correlation(*scores, one, (0, len(mine))) for one in (lag.lag, 0)
    )
    return bool(moved > 0.4 and 1 - moved < 0.85 * (1 - abs(unmoved)))


def _mirrored(lag: Lag, length: int) -> Lag:
    start = max(0, lag.start - lag.lag) if lag.start else 0
    stop = min(length, lag.stop - lag.lag) if lag.stop < length else length
    return lag._replace(
        column=lag.partner, partner=lag.column, lag=-lag.lag, start=start, stop=stop
    )


def _attribute(
    table: MemoryTable, names: list[str], columns: Columns, lags: list[Lag]
) -> list[tuple[Lag, bool]]:
    """Which column of each pair moved, and whether that is sure. One slip may explain many pairs."""
    slips = []
    while lags:
        counts = Counter(at for lag in lags for at in (lag.column, lag.partner))
        lag = max(lags, key=lambda one: (max(counts[one.column], counts[one.partner]), one.gain))
        sides = [_with_seam(table, names, one) for one in (lag, _mirrored(lag, table.row_count))]
        blame = [_isolation(columns, one) + 0.3 * seam for one, seam in sides]
        sure = abs(blame[0] - blame[1]) > 0.15
        lag = sides[int(blame[1] > blame[0] if sure else lag.lag < 0)][0]
        slips.append((lag, sure))
        lags = [one for one in lags if lag.column not in (one.column, one.partner)]
    return slips


def _isolation(columns: Columns, lag: Lag) -> float:
    """How much better the column goes with third columns once it is moved back."""
    mine, stretch = columns[lag.column], (lag.start, min(lag.stop, lag.start + 20_000))
    gains = columns.each(
        lambda at: (
            correlation(mine, columns[at], lag.lag, stretch) ** 2
            - correlation(mine, columns[at], 0, stretch) ** 2
        ),
        [at for at in range(len(columns)) if at not in (lag.column, lag.partner)],
    )
    return 3 * float(sum(gains))


def _with_seam(table: MemoryTable, names: list[str], lag: Lag) -> tuple[Lag, bool]:
    """A column that fell behind repeats a value or has a blank where it did; one ahead, at its end."""
    values = table.column(names[lag.column]).floats()
    seams, size = np.isnan(values), abs(lag.lag)
    seams[size:] |= values[size:] == values[:-size]
    edge = lag.start if lag.lag > 0 else lag.stop - 1
    near = max(0, edge - 8) + np.flatnonzero(seams[max(0, edge - 8) : edge + 9])
    if not len(near) or seams.mean() > 0.03:
        return lag, False
    return lag._replace(start=int(near[0])) if lag.lag > 0 and lag.start else lag, True


def _clause(table: MemoryTable, names: list[str], lag: Lag, sure: bool) -> str:
    size = "one row" if abs(lag.lag) == 1 else f"{abs(lag.lag)} rows"
    way = "behind" if lag.lag > 0 else "ahead"
    if not sure:
        way += f"{' of' * (lag.lag < 0)} {wording.named(names[lag.partner])}"
    where = f"in {table.stretch_name(lag.start, lag.stop - 1)}"
    if lag.stop == table.row_count:
        where = f"from {table.row_name(lag.start)} on" if lag.start else "throughout"
    return f"{wording.named(names[lag.column])} is {size} {way} {where}"
