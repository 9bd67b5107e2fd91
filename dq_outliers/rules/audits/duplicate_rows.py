"""The audit for repeated rows and repeated keys."""

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.row_statistics import RepeatedRows
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import NotApplicable, TooManyCells
from dq_outliers.history.baseline import Baseline, ColumnHistory
from dq_outliers.history.movement import Movement
from dq_outliers.numerics.arrays import Ints
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedRule, Proposal

_SAMPLE_ROWS = 20_000
"""The sample that shows how often values agree. Larger tells rarer agreement apart, and is slower."""
_REPEATS_SAMPLE_ROWS = 1000
"""The sample of repeated rows that shows which columns they fill. Larger is steadier, and slower."""
_MIN_FILLED_SHARE = 0.5
"""A column tells repeated rows apart only if it has values in this share of them.

Higher excuses more repeats as chance; lower flags rows that are equal only in being nearly empty.
"""
_MAX_CHANCE_SHARE = 0.02
"""Repeats are excused if chance explains more than this share. Higher flags more innocent rows."""
_INDEPENDENT_COLUMNS = 3
"""So many of the most varied columns are taken to be independent.

More understate chance where columns are related; fewer excuse real duplicates.
"""
_MIN_KEY_VALUES = 200
"""Values needed to learn a key. Lower takes chance uniqueness for a key; higher learns fewer."""
_MAX_KEY_LENGTHS = 2
"""Different lengths that a text key may have. Higher takes names or comments for keys."""
_BY_CHANCE = "The rows hold so few values that they may repeat by chance."
"""The reason given when `unless_by_chance` skips a table."""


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
        """Flag every row of a set of equal ones but the first. Larger sets score worse."""
        try:
            rows = table.fetch(names)
        except TooManyCells:
            if self.unless_by_chance:
                raise
            return self._judge_in_engine(table, names)
        expects_repeats = self.unless_by_chance and _expected_equal_pairs(rows, names) >= 1
        statistic = RepeatedRows(tuple(names))
        # A sample often has a repeat already, which spares the search.
        if expects_repeats and len(rows.at_most(_SAMPLE_ROWS).get(statistic).rows):
            raise NotApplicable(_BY_CHANCE)
        repeats = rows.get(statistic)
        if expects_repeats and len(repeats.rows):
            raise NotApplicable(_BY_CHANCE)
        is_later = repeats.rows != repeats.first_rows
        flags = rows.flag_rows(repeats.rows[is_later], repeats.counts[is_later].astype(np.float32))
        what = self._what_repeats(names)
        if not flags.count:
            message = f"None of {rows.row_count:,} rows repeats {what}."
            return Finding("counted", names, message, rows.row_count)
        if self.unless_by_chance and _chance_explains(rows, names, repeats.rows[is_later]):
            raise NotApplicable(_BY_CHANCE)
        worst = flags.worst(1)[0]
        duplicate = int(repeats.rows[is_later][worst])
        original = int(repeats.first_rows[is_later][worst])
        message = (
            f"{flags.count:,} of {rows.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'repeats', 'repeat')} {what};"
            f" {rows.row_name(duplicate)} repeats {rows.row_name(original)}."
        )
        return Finding(
            "counted",
            names,
            message,
            rows.row_count,
            flags,
            {"repeated_sets": len(repeats.rows) - flags.count},
            blame=BlameByRows(always=names if self.columns else []),
        )

    def _judge_in_engine(self, table: Table, names: list[str]) -> Finding:
        flags, what = table.repeats(names), self._what_repeats(names)
        message = f"None of {table.row_count:,} rows repeats {what}."
        if flags.count:
            message = (
                f"{flags.count:,} of {table.row_count:,} rows"
                f" {wording.agreeing(flags.count, 'repeats', 'repeat')} {what};"
                f" {flags.source.row_name(0)} is among {flags.scores[:][0]:,.0f} that are equal."
            )
        blame = BlameByRows(always=names if self.columns else [])
        return Finding("counted", names, message, table.row_count, flags, blame=blame)

    def _what_repeats(self, names: list[str]) -> str:
        return f"an earlier row's {wording.names(names)}" if self.columns else "an earlier row"

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """Propose the first column that looks like a key."""
        key = next(filter(_is_key, baseline.columns.values()), None)
        return [Proposal(cls(columns=[key.name]))] if key else []


def _is_key(column: ColumnHistory) -> bool:
    """Whether every row has a value of its own, and not by mere chance."""
    is_unique = all(
        one.facts.top_count == 1 and one.facts.non_null_count == one.batch.row_count
        for one in column.batches
    )
    if not is_unique or column.with_values is None or column.non_null_count < _MIN_KEY_VALUES:
        return False
    if column.kind == "text" and column.movement is None:
        return column.batches[0].facts.labels.lengths <= _MAX_KEY_LENGTHS
    return column.kind == "number" and column.movement is Movement.IDENTIFIER


def _chance_explains(table: LocalTable, names: list[str], duplicates: Ints) -> bool:
    """Whether chance explains a fair share of the duplicates, going by the columns that they fill."""
    sample = table.take(duplicates).at_most(_REPEATS_SAMPLE_ROWS)
    min_filled = _MIN_FILLED_SHARE * sample.row_count
    filled = [name for name in names if sample.non_null_count(name)[0] >= min_filled]
    return _expected_equal_pairs(table, filled) > _MAX_CHANCE_SHARE * len(duplicates)


def _expected_equal_pairs(table: LocalTable, names: list[str]) -> float:
    """How many pairs of rows would be equal by chance, going by the most varied columns."""
    sample = table.at_most(_SAMPLE_ROWS)
    expected = all_pairs = table.row_count**2 / 2
    match_probabilities: list[float] = []
    for name in names:
        counts = np.bincount(sample.column(name).codes().codes + 1)  # missing counts as a value
        matching_pairs = (counts * (counts - 1.0)).sum() + 1  # one more, so that it is never zero
        match_probabilities.append(matching_pairs / sample.row_count**2)
        expected = float(np.prod(sorted(match_probabilities)[:_INDEPENDENT_COLUMNS]) * all_pairs)
        if expected < _MAX_CHANCE_SHARE:  # excuses no repeat, and more columns could only lower it
            break
    return expected
