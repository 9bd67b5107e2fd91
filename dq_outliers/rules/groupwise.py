"""Findings about groups: judging them one at a time, and saying which are meant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.table import LocalTable, Table, union
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.rules.blame import Blame
from dq_outliers.rules.finding import Finding, Scores


@dataclass(frozen=True)
class _JoinedScores(Scores):
    parts: Sequence[Scores]

    def compute(self) -> tuple[Ints, Floats]:
        rows, values = zip(*(part.compute() for part in self.parts), strict=True)
        return np.concatenate(rows), np.concatenate(values)


@dataclass(frozen=True)
class _BlameByGroup(Blame):
    findings: Sequence[Finding]

    def columns_of(self, rows: Ints) -> list[list[str]]:
        found: dict[int, list[str]] = {}
        for finding in self.findings:
            own = rows[np.isin(rows, finding.flags.rows if finding.flags else [])]
            if len(own):
                found.update(zip(own.tolist(), finding.columns_at_fault(own), strict=True))
        return [found[row] for row in rows.tolist()]


def group_by_group(table: LocalTable, judge: Callable[[LocalTable], Finding]) -> Finding:
    """One finding for all the groups, told through the group with the worst row."""
    groups = table.groups
    if not groups.by:
        return judge(table)
    found: dict[int, Finding] = {}
    unjudged: dict[int, TooFew] = {}
    for group, rows in enumerate(table.split_groups()):
        try:
            found[group] = judge(rows)
        except TooFew as reason:
            unjudged[group] = reason
    caveats = []
    if unjudged:
        first = min(unjudged)
        caveats.append(
            f"{wording.counted(len(unjudged), 'group')} could not be judged."
            f" Where {groups.label(first)}: {unjudged[first]}"
        )
    if not found:
        raise TooFew(caveats[0])
    flagged = {group: one.flags for group, one in found.items() if one.flags and one.flags.count}
    worst = max(flagged, key=lambda group: flagged[group].scores[:].max(), default=min(found))
    evaluated, flags = sum(one.evaluated for one in found.values()), union(list(flagged.values()))
    message, notes = f"None of {evaluated:,} rows is flagged within its group.", []
    if flags:
        message = (
            f"{flags.count:,} of {evaluated:,} rows"
            f" {wording.agreeing(flags.count, 'is', 'are')} flagged"
            f" within {wording.counted(len(flagged), 'group')}."
        )
        notes = [f"Where {groups.label(worst)}: {found[worst].message}", *found[worst].notes]
    return replace(
        found[worst],
        message=message,
        evaluated=evaluated,
        flags=flags,
        evidence={"group_count": len(groups), "worst_group": found[worst].evidence},
        caveats=caveats,
        notes=notes,
        blame=_BlameByGroup([found[group] for group in flagged]) if found[worst].blame else None,
        scores=_JoinedScores([one.scores for one in found.values() if one.scores]),
    )


def in_groups(table: Table, which: Bools) -> str:
    """Where a finding holds, as the end of a clause. Empty without groups."""
    if not table.groups.by:
        return ""
    others = int(which.sum()) - 1
    more = f" (and in {wording.counted(others, 'more group')})" if others else ""
    return f" where {table.groups.label(int(which.argmax()))}{more}"
