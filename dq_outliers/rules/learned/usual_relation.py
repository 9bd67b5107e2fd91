from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.memory.blocks import BLOCK, map_blocks, positions_where
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints, LazyArray
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule, sample_note
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Names, Share
from dq_outliers.rules.usual import UsualRule, Weight

SHARES = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]
Knots = Annotated[list[float], Field(min_length=len(SHARES), max_length=len(SHARES))]


class UsualRelation(UsualRule, TableRule):
    """Checks that two columns still rise and fall together, as they did in good batches.

    Each value is turned into its learned percentile, and a row's gap is the difference between
    its two. No row may have a gap above `max_gap`, and not too many one above `gap`. Rows in which
    either value is itself extreme are left to the rules for single columns.

    >>> knots = [2, 10, 25, 50, 75, 90, 98]
    >>> rule = UsualRelation(columns=["a", "b"], quantiles=[knots, knots], max_gap=0.5)
    >>> table = pd.DataFrame({"a": [20, 50, 10], "b": [22, 47, 90]})
    >>> Suite([rule]).validate(table).results[0].rows
    [2]
    """

    accepts = frozenset({"number"})
    reach = "sample"
    fewest_columns = 2
    judges_shares = False

    columns: Annotated[Names, Field(min_length=2, max_length=2)] = Field(
        description="The two columns."
    )
    quantiles: tuple[Knots, Knots] = Field(
        description="Each column's values at 2, 10, 25, 50, 75, 90 and 98%. The second descends"
        " if it falls as the first rises."
    )
    gap: Share = Field(default=1.0, description="A wide gap, as a share of the rows.")
    share: Share = Field(
        default=0.1, description="The share of rows that usually have a wider one."
    )
    max_gap: Share = Field(default=1.0, description="A gap that no row should have.")
    weight: Weight = 1000

    def judge(self, table: Table, names: list[str]) -> Finding:
        sample = table.sample(names)
        gaps = gaps_between(sample, names, self.quantiles)
        pair, note = wording.names(names), sample_note(sample, table)

        def count(block: slice) -> list[int]:
            some = gaps[block]
            return [int(np.count_nonzero(some > least)) for least in (-1, self.gap, self.max_gap)]

        size, wide, broken = np.sum(map_blocks(count, len(gaps), BLOCK // 2), axis=0).tolist()
        if not size:
            if all(sample.non_null_count(name)[0] for name in names):
                return Finding(
                    "skip",
                    names,
                    f"No row is ordinary in both {pair}, so their relation does not apply.",
                )
            raise TooFew(f"No row has both {pair}.")
        loosened = wide > self.most(size, self.share, self.weight)
        if not loosened and not broken:
            return Finding("clean", names, f"{pair} go together as usual.{note}", size)
        least = self.gap if loosened else self.max_gap
        rows = positions_where(lambda block: gaps[block] > least, len(gaps))
        flags = sample.flags(rows, LazyArray(lambda some: gaps[rows[some]], len(rows)))
        worst = int(rows[flags.worst(1)[0]])
        cells = " with ".join(wording.cell(sample.column(name).cell(worst)) for name in names)
        message = (
            f"{wording.counted(len(rows), 'row')}"
            f" {wording.agreeing(len(rows), 'is', 'are')} ordinary in each of {pair},"
            " but not in both"
        )
        if loosened:
            message = (
                f"{pair} disagree in {wording.percent(len(rows) / size)} of the rows,"
                f" against the usual {wording.percent(self.share)}"
            )
        return Finding(
            "breach",
            names,
            f"{message}; the worst is {cells} in {sample.row_name(worst)}.{note}",
            size,
            flags,
            {"wide": wide, "broken": broken},
            chart=lambda: charts.scatter(sample, names, flags, np.array(self.quantiles)),
        )


def gaps_between(
    table: MemoryTable, pair: Sequence[str], quantiles: Sequence[Sequence[float]]
) -> LazyArray:
    """How far apart each row's two percentiles are. NaN where either value is extreme or missing."""
    scales = []
    for knots in quantiles:
        distinct, place = np.unique(knots, return_inverse=True)
        scales.append((distinct, np.bincount(place, SHARES) / np.bincount(place)))

    def gaps(rows: slice | Ints) -> Floats:
        first, second = (
            np.interp(table.column(name).floats(rows), *scale, np.nan, np.nan)
            for name, scale in zip(pair, scales, strict=True)
        )
        return np.asarray(np.abs(first - second))

    return LazyArray(gaps, table.row_count)
