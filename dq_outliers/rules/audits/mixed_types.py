"""The audit for cells that are not of their column's type."""

from dq_outliers import wording
from dq_outliers.engines.table import Table, union
from dq_outliers.rules.base import Precedence, RowRule, TableRule, describe_mismatches
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding


class MixedTypes(RowRule, TableRule):
    """Flags cells that are text, or anything else, in a column of numbers or dates.

    Rules that judge such a column still judge its numbers, and warn of the rest.

    >>> table = pd.DataFrame({"cm": [170, 181, "5'4", 165]})
    >>> Suite([MixedTypes()]).validate(table).results[0].rows
    [2]
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Flag the rows that have a type mismatch in any of the columns."""
        by_column = {name: table.type_mismatches(name) for name in names}
        mismatches = {name: flags for name, flags in by_column.items() if flags is not None}
        if not mismatches:
            return Finding("counted", names, "Each column holds one type.", table.row_count)
        return Finding(
            "counted",
            list(mismatches),
            wording.clauses([describe_mismatches(table, name) or "" for name in mismatches]),
            table.row_count,
            union(list(mismatches.values())),
            {"cells": {name: flags.count for name, flags in mismatches.items()}},
            blame=BlameByRows.of_columns(mismatches),
        )
