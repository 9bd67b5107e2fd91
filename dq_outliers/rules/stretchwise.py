"""Judges the rows in their order, and a file that is too long for memory in stretches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import NotApplicable
from dq_outliers.rules.finding import Finding


def in_row_order(
    table: Table,
    names: Sequence[str],
    order_by: Sequence[str] | None,
    judge: Callable[[LocalTable], Finding],
) -> Finding:
    """For a fault that only shows in neighbouring rows. It does not apply where rows have none."""
    if order_by:
        return judge(table.fetch(names, order_by))
    if not table.has_order:
        raise NotApplicable("These rows have no order. Give this rule `order_by`.", "table")
    return stretch_by_stretch(table, names, judge)


def stretch_by_stretch(
    table: Table, names: Sequence[str], judge: Callable[[LocalTable], Finding]
) -> Finding:
    """One finding for all of a table's `stretches`, told through that with the most flagged rows."""
    findings = map(judge, table.stretches(names))
    worst = next(findings)
    count, evaluated, flagged = 1, worst.evaluated, worst.flagged
    for finding in findings:  # only the worst is kept, as each holds its rows
        count, evaluated, flagged = (
            count + 1,
            evaluated + finding.evaluated,
            flagged + finding.flagged,
        )
        worst = finding if finding.flagged > worst.flagged else worst
    if count == 1:
        return worst
    if not flagged or worst.flags is None:
        message = f"Nothing was found in {evaluated:,} rows, taken in {count:,} stretches."
        return Finding(worst.verdict, worst.columns, message, evaluated)
    note = f"That is the worst of {count:,} stretches, with {flagged:,} rows flagged in all."
    flags = replace(worst.flags, count=flagged)
    return replace(worst, evaluated=evaluated, flags=flags, notes=[*worst.notes, note])
