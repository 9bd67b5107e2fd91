from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.statistics import DifferingCount, Signature, Statistic, Varies
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline
from dq_outliers.numerics.arrays import Bools
from dq_outliers.rules.audits.copies import Copy, find_copies
from dq_outliers.rules.base import GroupedRule, Precedence, TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import in_groups
from dq_outliers.rules.learning import LearnedRule, Proposal, propose_if_kept, replay

Sets = dict[tuple[str, ...], Bools]
"""Sets of equal columns, and in which groups of rows they are equal."""

_FEW = 4
_DIFFERING_ROWS, _AGREEMENT_BOUNDS = 15, (0.8, 0.995)
"""Columns that differ in so few rows of a good batch, within these shares, are learned as copies.
With fewer, some batch would have none that differ."""


class DuplicateColumns(GroupedRule, LearnedRule, TableRule):
    """Finds groups of columns that are equal, or are copies in disguise.

    Missing cells are equal to each other, and text is never equal to a number. `match` and
    `min_agreement` widen the search to copies in other units, under other labels, or with a few
    cells changed; those need the values in memory.

    >>> table = pd.DataFrame({"a": [1, 2, None], "b": [1, 2, None], "c": [1, 2, 3]})
    >>> Suite([DuplicateColumns()]).validate(table).results[0].message
    '`b` is a copy of `a`.'
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE
    fewest_columns = 2

    match: Literal["exact", "units", "labels", "any"] = Field(
        default="exact",
        description="`units` also finds a * x + b; `labels` also finds values renamed one for"
        " one; `any` finds both.",
    )
    min_agreement: float = Field(
        default=1.0, gt=0.5, le=1, description="The share of rows in which a copy must agree."
    )
    constants: bool = Field(
        default=True, description="Whether constant and empty columns count too."
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        if table.groups.sizes.max() < 2:
            raise TooFew("One row cannot show whether columns are copies.")
        sets = _equal_sets(table, names)
        if not self.constants:
            varies = table.each(lambda members: table.get(Varies(members[0])), list(sets))
            sets = {
                m: equal for m, v in zip(sets, varies, strict=True) if (equal := sets[m] & v).any()
            }
        clauses = [
            f"{wording.names(members[1:])}"
            f" {wording.agreeing(len(members) - 1, 'is a copy', 'are copies')}"
            f" of {wording.named(members[0])}{in_groups(table, equal)}"
            for members, equal in sets.items()
        ]
        copies = self._loose(table, names, sets)
        clauses += [clause for _, clause in copies]
        groups = [*map(list, sets), *([copy.original, copy.copy] for copy, _ in copies)]
        if not groups:
            return Finding(
                "clean",
                names,
                f"None of {len(names):,} columns is a copy of another.",
                table.row_count,
            )
        guilty = {name for members in groups for name in members}
        evidence: dict[str, Any] = {"groups": groups}
        if copies:
            evidence["copies"] = [copy._asdict() for copy, _ in copies]
        return Finding(
            "breach",
            [n for n in names if n in guilty],
            wording.clauses(clauses),
            table.row_count,
            evidence=evidence,
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """The columns that are equal, or nearly."""
        return [NearCopies()]

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """For the columns that vary, less those that nearly copy another.

        Columns that differ in only a few rows may well be equal throughout the next batch.
        """
        names = [name for name, column in baseline.columns.items() if column.varies]
        near = [_copies_among(names, batch.get(NearCopies()).near) for batch in baseline.batches]
        is_one_batch_at_fault = len(near) > 2 and sum(map(bool, near)) == 1
        if not is_one_batch_at_fault:
            copies = set().union(*near)
            names = [name for name in names if name not in copies]
        if len(names) < 2:
            return []
        return propose_if_kept(
            cls(columns=names),
            baseline,
            lambda batch: bool(_copies_among(names, batch.get(NearCopies()).exact)),
        )

    def _loose(self, table: Table, names: list[str], sets: Sets) -> list[tuple[Copy, str]]:
        if self.match == "exact" and self.min_agreement == 1:
            return []
        rows = table.fetch(names)
        found: dict[tuple[str, str], tuple[Copy, str]] = {}
        known = {name for members, equal in sets.items() if equal.all() for name in members[1:]}
        for group, part in enumerate(rows.split_groups()):
            for copy in find_copies(
                part, [n for n in names if n not in known], self.match, self.min_agreement
            ):
                where = f" where {rows.groups.label(group)}" if self.by else ""
                if not any({copy.original, copy.copy} <= set(members) for members in sets):
                    found.setdefault((copy.original, copy.copy), (copy, copy.clause() + where))
        return list(found.values())


def _equal_sets(table: Table, names: list[str]) -> Sets:
    """Sort the columns by signatures, and then compare only those that share one."""
    judged = np.flatnonzero(table.groups.sizes > 1).tolist()
    buckets = [(group, names) for group in judged]
    for thorough in (False, True):
        # A few columns are cheaper to compare outright than to sign.
        crowded = [
            (group, members) for group, members in buckets if not thorough or len(members) > _FEW
        ]
        asked = list(dict.fromkeys(name for _, members in crowded for name in members))
        signatures = dict(
            zip(
                asked,
                table.each(table.get, [Signature(name, thorough) for name in asked]),
                strict=True,
            )
        )
        kinds = {name: table.type_of(name).kind for name in asked}
        sorted_out: dict[Any, list[str]] = defaultdict(list)
        for group, members in crowded:
            for name in members:
                sorted_out[group, kinds[name], signatures[name][group]].append(name)
        buckets = [bucket for bucket in buckets if thorough and len(bucket[1]) <= _FEW]
        buckets += [(key[0], members) for key, members in sorted_out.items() if len(members) > 1]
    sets: Sets = defaultdict(lambda: np.zeros(len(table.groups), bool))
    while buckets:
        pairs = list({(members[0], name): None for _, members in buckets for name in members[1:]})
        apart = dict(
            zip(
                pairs, table.each(table.get, [DifferingCount(*pair) for pair in pairs]), strict=True
            )
        )
        left = []
        for group, (first, *others) in buckets:
            if same := [name for name in others if not apart[first, name][group]]:
                sets[first, *same][group] = True
            left.append((group, [name for name in others if apart[first, name][group]]))
        buckets = [(group, members) for group, members in left if len(members) > 1]
    place = {name: at for at, name in enumerate(names)}
    return dict(sorted(sets.items(), key=lambda item: place[item[0][0]]))


class CopySets(NamedTuple):
    """Sets of columns that are equal in nearly all rows, and those that are in all."""

    near: list[set[str]]
    exact: list[set[str]]


@dataclass(frozen=True)
class NearCopies(Statistic[CopySets]):
    """The columns of a batch that copy one another."""

    def derive(self, table: Table) -> CopySets:
        """From the evidence of the audit itself."""
        agreement = float(np.clip(1 - _DIFFERING_ROWS / table.row_count, *_AGREEMENT_BOUNDS))
        evidence = replay(DuplicateColumns(min_agreement=agreement, constants=False), table) or {}
        sets = [set(members) for members in evidence.get("groups", [])]
        exact = sets[: len(sets) - len(evidence.get("copies", []))]  # the inexact ones come last
        near: list[set[str]] = []
        for members in sets:  # two copies of one column are copies of each other
            joined = members.union(*(other for other in near if other & members))
            near = [*(other for other in near if not other & members), joined]
        return CopySets(near, exact)


def _copies_among(names: list[str], sets: list[set[str]]) -> set[str]:
    """Those of some columns that are in a set with an earlier one."""
    among = ([name for name in names if name in members] for members in sets)
    return {name for members in among for name in members[1:]}
