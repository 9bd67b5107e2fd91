"""The audit that reports what the reader found wrong with a file's layout."""

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.table import Table
from dq_outliers.rules.base import Precedence, TableRule
from dq_outliers.rules.finding import Finding

_MAX_LINES_IN_EVIDENCE = 100
"""Faulty lines that the evidence lists. More tell more, and make the result larger."""


class FileStructure(TableRule):
    """Reports rows with too few or too many fields, a row of totals, and repeated header names.

    A suite adds this rule by itself when the reader found any. List it only to lower its
    severity.

    >>> table = pd.DataFrame([[1, 2]], columns=["a", "a"])
    >>> Suite([FileStructure()]).validate(table).results[0].message
    '2 columns are named `a`.'
    """

    execution = "pushdown"
    precedence = Precedence.ALIGNMENT

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Report the reader's notes, and flag the rows that came from faulty lines."""
        repeated = {**table.repeated, **table.notes.repeated}
        clauses = [
            f"{count} columns are named {wording.named(name)}" for name, count in repeated.items()
        ]
        faults, flags = _faults_by_line(table.notes), None
        # If the index no longer holds the lines, no row can be flagged but the faults stand.
        rows = table.local
        if faults and rows and rows.row_names.has_lines:
            lines = rows.row_names.numbers(rows.in_root(np.arange(rows.row_count)))
            is_faulty = np.isin(lines, list(faults))
            flags = rows.flag_rows(np.flatnonzero(is_faulty))
            faults = {line: faults[line] for line in lines[is_faulty].tolist()}
        clauses += faults.values()
        if not clauses:
            return Finding(
                "clean", [], "The rows match the header, and no name repeats.", table.row_count
            )
        evidence = {"repeated": repeated, "lines": list(faults)[:_MAX_LINES_IN_EVIDENCE]}
        return Finding(
            "breach",
            list(repeated),
            wording.capitalised(wording.clauses(clauses)),
            table.row_count,
            flags,
            evidence,
        )


def _faults_by_line(notes: FileNotes) -> dict[int, str]:
    """A clause for each line that has the wrong number of fields, or is a row of totals."""
    faults = {
        line: f"line {line:,} has {wording.counted(count, 'field')},"
        f" not the header's {notes.width:,}"
        for line, count in notes.ragged
    }
    if notes.totals:
        faults[notes.totals] = f"line {notes.totals:,} is a row of totals, which is no data"
    return faults
