"""Tries rules on the history itself, so that one bad batch is reported and blinds nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.learning.history import Seen
from dq_outliers.learning.lessons import FEWEST_VALUES, Lesson
from dq_outliers.rules.base import Rule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.judging import judge
from dq_outliers.rules.usual import UsualRule

_REHEARSED_ROWS = 100_000
_FEWEST_BATCHES_TO_DOUBT_ONE = 3


class Rehearsal:
    def __init__(self, tables: Mapping[str, MemoryTable]) -> None:
        self.tables = tables
        self._heads = {
            label: table.take(np.arange(_REHEARSED_ROWS))
            if table.row_count > _REHEARSED_ROWS
            else table
            for label, table in tables.items()
        }
        self.doubts: dict[str, list[str]] = {}
        """For each batch that is unlike the others, how it differs."""

    def breaches(self, rule: Rule) -> dict[str, Finding]:
        found = {}
        for label, table in self._heads.items():
            if finding := _breach(rule, table):
                found[label] = finding
        return found

    def holds(self, rule: Rule) -> bool:
        """Whether the good batches keep a rule. If only a few do not, they are in doubt."""
        breaches = self.breaches(rule)
        if len(breaches) > len(self.tables) / 3:
            return False
        for label, finding in breaches.items():
            self._doubt(label, finding)
        return True

    def learned(
        self, learn: Callable[[Sequence[Seen], float], Lesson], column: list[Seen], alpha: float
    ) -> Rule | None:
        """The rule, learned without the oddest batch if the others' rule would surely stop it."""
        rule, odd = learn(column, alpha)
        for _ in range(1 + len(column) // 50 if len(column) >= _FEWEST_BATCHES_TO_DOUBT_ONE else 0):
            others = column[:odd] + column[odd + 1 :]
            if sum(seen.present for seen in others) < FEWEST_VALUES:
                break
            without, next_odd = learn(others, alpha)
            sure = (
                without.model_copy(update={"alpha": alpha**2})
                if isinstance(without, UsualRule)
                else without
            )
            if sure is None or not (finding := _breach(sure, column[odd].table)):
                break
            self._doubt(column[odd].label, finding)
            column, rule, odd = others, without, next_odd
        return rule

    def _doubt(self, label: str, finding: Finding) -> None:
        # The reason goes into the suite, which holds no raw values.
        self.doubts.setdefault(label, []).append(wording.printable(finding.message))


def _breach(rule: Rule, table: MemoryTable) -> Finding | None:
    with wording.redacting(True):
        return next(
            (found for _, found in judge([rule], table) if rule.status(found) == "fail"), None
        )
