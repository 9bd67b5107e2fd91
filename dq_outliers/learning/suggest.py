"""Writes a suite from good batches."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory import MemoryTable
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import DataQualityWarning, InputError
from dq_outliers.learning import lessons
from dq_outliers.learning.batches import labelled_batches
from dq_outliers.learning.history import Seen, significant
from dq_outliers.learning.moving import DRIFTING, is_key, why_it_moves
from dq_outliers.learning.relations import missing_together, related_pairs, relation
from dq_outliers.numerics.arrays import in_threads
from dq_outliers.rules.audits.constant_columns import ConstantColumns
from dq_outliers.rules.audits.duplicate_columns import DuplicateColumns
from dq_outliers.rules.audits.duplicate_rows import DuplicateRows
from dq_outliers.rules.audits.misaligned_rows import MisalignedRows
from dq_outliers.rules.audits.slipped_columns import SlippedColumns
from dq_outliers.rules.base import Rule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.judging import judge
from dq_outliers.rules.learned.column_types import ColumnTypes
from dq_outliers.rules.learned.usual_missing import UsualMissing
from dq_outliers.rules.usual import UsualRule
from dq_outliers.suite.suite import Suite

_MEASURES = ("number", "duration")
_REHEARSED_ROWS = 100_000
_FEWEST_BATCHES_TO_DOUBT_ONE = 3


def suggest(
    batches: Any,
    *,
    batch_by: str | Sequence[str] | None = None,
    false_alarms: float = 0.01,
    name: str = "suggested",
    key: str | Sequence[str] | None = None,
) -> Suite:
    """Learn a suite from a good batch, or from a list or a mapping of them.

    `false_alarms` is the share of good batches that the whole suite may stop. A batch that is
    unlike the others is left out of what it would spoil, with a warning and a comment.
    """
    if not 0 < false_alarms < 1:
        raise InputError("`false_alarms` must lie between 0 and 1.")
    with np.errstate(all="ignore"):
        learner = _Learner(dict(labelled_batches(batches, batch_by)), false_alarms)
        learner.learn()
    suite = Suite(learner.rules, name, key=key)
    rows = sum(table.row_count for table in learner.tables.values())
    header = [
        f"Learned from {wording.counted(rows, 'row')} in {len(learner.tables):,}"
        f" {wording.agreeing(len(learner.tables), 'batch', 'batches')}{', a seeded sample' * learner.sampled},"
        f" to stop at most {wording.percent(false_alarms)} of good batches.",
        "Review it, then commit it. To loosen a rule, lower its weight; `dq-outliers rules"
        " NAME` explains each.",
    ]
    for label, reasons in learner.doubts.items():
        doubt = (
            f"{label} is unlike the other batches, and was left out where it differs:"
            f" {' '.join(reasons[:2])}"
        )
        warnings.warn(doubt, DataQualityWarning, stacklevel=2)
        header.append(doubt)
    suite.comments = {None: "\n".join(header), **learner.comments}
    return suite


class _Learner:
    def __init__(self, batches: dict[str, Any], false_alarms: float) -> None:
        self.rules: list[Rule] = []
        self.comments: dict[int | None, str] = {}
        self.doubts: dict[str, list[str]] = {}
        self.tables: dict[str, MemoryTable] = {}
        self.sampled, self._in_order, self._false_alarms = False, True, false_alarms
        for label, batch in batches.items():
            whole = open_table(batch)
            sample = whole.run([partial(whole.sample, whole.names)])[0]
            self.sampled |= sample.row_count < whole.row_count
            self._in_order &= sample is whole
            if sample.row_count:
                self.tables[label] = sample
            else:
                self.doubts[label] = ["It has no rows."]
        if sum(table.row_count for table in self.tables.values()) < lessons.FEWEST_VALUES:
            raise InputError(f"There must be at least {lessons.FEWEST_VALUES} rows to learn from.")

    def learn(self) -> None:
        columns = self._columns()
        filled = {
            name: some
            for name, column in columns.items()
            if (some := [s for s in column if s.present])
        }
        threaded = max(table.row_count for table in self.tables.values()) > 50_000
        moving = dict(
            zip(filled, in_threads(why_it_moves, list(filled.values()), threaded), strict=True)
        )
        steady = {
            name: [seen for seen in column if seen.kind not in _MEASURES or len(seen.ordered)]
            for name, column in filled.items()
            if not moving[name] and sum(seen.present for seen in column) >= lessons.FEWEST_VALUES
        }
        # Every rule for numbers would warn of a column that always has some text in it.
        steady = {
            name: column for name, column in steady.items() if column and self._types[name] != "any"
        }
        numbers = {name: column for name, column in steady.items() if column[0].kind == "number"}
        pairs = related_pairs(numbers)
        # Ranges and audits leave so wide a margin that they take almost none of the budget.
        self._alpha = significant(
            self._false_alarms / (len(columns) + len(steady) + len(numbers) + len(pairs)), 1
        )

        self._audits(filled, list(numbers))
        gaps = {name: self._lesson(lessons.missing, column) for name, column in columns.items()}
        complete = [
            name for name, rule in gaps.items() if isinstance(rule, UsualMissing) and not rule.share
        ]
        if complete:
            lightest = min(
                (gaps[name] for name in complete), key=lambda rule: getattr(rule, "weight", 0)
            )
            self._add(
                "Never missing", [lightest and lightest.model_copy(update={"columns": complete})]
            )
        learned = in_threads(
            lambda name: (
                self._of_moving(filled[name], moving[name])
                if moving.get(name)
                else self._of_column(steady.get(name))
            ),
            list(columns),
            threaded,
        )
        keys = [
            name
            for name, column in filled.items()
            if self._in_order and name in complete and is_key(column, moving[name])
        ]
        for name, rules in zip(columns, learned, strict=True):
            note = f" is {moving[name]}, so its level is not judged" if moving.get(name) else ""
            unique = DuplicateRows(columns=[name]) if name in keys[:1] else None
            self._add(f"{name}{note}", [None if name in complete else gaps[name], *rules, unique])
        related = [
            self._lesson(partial(relation, other=numbers[b], rising=up), numbers[a])
            for a, b, up in pairs
        ]
        related += [
            self._lesson(partial(lessons.missing, beside=other), columns[name])
            for name, other in missing_together(columns).items()
        ]
        if any(related):
            self._add("Columns that go together", related)

    def _add(self, comment: str, rules: Sequence[Rule | None]) -> None:
        above = self.comments.get(len(self.rules))
        self.comments[len(self.rules)] = "\n".join(
            filter(None, [above, wording.printable(comment)])
        )
        self.rules += filter(None, rules)

    def _columns(self) -> dict[str, list[Seen]]:
        """The columns that most batches have, each in the batches that agree on its type."""
        counts = Counter(name for table in self.tables.values() for name in table.names)
        repeated = [name for table in self.tables.values() for name in table.repeated]
        if repeated or not counts:
            raise InputError(
                f"Several columns are named {wording.named(repeated[0])}."
                if repeated
                else "The table has no columns."
            )
        columns, types = {}, {}
        for name in (name for name, count in counts.items() if count > len(self.tables) / 2):
            seen = [
                Seen(label, table, name)
                for label, table in self.tables.items()
                if name in table.names
            ]
            kind = next(
                iter(Counter(one.kind for one in seen if one.present).most_common(1)), ("other",)
            )[0]
            columns[name] = [one for one in seen if one.kind == kind or not one.present]
            has_strays = (
                np.mean([one.table.strays(name) is not None for one in columns[name]]) > 0.3
            )
            types[name] = "any" if kind == "other" or has_strays else kind
            if doubt := seen[0].table.notes.ambiguous.get(name):
                raise InputError(wording.finished(doubt))
        self._types = types
        optional = any(1 < count <= len(self.tables) / 2 for count in counts.values()) or (
            len(self.tables) == 2 and len(types) < len(counts)
        )
        rule = ColumnTypes.model_validate({"types": types, "allow_new": optional})
        self._add("The columns and their types", [rule])
        self._rehearse(rule)
        return columns

    def _audits(self, columns: dict[str, list[Seen]], numbers: list[str]) -> None:
        varying = [
            name
            for name, column in columns.items()
            if np.quantile([s.top_share for s in column], 0.9) < 0.6
        ]
        audits: list[Rule] = []
        if varying:
            audits.append(ConstantColumns(columns=varying))
        if len(varying) > 1:
            # Columns that differ in only a few rows may well be equal throughout the next batch.
            agreement = max(0.8, 1 - 15 / min(table.row_count for table in self.tables.values()))
            near = self._breaches(
                DuplicateColumns(columns=varying, min_agreement=min(agreement, 0.995))
            )
            alike = {
                name
                for found in near.values()
                for group in found.evidence.get("groups", ())
                for name in group[1:]
            }
            often = alike if len(near) > (len(self.tables) > 2) else set()
            if len(distinct := [name for name in varying if name not in often]) > 1:
                audits.append(DuplicateColumns(columns=distinct))
        if (
            self._in_order
            and min(table.row_count for table in self.tables.values()) >= lessons.FEWEST_VALUES
        ):
            audits += [MisalignedRows()] * (len(columns) > 1)
            audits += [SlippedColumns(columns=numbers)] if len(numbers) > 1 else []
        if audits := [audit for audit in audits if self._rehearse(audit)]:
            self._add("Columns that vary, differ from each other and stay in line", audits)

    def _breaches(self, rule: Rule) -> dict[str, Finding]:
        found = {}
        for label, table in self.tables.items():
            head = (
                table
                if table.row_count <= _REHEARSED_ROWS
                else table.part(np.arange(_REHEARSED_ROWS))
            )
            if finding := _breach(rule, head):
                found[label] = finding
        return found

    def _rehearse(self, rule: Rule) -> bool:
        """Whether the good batches keep a rule. If only a few do not, they are in doubt."""
        breaches = self._breaches(rule)
        if len(breaches) > len(self.tables) / 3:
            return False
        for label, finding in breaches.items():
            self._doubt(label, finding)
        return True

    def _doubt(self, label: str, finding: Finding) -> None:
        self.doubts.setdefault(label, []).append(wording.finished(finding.message, redact=True))

    def _of_moving(self, column: list[Seen], moves: str | None) -> list[Rule | None]:
        column = [seen for seen in column if seen.kind in ORDERED and len(seen.ordered)]
        if not column or self._types[column[0].name] == "any":
            return []
        rules = [self._lesson(partial(lessons.open_range, drifts=moves == DRIFTING), column)]
        # How common a partition's value is depends on the batch, but a varied column has no spikes.
        if column[0].kind == "number" and (
            moves == DRIFTING or max(seen.top_share * seen.present for seen in column) < 4
        ):
            rules.append(self._lesson(partial(lessons.spikes, listed=0), column))
        return rules

    def _of_column(self, column: list[Seen] | None) -> list[Rule | None]:
        if not column:
            return []
        wanted = [lessons.plausible_range, lessons.levels] * (column[0].kind in _MEASURES)
        wanted += [lessons.spikes] * (column[0].kind != "duration")
        return [self._lesson(lesson, column) for lesson in wanted]

    def _lesson(
        self, learn: Callable[[Sequence[Seen], float], lessons.Lesson], column: list[Seen]
    ) -> Rule | None:
        """The rule, learned without the oddest batch if the others' rule would surely stop that one."""
        rule, odd = learn(column, self._alpha)
        for _ in range(1 + len(column) // 50 if len(column) >= _FEWEST_BATCHES_TO_DOUBT_ONE else 0):
            others = column[:odd] + column[odd + 1 :]
            if sum(seen.present for seen in others) < lessons.FEWEST_VALUES:
                break
            without, next_odd = learn(others, self._alpha)
            sure = (
                without.model_copy(update={"alpha": self._alpha**2})
                if isinstance(without, UsualRule)
                else without
            )
            if sure is None or not (finding := _breach(sure, column[odd].table)):
                break
            self._doubt(column[odd].label, finding)
            column, rule, odd = others, without, next_odd
        return rule


def _breach(rule: Rule, table: MemoryTable) -> Finding | None:
    return next((found for _, found in judge([rule], table) if rule.status(found) == "fail"), None)
