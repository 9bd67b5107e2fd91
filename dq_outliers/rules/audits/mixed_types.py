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
        strays = {name: found for name in names if (found := table.type_mismatches(name))}
        if not strays:
            return Finding("counted", names, "Each column holds one type.", table.row_count)
        return Finding(
            "counted",
            list(strays),
            wording.clauses([describe_mismatches(table, name) or "" for name in strays]),
            table.row_count,
            union(list(strays.values())),
            {"cells": {name: flags.count for name, flags in strays.items()}},
            blame=BlameByRows.of_columns(strays),
        )
