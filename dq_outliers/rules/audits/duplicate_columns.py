"""The audit for columns that copy another. `copies.py` finds the copies that are not exact."""

from collections import defaultdict
from collections.abc import Hashable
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

EqualSets = dict[tuple[str, ...], Bools]
"""Sets of equal columns, and in which groups of rows they are equal."""

_MAX_COMPARED_DIRECTLY = 4
"""Up to so many columns with one cheap signature are compared without a thorough one.

Higher compares more pairs; lower computes more thorough signatures.
"""
_NEAR_COPY_ROWS = 15
"""Columns that differ in so few rows of a good batch are learned as copies, and not audited.

Lower raises an alarm when a batch happens to have none that differ; higher audits fewer columns.
"""
_NEAR_COPY_AGREEMENT_BOUNDS = (0.8, 0.995)
"""Limits on the agreement that this asks of a small batch and a large one, with the same trade-off."""
_MIN_BATCHES_FOR_ODD_ONE = 3
"""Copies in just one of so many batches are its fault. Of two batches, neither is the odd one."""


class _Bucket(NamedTuple):
    """Columns that may be equal within one group of rows."""

    group: int
    members: list[str]


class _InexactCopy(NamedTuple):
    copy: Copy
    group_label: str | None
    """The first group in which it is a copy, if there are groups."""

    def clause(self) -> str:
        """The finding in words."""
        where = "" if self.group_label is None else f" where {self.group_label}"
        return self.copy.clause() + where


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
        """Find the sets of equal columns on the engine, and then any inexact copies in memory."""
        if table.groups.sizes.max() < 2:
            raise TooFew("One row cannot show whether columns are copies.")
        sets = _equal_sets(table, names)
        if not self.constants:
            sets = _without_constants(table, sets)
        inexact = self._inexact_copies(table, names, sets)
        if not sets and not inexact:
            message = f"None of {len(names):,} columns is a copy of another."
            return Finding("clean", names, message, table.row_count)
        clauses = [
            f"{wording.names(copies)} {wording.agreeing(len(copies), 'is a copy', 'are copies')}"
            f" of {wording.named(original)}{in_groups(table, is_equal)}"
            for (original, *copies), is_equal in sets.items()
        ]
        clauses += [one.clause() for one in inexact]
        column_sets = [list(members) for members in sets]
        column_sets += [[one.copy.original, one.copy.copy] for one in inexact]
        involved = {name for members in column_sets for name in members}
        evidence: dict[str, Any] = {"groups": column_sets}
        if inexact:
            evidence["copies"] = [one.copy._asdict() for one in inexact]
        return Finding(
            "breach",
            [name for name in names if name in involved],
            wording.clauses(clauses),
            table.row_count,
            evidence=evidence,
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """Record which of a batch's columns are equal, or nearly."""
        return [NearCopies()]

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """Propose the audit for the columns that vary, less those that nearly copy another.

        Columns that differ in only a few rows may well be equal throughout the next batch.
        """
        names = [name for name, column in baseline.columns.items() if column.varies]
        near = [_copies_among(names, batch.get(NearCopies()).near) for batch in baseline.batches]
        with_copies = [copies for copies in near if copies]
        is_one_batch_at_fault = len(near) >= _MIN_BATCHES_FOR_ODD_ONE and len(with_copies) == 1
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

    def _inexact_copies(
        self, table: Table, names: list[str], sets: EqualSets
    ) -> list[_InexactCopy]:
        """The copies that `match` and `min_agreement` add to the `sets` of equal columns."""
        if self.match == "exact" and self.min_agreement == 1:
            return []
        rows = table.fetch(names)
        exact_copies = {
            name for members, is_equal in sets.items() if is_equal.all() for name in members[1:]
        }
        searched = [name for name in names if name not in exact_copies]
        found: dict[tuple[str, str], _InexactCopy] = {}
        for group, part in enumerate(rows.split_groups()):
            for copy in find_copies(part, searched, self.match, self.min_agreement):
                pair = copy.original, copy.copy
                is_reported = pair in found or any(set(pair) <= set(members) for members in sets)
                if not is_reported:
                    found[pair] = _InexactCopy(copy, rows.groups.label(group) if self.by else None)
        return list(found.values())


def _equal_sets(table: Table, names: list[str]) -> EqualSets:
    """Bucket the columns by a cheap signature and a thorough one, and compare within each bucket."""
    buckets = [_Bucket(group, names) for group in np.flatnonzero(table.groups.sizes > 1).tolist()]
    buckets = _split_by_signature(table, buckets, thorough=False)
    small = [bucket for bucket in buckets if len(bucket.members) <= _MAX_COMPARED_DIRECTLY]
    large = [bucket for bucket in buckets if len(bucket.members) > _MAX_COMPARED_DIRECTLY]
    sets = _compare_within(table, small + _split_by_signature(table, large, thorough=True))
    position = {name: at for at, name in enumerate(names)}
    return {members: sets[members] for members in sorted(sets, key=lambda one: position[one[0]])}


def _split_by_signature(table: Table, buckets: list[_Bucket], thorough: bool) -> list[_Bucket]:
    """Smaller buckets, whose columns share a kind and a signature. A column left alone is dropped."""
    names = list(dict.fromkeys(name for bucket in buckets for name in bucket.members))
    answers = table.each(table.get, [Signature(name, thorough) for name in names])
    signatures = dict(zip(names, answers, strict=True))
    kinds = {name: table.type_of(name).kind for name in names}
    alike: dict[tuple[int, str, Hashable], list[str]] = defaultdict(list)
    for group, members in buckets:
        for name in members:
            alike[group, kinds[name], signatures[name][group]].append(name)
    return [_Bucket(group, members) for (group, _, _), members in alike.items() if len(members) > 1]


def _compare_within(table: Table, buckets: list[_Bucket]) -> EqualSets:
    """Compare each bucket's first column with the others, and repeat on those that differ from it."""
    sets: EqualSets = defaultdict(lambda: np.zeros(len(table.groups), bool))
    while buckets:
        pairs = list(
            dict.fromkeys((members[0], name) for _, members in buckets for name in members[1:])
        )
        answers = table.each(table.get, [DifferingCount(*pair) for pair in pairs])
        differing_rows = dict(zip(pairs, answers, strict=True))
        remaining = []
        for group, (first, *others) in buckets:
            equal = [name for name in others if differing_rows[first, name][group] == 0]
            unequal = [name for name in others if differing_rows[first, name][group] > 0]
            if equal:
                sets[first, *equal][group] = True
            if len(unequal) > 1:
                remaining.append(_Bucket(group, unequal))
        buckets = remaining
    return sets


def _without_constants(table: Table, sets: EqualSets) -> EqualSets:
    """The sets, in only those groups where their columns vary."""
    varies = table.each(table.get, [Varies(members[0]) for members in sets])
    narrowed = {
        members: sets[members] & in_group for members, in_group in zip(sets, varies, strict=True)
    }
    return {members: is_equal for members, is_equal in narrowed.items() if is_equal.any()}


class CopySets(NamedTuple):
    """Sets of columns that are equal in nearly all rows, and those that are in all."""

    near: list[set[str]]
    exact: list[set[str]]


@dataclass(frozen=True)
class NearCopies(Statistic[CopySets]):
    """The columns of a batch that copy one another."""

    def derive(self, table: Table) -> CopySets:
        """Run the audit on the batch, and read the sets from its evidence."""
        agreement = float(
            np.clip(1 - _NEAR_COPY_ROWS / table.row_count, *_NEAR_COPY_AGREEMENT_BOUNDS)
        )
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
