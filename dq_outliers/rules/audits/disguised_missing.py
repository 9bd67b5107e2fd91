"""The audit for values that stand for missing ones. `placeholders.py` recognises them."""

from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.predicates import IsIn
from dq_outliers.engines.table import Flags, LocalTable, Table, union
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Bools, Ints, true_positions
from dq_outliers.rules import charts
from dq_outliers.rules.audits.placeholders import Suspect, find_placeholders
from dq_outliers.rules.base import Precedence, RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Scalar

_MAX_COLUMNS_IN_MESSAGE = 20
"""Columns named for each placeholder. More tell more, and make the message longer."""

# A possible placeholder zero is confirmed if it comes with another column's certain one. Raising a
# minimum or lowering a maximum flags fewer real zeros, and misses more placeholders.
_MIN_CERTAIN_ZEROS = 10
"""The zeros that the other column needs."""
_MIN_OVERLAP = 0.97
"""The share of those rows in which this column must be zero too."""
_MAX_ZERO_SHARE = 0.7
"""A column with more zeros than this overlaps with anything."""
_MAX_OVERLAP_P_VALUE = 1e-6
"""The probability of a complete overlap, were the columns independent."""


class DisguisedMissing(RowRule, TableRule):
    """Flags codes that stand for "unknown": -999, an impossible 0, 1900-01-01, "N/A".

    A number or date is a code if it repeats far from all other values; a customary one needs
    less. Zero is a code where the other values keep well clear of it, or where it comes in the
    same rows as another column's code. A spike at the mean of the others is a filled gap. Zeros
    among small counts and amounts, and ordinary modes, are left alone.

    >>> table = pd.DataFrame({"celsius": [12.5, 14.0, -999, 13.1, 11.8, -999, 15.2, 12.9]})
    >>> Suite([DisguisedMissing()]).validate(table).results[0].message
    '-999 seems to stand for missing in `celsius` (2 times).'
    """

    precedence = Precedence.STRUCTURE

    codes: list[Scalar] = Field(default=[], description="Values that always stand for missing.")
    allow: list[Scalar] = Field(default=[], description="Values that never do.")

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Find each column's placeholders, add `codes`, and flag the rows that hold any."""
        rows = table.fetch(names)
        flags: dict[str, Flags] = {}
        counts_by_value: dict[Any, dict[str, int]] = {}
        for name, placeholders in _placeholders_by_column(rows, names).items():
            if not placeholders and not self.codes:
                continue
            is_flagged, counts = self._match(rows, name, [*placeholders, *self.codes])
            for value, count in counts.items():
                counts_by_value.setdefault(value, {})[name] = count
            if counts:
                flags[name] = rows.flag_rows(true_positions(is_flagged))
        if not flags:
            return Finding("counted", names, "No value seems to stand for missing.", rows.row_count)
        evidence = [
            {"column": name, "value": value, "count": count}
            for value, by_column in counts_by_value.items()
            for name, count in by_column.items()
        ]
        first = next(iter(flags))
        return Finding(
            "counted",
            list(flags),
            wording.clauses([_clause(value, counts) for value, counts in counts_by_value.items()]),
            rows.row_count,
            union(list(flags.values())),
            {"codes": evidence},
            chart=charts.Series(rows, first, flags[first]),
            blame=BlameByRows.of_columns(flags),
        )

    def _match(
        self, table: LocalTable, name: str, values: list[Any]
    ) -> tuple[Bools, dict[Any, int]]:
        """The rows that hold any of these values but none in `allow`, and the count of each found."""
        is_allowed = np.zeros(table.row_count, bool)
        for value in self.allow:
            is_allowed |= _holds(table, name, value)
        is_flagged, counts = np.zeros(table.row_count, bool), {}
        for value in values:
            is_new = _holds(table, name, value) & ~is_flagged & ~is_allowed
            if is_new.any():
                counts[value] = int(is_new.sum())
                is_flagged |= is_new
        return is_flagged, counts


def _clause(value: Any, count_by_column: dict[str, int]) -> str:
    columns = [
        f"{wording.named(name)} ({wording.counted(count, 'time')})"
        for name, count in count_by_column.items()
    ]
    listed = wording.listed(columns, _MAX_COLUMNS_IN_MESSAGE)
    return f"{wording.cell(value)} seems to stand for missing in {listed}"


def _holds(table: LocalTable, name: str, value: object) -> Bools:
    try:
        return table.meets(IsIn(name, (value,)))
    except PreconditionFailed:  # a code of another type cannot be in this column
        return np.zeros(table.row_count, bool)


def _placeholders_by_column(table: LocalTable, names: list[str]) -> dict[str, list[Any]]:
    """Each column's certain placeholders, and zero where another column confirms it."""
    found = table.each(lambda name: find_placeholders(table, name), names)
    suspects = dict(zip(names, found, strict=True))
    placeholders = {name: [one.value for one in suspects[name] if one.is_certain] for name in names}
    unconfirmed = [name for name in names if not all(one.is_certain for one in suspects[name])]
    if unconfirmed:
        certain_zeros = _rows_of_certain_zeros(table, suspects)
        for name in unconfirmed:
            if _zeros_overlap(table.column(name).floats() == 0, certain_zeros):
                placeholders[name].append(0)
    return placeholders


def _rows_of_certain_zeros(table: LocalTable, known: dict[str, list[Suspect]]) -> list[Ints]:
    """For each column in which zero is surely a placeholder, judged or not, the rows that hold it."""
    rows = []
    for name in table.names:
        if table.type_of(name).kind != "number":
            continue
        is_zero = table.column(name).floats() == 0
        if is_zero.sum() < _MIN_CERTAIN_ZEROS:
            continue
        suspects = known[name] if name in known else find_placeholders(table, name)
        if Suspect(0, is_certain=True) in suspects:
            rows.append(true_positions(is_zero))
    return rows


def _zeros_overlap(is_zero: Bools, certain_zeros: list[Ints]) -> bool:
    """Whether a column is nearly always zero in one of these sets of rows, and not by chance."""
    zero_share = float(is_zero.mean())
    return zero_share < _MAX_ZERO_SHARE and any(
        is_zero[rows].mean() > _MIN_OVERLAP and zero_share ** len(rows) < _MAX_OVERLAP_P_VALUE
        for rows in certain_zeros
    )
