"""Findings about groups: judging them one at a time, and saying which are meant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.rules.finding import Finding, united


def group_by_group(table: MemoryTable, judge: Callable[[MemoryTable], Finding]) -> Finding:
    """One finding for all the groups, told through the group with the worst row."""
    if not table.groups.by:
        return judge(table)
    found: dict[int, Finding] = {}
    reasons: dict[int, str] = {}
    for group, part in enumerate(table.parts()):
        try:
            found[group] = judge(part)
        except TooFew as reason:
            reasons[group] = str(reason)
    caveats = [
        f"{wording.counted(len(reasons), 'group')} could not be judged."
        f" Where {table.groups.label(group)}: {reason}"
        for group, reason in list(reasons.items())[:1]
    ]
    if not found:
        raise TooFew(caveats[0])
    flagged = {group: one.flags for group, one in found.items() if one.flags and one.flags.count}
    worst = max(flagged, key=lambda group: flagged[group].badness[:].max(), default=min(found))
    evaluated, flags = sum(one.evaluated for one in found.values()), united(list(flagged.values()))
    message = f"None of {evaluated:,} rows is flagged within its group."
    if flags:
        message = (
            f"{flags.count:,} of {evaluated:,} rows"
            f" {wording.agreeing(flags.count, 'is', 'are')} flagged"
            f" within {wording.counted(len(flagged), 'group')}."
            f" Where {table.groups.label(worst)}: {found[worst].message}"
        )

    def scores() -> tuple[Ints, Floats]:
        rows, values = zip(*filter(None, (one.scores() for one in found.values())), strict=True)
        return np.concatenate(rows), np.concatenate(values)

    return replace(
        found[worst],
        message=message,
        evaluated=evaluated,
        flags=flags,
        evidence={"group_count": len(table.groups), "worst_group": found[worst].evidence},
        caveats=caveats,
        at_fault=lambda row: next(
            found[g].at_fault(row) for g, f in flagged.items() if row in f.rows
        ),
        scores=scores,
    )


def in_groups(table: Table, which: Bools) -> str:
    """Where a finding holds, as the end of a clause. Empty without groups."""
    if not table.groups.by:
        return ""
    others = int(which.sum()) - 1
    more = f" (and in {wording.counted(others, 'more group')})" if others else ""
    return f" where {table.groups.label(int(which.argmax()))}{more}"
