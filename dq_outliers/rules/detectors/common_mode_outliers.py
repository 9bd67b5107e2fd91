import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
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

_FEWEST_ROWS = 10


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
        rows, hampel = table.fetch(names), Hampel(threshold=self.threshold)
        if rows.row_count < _FEWEST_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show what chance allows."
            )

        def outlying_rows(name: str) -> Ints:
            values = rows.numbers(name)
            return rows.flag(outside(values, hampel.fences_or_nan(values))).rows

        hits = dict(zip(names, rows.each(outlying_rows, names), strict=True))
        together = np.zeros(rows.root.row_count, np.int16)
        for some in hits.values():
            together[some] += 1
        needed = self._beyond_chance(list(hits.values()), together, rows.row_count)
        found = true_positions(together >= needed)
        flags = rows.root.flag_rows(found, together[found].astype(float))
        shares = {
            name: np.count_nonzero(together[some] >= needed) / len(found)
            for name, some in hits.items()
            if len(found)
        }
        involved = [name for name, share in shares.items() if share >= 0.2] or names
        message = f"No row is outlying in {needed} or more of {len(names):,} columns."
        if flags.count:
            message = (
                f"{flags.count:,} of {rows.row_count:,} rows"
                f" {wording.agreeing(flags.count, 'is', 'are')} outlying in"
                f" {needed} or more columns at once, mostly {wording.names(involved)};"
                f" the worst is {rows.root.row_name(int(found[flags.worst(1)[0]]))}."
            )
        unjudged = [name for name in names if (rows.numbers(name).count < hampel.fewest).any()]

        return Finding(
            "counted",
            involved,
            message,
            rows.row_count,
            flags,
            {"columns_needed": needed},
            [f"Too few values to judge in {wording.names(unjudged)}."] if unjudged else [],
            chart=charts.Series(rows, involved[0], flags),
            blame=BlameByRows([([name], some) for name, some in hits.items()]),
            scores=KnownScores(
                rows,
                together
                if rows is rows.root
                else together[rows.in_root(np.arange(rows.row_count))],
            ),
        )

    def _beyond_chance(self, hits: list[Ints], together: Ints, size: int) -> int:
        """The fewest outlying columns that no row should have, at the rates of the other rows."""
        # Counted once by how many columns are outlying, so that each try reads no row.
        width = int(together.max()) + 1
        rows_below = size - np.cumsum(count_codes(together, width)[::-1])[::-1]
        hits_below = np.cumsum([count_codes(together[rows], width) for rows in hits], axis=1)
        for needed in range(2, len(hits) + 1):
            others = rows_below[needed] if needed < width else size
            rates = (hits_below[:, min(needed, width) - 1] + 0.5) / (others + 1)
            if others > size / 2 and size * _at_least(needed, rates) <= self.alpha:
                return needed
        return len(hits) + 1


def _at_least(count: int, rates: Floats) -> float:
    """The upper tail of the Poisson binomial law."""
    exactly = np.ones(1)
    for rate in rates:
        exactly = np.convolve(exactly, [1 - rate, rate])[:count]
    return float(1 - exactly.sum())
