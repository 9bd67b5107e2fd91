import numpy as np
import pandas as pd
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.layout import combined_codes
from dq_outliers.engines.memory import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.errors import NotSuited
from dq_outliers.numerics.arrays import Ints
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.finding import Finding


class DuplicateRows(RowRule, TableRule):
    """Flags rows that repeat an earlier one, in all columns or in the `columns` of a key.

    The first of each set is not flagged, so `split` keeps one. Missing cells are equal.

    >>> table = pd.DataFrame({"id": [7, 8, 7], "kg": [60, 72, 61]})
    >>> Suite([DuplicateRows(columns=["id"])]).validate(table).results[0].rows
    [2]
    """

    unless_by_chance: bool = Field(
        default=False,
        description="Skip tables whose columns have so few values that rows repeat by chance.",
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        whole = table.fetch(names)
        # Each column leaves fewer rows that might still repeat, and most tables soon have none.
        rows = _repeating_a_number(whole, names)
        codes = np.zeros(len(rows), int)
        for name in names if len(rows) else ():
            part = whole if len(rows) == whole.row_count else whole.part(rows)
            codes = combined_codes([part.column(name)], codes)
            repeats = np.bincount(codes)[codes] > 1
            rows, codes = rows[repeats], codes[repeats]
            if not len(rows):
                break
        _, first, place, counts = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        later = np.setdiff1d(np.arange(len(rows)), first, assume_unique=True)
        flags = whole.flags(rows[later], counts[place[later]].astype(float))
        what = f"an earlier row's {wording.names(names)}" if self.columns else "an earlier row"
        if not flags.count:
            return Finding(
                "counted",
                names,
                f"None of {whole.row_count:,} rows repeats {what}.",
                whole.row_count,
            )
        if self.unless_by_chance and not self._surprising(table, names):
            raise NotSuited("The columns have so few values that rows may repeat by chance.")
        worst = later[flags.worst(1)[0]]
        message = (
            f"{flags.count:,} of {whole.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'repeats', 'repeat')} {what};"
            f" {whole.row_name(int(rows[worst]))} repeats"
            f" {whole.row_name(int(rows[first[place[worst]]]))}."
        )
        return Finding(
            "counted",
            names,
            message,
            whole.row_count,
            flags,
            {"repeated_sets": len(counts)},
            at_fault=lambda row: names if self.columns else [],
        )

    @staticmethod
    def _surprising(table: Table, names: list[str]) -> bool:
        """Whether rows would all differ by chance, going by the three most varied columns."""
        sample = table.fetch(names).at_most(20_000)
        agree = []
        for name in names:
            counts = np.bincount(sample.column(name).codes().codes + 1)
            agree.append(((counts * (counts - 1.0)).sum() + 1) / sample.row_count**2)
        return bool(np.prod(sorted(agree)[:3]) * table.row_count**2 / 2 < 1)


def _repeating_a_number(table: MemoryTable, names: list[str]) -> Ints:
    """A first sieve, by a column of numbers that hardly repeat. Sorting takes less room than hashing."""
    for name in names:
        if table.type_of(name).kind == "number" and table.numbers(name).count[0] == table.row_count:
            glance = table.at_most(1000).column(name).raw()
            if len(np.unique(glance)) == len(glance):
                ordered = np.sort(values := table.column(name).raw())
                return np.flatnonzero(
                    pd.Index(values, copy=False).isin(ordered[1:][ordered[1:] == ordered[:-1]])
                )
    return np.arange(table.row_count)
