from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.predicates import IsIn
from dq_outliers.engines.table import LocalTable, Table, union
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Bools, true_positions
from dq_outliers.rules import charts
from dq_outliers.rules.audits.placeholders import Suspect, find_placeholders
from dq_outliers.rules.base import Precedence, RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Scalar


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
        rows = table.fetch(names)
        suspects = dict(
            zip(names, rows.each(lambda name: find_placeholders(rows, name), names), strict=True)
        )
        found = {name: [s.value for s in some if s.is_certain] for name, some in suspects.items()}
        doubtful = [name for name, some in suspects.items() if not all(s.is_certain for s in some)]
        for name in _zeros_in_company(rows, doubtful, suspects):
            found[name].append(0)
        parts, counts = {}, dict[Any, dict[str, int]]()
        for name, values in found.items():
            if not values and not self.codes:
                continue
            held = np.zeros(rows.row_count, bool)
            allowed = np.logical_or.reduce([held, *(_holds(rows, name, one) for one in self.allow)])
            for value in [*values, *self.codes]:
                if (cells := _holds(rows, name, value) & ~held & ~allowed).any():
                    counts.setdefault(value, {})[name] = int(cells.sum())
                    held |= cells
            if held.any():
                parts[name] = rows.flag_rows(true_positions(held))
        if not parts:
            return Finding("counted", names, "No value seems to stand for missing.", rows.row_count)
        clauses = [
            f"{wording.cell(value)} seems to stand for missing in "
            + wording.listed(
                [f"{wording.named(n)} ({wording.counted(c, 'time')})" for n, c in where.items()], 20
            )
            for value, where in counts.items()
        ]
        evidence = [
            {"column": n, "value": v, "count": c}
            for v, where in counts.items()
            for n, c in where.items()
        ]
        first = next(iter(parts))
        return Finding(
            "counted",
            list(parts),
            wording.clauses(clauses),
            rows.row_count,
            union(list(parts.values())),
            {"codes": evidence},
            chart=charts.Series(rows, first, parts[first]),
            blame=BlameByRows.of_columns(parts),
        )


def _holds(table: LocalTable, name: str, value: object) -> Bools:
    try:
        return table.meets(IsIn(name, (value,)))
    except PreconditionFailed:  # a code of another type cannot be in this column
        return np.zeros(table.row_count, bool)


def _zeros_in_company(
    table: LocalTable, doubtful: list[str], known: dict[str, list[Suspect]]
) -> list[str]:
    """Columns that are nearly always zero in the rows where another column's zero is a code."""
    if not doubtful:
        return []
    numeric = [name for name in table.names if table.type_of(name).kind == "number"]
    witnesses = [
        true_positions(zeros)
        for name in numeric
        if (zeros := table.column(name).floats() == 0).sum() >= 10
        and Suspect(0, True) in (known[name] if name in known else find_placeholders(table, name))
    ]
    return [
        name
        for name in doubtful
        if (zeros := table.column(name).floats() == 0).mean() < 0.7
        and any(
            zeros[rows].mean() > 0.97 and zeros.mean() ** len(rows) < 1e-6 for rows in witnesses
        )
    ]
