import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.finding import Finding


class FileStructure(TableRule):
    """Reports rows with too few or too many fields, and header names that repeat.

    A suite adds this rule by itself when the reader found either. List it only to lower its
    severity.

    >>> table = pd.DataFrame([[1, 2]], columns=["a", "a"])
    >>> Suite([FileStructure()]).validate(table).results[0].message
    '2 columns are named `a`.'
    """

    reach = "engine"
    precedence = 0

    def judge(self, table: Table, names: list[str]) -> Finding:
        repeated = {**table.repeated, **table.notes.repeated}
        clauses = [f"{count} columns are named {wording.named(n)}" for n, count in repeated.items()]
        fields, flags = dict(map(tuple, table.notes.ragged)), None  # type: ignore[arg-type, var-annotated]
        if fields and isinstance(table, MemoryTable):
            lines = table.frame.index[table.in_root(np.arange(table.row_count))]
            # If the index no longer holds the lines, the rows cannot be told but the fault stands.
            if table.row_names.noun != "row":
                flags = table.flags(np.flatnonzero(lines.isin(list(fields))))
                fields = {line: fields[line] for line in table.frame.index[flags.rows]}
        if fields:
            line, count = next(iter(fields.items()))
            clauses.append(
                f"{wording.counted(len(fields), 'row')}"
                f" {wording.agreeing(len(fields), 'does', 'do')} not match"
                f" the header's {table.notes.width:,} fields: line {line:,} has {count:,}"
            )
        if not clauses:
            return Finding(
                "clean", [], "The rows match the header, and no name repeats.", table.row_count
            )
        evidence = {"repeated": repeated, "lines": list(fields)[:100]}
        return Finding(
            "breach", list(repeated), wording.clauses(clauses), table.row_count, flags, evidence
        )
