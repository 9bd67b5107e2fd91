"""Rows that are outlying in many columns at once. The method is our own."""

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Flags, LocalTable, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints, count_codes, true_positions
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.detectors.hampel import Hampel
from dq_outliers.rules.fence_finding import outside
from dq_outliers.rules.finding import Finding, KnownScores
from dq_outliers.rules.options import Alpha, Positive

_MIN_ROWS = 10
"""Lower estimates the columns' outlier rates from too little; higher leaves more tables unjudged."""
_MIN_INVOLVED_SHARE = 0.2
"""A column is named if it is outlying in this share of the flagged rows.

Lower names columns that coincide by chance; higher leaves out some that share the cause.
"""
_PSEUDO_COUNT = 0.5
"""Added to each column's outliers and inliers (Jeffreys's prior), so that no rate is zero.

Higher misses more in small tables; lower takes a coincidence of rare outliers for a cause.
"""


class CommonModeOutliers(Detector, TableRule):
    """Flags rows in which more columns are outlying together than chance allows.

    Such rows have one cause, a shutdown for instance. Each column is judged by `Hampel`, and chance
    means that the columns' outliers fall independently. Scores count the outlying columns.

    >>> rows = [(50 + i % 5, 20 + i % 3, 80 + i % 7) for i in range(60)] + [(0, 0, 0)] * 2
    >>> CommonModeOutliers().detect(rows).mask.nonzero()[0].tolist()
    [60, 61]
    """

    accepts = ORDERED
    fewest_columns = 2

    threshold: Positive = Field(default=3.0, description="`Hampel`'s threshold for each column.")
    alpha: Alpha = 0.05

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Count each row's outlying columns, and flag the counts that independence cannot explain."""
        rows, hampel = table.fetch(names), Hampel(threshold=self.threshold)
        if rows.row_count < _MIN_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show what chance allows."
            )

        def outlying_rows(name: str) -> Ints:
            """The positions of a column's outliers."""
            values = rows.numbers(name)
            return rows.flag(outside(values, hampel.fences_or_nan(values))).rows

        # Flags give positions in the whole table, so the counts are kept for all of its rows.
        outliers = dict(zip(names, rows.each(outlying_rows, names), strict=True))
        column_counts = np.zeros(rows.root.row_count, np.int16)
        for positions in outliers.values():
            column_counts[positions] += 1
        critical = self._critical_count(list(outliers.values()), column_counts, rows.row_count)
        flagged = true_positions(column_counts >= critical)
        flags = rows.root.flag_rows(flagged, column_counts[flagged].astype(float))

        if flags.count:
            involved = _involved_columns(outliers, column_counts, critical, flags.count) or names
            message = _describe_flagged(rows, flags, critical, involved)
        else:
            involved = names
            message = f"No row is outlying in {critical} or more of {len(names):,} columns."
        unjudged = [name for name in names if (rows.numbers(name).count < hampel.fewest).any()]
        scores = column_counts
        if rows is not rows.root:
            scores = column_counts[rows.in_root(np.arange(rows.row_count))]
        return Finding(
            "counted",
            involved,
            message,
            rows.row_count,
            flags,
            evidence={"columns_needed": critical},
            caveats=[f"Too few values to judge in {wording.names(unjudged)}."] if unjudged else [],
            chart=charts.Series(rows, involved[0], flags),
            blame=BlameByRows([([name], positions) for name, positions in outliers.items()]),
            scores=KnownScores(rows, scores),
        )

    def _critical_count(self, outliers: list[Ints], column_counts: Ints, size: int) -> int:
        """The least number of outlying columns that is significant in a row.

        For each number tried, the columns' outlier rates come from the rows with fewer outlying
        columns, which must be the majority.
        """
        # Tabulated once by the number of outlying columns, so that no try has to read the rows.
        bins = int(column_counts.max()) + 1
        rows_with_fewer = size - np.cumsum(count_codes(column_counts, bins)[::-1])[::-1]
        outliers_with_at_most = np.cumsum(
            [count_codes(column_counts[positions], bins) for positions in outliers], axis=1
        )
        for count in range(2, len(outliers) + 1):
            other_rows = rows_with_fewer[count] if count < bins else size
            other_outliers = outliers_with_at_most[:, min(count, bins) - 1]
            rates = (other_outliers + _PSEUDO_COUNT) / (other_rows + 2 * _PSEUDO_COUNT)
            if other_rows > size / 2 and size * _poisson_binomial_tail(count, rates) <= self.alpha:
                return count
        return len(outliers) + 1


def _involved_columns(
    outliers: dict[str, Ints], column_counts: Ints, critical: int, flagged: int
) -> list[str]:
    """The columns that are often outlying in the flagged rows."""
    return [
        name
        for name, positions in outliers.items()
        if np.count_nonzero(column_counts[positions] >= critical) / flagged >= _MIN_INVOLVED_SHARE
    ]


def _describe_flagged(rows: LocalTable, flags: Flags, critical: int, involved: list[str]) -> str:
    worst = int(flags.rows[flags.worst(1)[0]])
    return (
        f"{flags.count:,} of {rows.row_count:,} rows"
        f" {wording.agreeing(flags.count, 'is', 'are')} outlying in"
        f" {critical} or more columns at once, mostly {wording.names(involved)};"
        f" the worst is {rows.root.row_name(worst)}."
    )


def _poisson_binomial_tail(count: int, rates: Floats) -> float:
    """The probability that at least `count` of some independent events with these rates occur."""
    mass_below = np.ones(1)
    for rate in rates:
        mass_below = np.convolve(mass_below, [1 - rate, rate])[:count]
    return float(1 - mass_below.sum())
