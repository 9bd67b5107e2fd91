"""The audit that reports what the reader found wrong with a file's layout."""

from dq_outliers import wording
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.predicates import RaggedRow
from dq_outliers.engines.table import Table
from dq_outliers.rules.base import Precedence, TableRule
from dq_outliers.rules.finding import Finding

_MAX_LINES_IN_EVIDENCE = 100
"""Faulty lines that the evidence lists. More tell more, and make the result larger."""


class FileStructure(TableRule):
    """Reports rows with too few or too many fields, a row of totals, and repeated header names.

    A suite adds this rule by itself when the reader found any. List it only to lower its
    severity. A row of totals is left out of the table, so no other rule judges it.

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
        if table.notes.ragged:
            flags = table.flag(RaggedRow())
            names_of_rows = flags.source.row_names
            if names_of_rows.has_lines and flags.count == len(flags.rows):  # of these rows only
                lines = {*names_of_rows.numbers(flags.rows).tolist(), table.notes.totals}
                faults = {line: clause for line, clause in faults.items() if line in lines}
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
        faults[notes.totals] = (
            f"{notes.place_name} {notes.totals:,} is a row of totals, which is no data"
        )
    return faults
