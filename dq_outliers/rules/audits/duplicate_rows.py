from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.row_statistics import RepeatedRows
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import NotApplicable
from dq_outliers.history.baseline import Baseline, ColumnHistory
from dq_outliers.history.movement import Movement
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedRule, Proposal

_SAMPLE, _GLANCE = 20_000, 1000
_RARELY = 0.02
_FEWEST_KEYS = 200
"""Fewer values may all differ by chance."""
_MOST_KEY_LENGTHS = 2
"""Text with more different lengths is names or comments, which may repeat some day."""
_BY_CHANCE = "The rows hold so few values that they may repeat by chance."


class DuplicateRows(RowRule, LearnedRule, TableRule):
    """Flags rows that repeat an earlier one, in all columns or in the `columns` of a key.

    The first of each set is not flagged, so `split` keeps one. Missing cells are equal.

    >>> table = pd.DataFrame({"id": [7, 8, 7], "kg": [60, 72, 61]})
    >>> Suite([DuplicateRows(columns=["id"])]).validate(table).results[0].rows
    [2]
    """

    unless_by_chance: bool = Field(
        default=False,
        description="Skip tables whose repeated rows hold so few values that chance explains them.",
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        whole = table.fetch(names)
        by_chance = self.unless_by_chance and _pairs_by_chance(whole, names) >= 1
        repeated_rows = RepeatedRows(tuple(names))
        # A sample often has a repeat already, which spares the search.
        if by_chance and len(whole.at_most(_SAMPLE).get(repeated_rows).rows):
            raise NotApplicable(_BY_CHANCE)
        rows, first_rows, counts = whole.get(repeated_rows)
        if by_chance and len(rows):
            raise NotApplicable(_BY_CHANCE)
        is_later = rows != first_rows
        flags = whole.flag_rows(rows[is_later], counts[is_later].astype(np.float32))
        what = f"an earlier row's {wording.names(names)}" if self.columns else "an earlier row"
        if not flags.count:
            return Finding(
                "counted",
                names,
                f"None of {whole.row_count:,} rows repeats {what}.",
                whole.row_count,
            )
        if self.unless_by_chance:
            some = whole.take(rows[is_later]).at_most(_GLANCE)
            given = [name for name in names if 2 * some.non_null_count(name)[0] >= some.row_count]
            if _pairs_by_chance(whole, given) > _RARELY * flags.count:
                raise NotApplicable(_BY_CHANCE)
        worst = int(rows[is_later][flags.worst(1)[0]])
        original = int(first_rows[is_later][flags.worst(1)[0]])
        message = (
            f"{flags.count:,} of {whole.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'repeats', 'repeat')} {what};"
            f" {whole.row_name(worst)} repeats"
            f" {whole.row_name(original)}."
        )
        return Finding(
            "counted",
            names,
            message,
            whole.row_count,
            flags,
            {"repeated_sets": len(rows) - flags.count},
            blame=BlameByRows(always=names if self.columns else []),
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """Whether the rule could be run on batches like this one."""
        return [IsAtHand()]

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """For the first column that looks like a key, unless an engine would have to send it all."""
        if not all(batch.get(IsAtHand()) for batch in baseline.batches):
            return []
        key = next(filter(_is_key, baseline.columns.values()), None)
        return [Proposal(cls(columns=[key.name]))] if key else []


@dataclass(frozen=True)
class IsAtHand(Statistic[bool]):
    """Whether a batch was in memory."""

    def derive(self, table: Table) -> bool:
        """With no query."""
        return table.local is not None


def _is_key(column: ColumnHistory) -> bool:
    """Whether every row has a value of its own, and not by mere chance."""
    is_unique = all(
        one.facts.top_count == 1 and one.facts.non_null_count == one.batch.row_count
        for one in column.batches
    )
    if not is_unique or column.with_values is None or column.non_null_count < _FEWEST_KEYS:
        return False
    if column.kind == "text" and column.movement is None:
        return column.batches[0].facts.labels.lengths <= _MOST_KEY_LENGTHS
    return column.kind == "number" and column.movement is Movement.IDENTIFIER


def _pairs_by_chance(table: LocalTable, names: list[str]) -> float:
    """How many pairs of rows would be equal by chance, going by the three most varied columns."""
    sample, pairs = table.at_most(_SAMPLE), table.row_count**2 / 2
    agree: list[float] = []
    for name in names:
        counts = np.bincount(sample.column(name).codes().codes + 1)
        agree.append(((counts * (counts - 1.0)).sum() + 1) / sample.row_count**2)
        if np.prod(sorted(agree)[:3]) * pairs < _RARELY:  # further columns could only lower it
            break
    return float(np.prod(sorted(agree)[:3]) * pairs)
