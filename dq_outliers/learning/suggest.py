"""Writes a suite from good batches."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import DataQualityWarning, InputError
from dq_outliers.learning import lessons
from dq_outliers.learning.batches import labelled_batches
from dq_outliers.learning.columns import ColumnHistory, columns_of
from dq_outliers.learning.history import significant
from dq_outliers.learning.moving import DRIFTING, is_key
from dq_outliers.learning.rehearsal import Rehearsal
from dq_outliers.learning.relations import missing_together, related_pairs, relation
from dq_outliers.rules.audits.constant_columns import ConstantColumns
from dq_outliers.rules.audits.duplicate_columns import DuplicateColumns
from dq_outliers.rules.audits.duplicate_rows import DuplicateRows
from dq_outliers.rules.audits.misaligned_rows import MisalignedRows
from dq_outliers.rules.audits.slipped_columns import SlippedColumns
from dq_outliers.rules.base import Rule
from dq_outliers.rules.learned.column_types import ColumnTypes
from dq_outliers.rules.learned.usual_missing import UsualMissing
from dq_outliers.suite.suite import Suite

Section = tuple[str, Sequence[Rule | None]]
"""A comment, and the rules under it."""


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
    wholes = {label: open_table(batch) for label, batch in labelled_batches(batches, batch_by)}
    samples = {label: t.run([partial(t.sample, t.names)])[0] for label, t in wholes.items()}
    rehearsal = Rehearsal({label: table for label, table in samples.items() if table.row_count})
    rehearsal.doubts = {
        label: ["It has no rows."] for label in samples.keys() - rehearsal.tables.keys()
    }
    if (rows := sum(table.row_count for table in samples.values())) < lessons.FEWEST_VALUES:
        raise InputError(f"There must be at least {lessons.FEWEST_VALUES} rows to learn from.")
    in_memory = all(isinstance(table, MemoryTable) for table in wholes.values())
    with np.errstate(all="ignore"):
        sections = _Learner(rehearsal, false_alarms, in_memory).sections()

    is_sample = rows < sum(table.row_count for table in wholes.values())
    header = [
        f"Learned from {'a seeded sample of ' * is_sample}{wording.counted(rows, 'row')} in {len(samples):,}"
        f" {wording.agreeing(len(samples), 'batch', 'batches')}, to stop at most"
        f" {wording.percent(false_alarms)} of good batches.",
        "Review it, then commit it. To loosen a rule, lower its weight;"
        " `dq-outliers rules NAME` explains each.",
    ]
    for label in filter(rehearsal.doubts.__contains__, samples):
        reasons = " ".join(sorted(rehearsal.doubts[label])[:2])
        header.append(
            f"{label} is unlike the other batches, and was left out where it differs: {reasons}"
        )
        warnings.warn(header[-1], DataQualityWarning, stacklevel=2)
    rules: list[Rule] = []
    comments: dict[int | None, str] = {None: "\n".join(map(wording.printable, header))}
    for comment, some in sections:
        if any(some):
            comments[len(rules)] = wording.printable(comment)
            rules += filter(None, some)
    suite = Suite(rules, name, key=key)
    suite.comments = comments
    return suite


class _Learner:
    def __init__(self, rehearsal: Rehearsal, false_alarms: float, in_memory: bool) -> None:
        """Rules that need every row, or their order, are only for tables `in_memory`."""
        self._rehearsal, self._in_memory = rehearsal, in_memory
        self._sizes = [table.row_count for table in rehearsal.tables.values()]
        self._threads = threads_for(max(self._sizes))
        self._columns, self._optional = columns_of(rehearsal.tables)
        is_steady = map_threads(lambda column: column.is_steady, self._columns, self._threads)
        steady = [column for column, ok in zip(self._columns, is_steady, strict=True) if ok]
        self._numbers = {column.name: column.filled for column in steady if column.kind == "number"}
        self._pairs = related_pairs(self._numbers)
        # Ranges and audits leave so wide a margin that they take almost none of the budget.
        tests = len(self._columns) + len(steady) + len(self._numbers) + len(self._pairs)
        self._learned = partial(rehearsal.learned, alpha=significant(false_alarms / tests, 1))

    def sections(self) -> list[Section]:
        types = {column.name: column.type for column in self._columns}
        schema = ColumnTypes.model_validate({"types": types, "allow_new": self._optional})
        self._rehearsal.holds(schema)
        gaps = {
            column.name: self._learned(lessons.missing, column.batches) for column in self._columns
        }
        complete = {
            n: rule for n, rule in gaps.items() if isinstance(rule, UsualMissing) and not rule.share
        }
        lightest = min(complete.values(), key=lambda rule: rule.weight, default=None)
        keys = (
            c.name
            for c in self._columns
            if c.name in complete and c.filled and is_key(c.filled, c.moves)
        )
        key = next(keys, None) if self._in_memory else None
        sections: list[Section] = [
            ("The columns and their types", [schema]),
            ("Columns that vary, differ from each other and stay in line", self._audits()),
            (
                "Never missing",
                [lightest and lightest.model_copy(update={"columns": list(complete)})],
            ),
        ]
        by_column = map_threads(self._of_values, self._columns, self._threads)
        for column, rules in zip(self._columns, by_column, strict=True):
            name, note = (
                column.name,
                f" is {column.moves}, so its level is not judged" * bool(column.moves),
            )
            rules += [DuplicateRows(columns=[name])] * (name == key)
            sections.append((name + note, [None if name in complete else gaps[name], *rules]))
        return [*sections, ("Columns that go together", self._relations())]

    def _audits(self) -> list[Rule]:
        varying = [column.name for column in self._columns if column.varies]
        audits: list[Rule] = [ConstantColumns(columns=varying)] if varying else []
        if len(distinct := self._distinct(varying)) > 1:
            audits.append(DuplicateColumns(columns=distinct))
        if self._in_memory and min(self._sizes) >= lessons.FEWEST_VALUES:
            audits += [MisalignedRows()] if len(self._columns) > 1 else []
            audits += (
                [SlippedColumns(columns=list(self._numbers))] if len(self._numbers) > 1 else []
            )
        return list(filter(self._rehearsal.holds, audits))

    def _distinct(self, names: list[str]) -> list[str]:
        """Columns that differ in only a few rows may well be equal throughout the next batch."""
        if len(names) < 2:
            return names
        agreement = float(np.clip(1 - 15 / min(self._sizes), 0.8, 0.995))
        near = self._rehearsal.breaches(DuplicateColumns(columns=names, min_agreement=agreement))
        if len(near) == 1 and len(self._sizes) > 2:  # that batch is at fault, not the columns
            return names
        alike = {
            name
            for found in near.values()
            for group in found.evidence.get("groups", ())
            for name in group[1:]
        }
        return [name for name in names if name not in alike]

    def _of_values(self, column: ColumnHistory) -> list[Rule | None]:
        wanted: list[Any] = []
        if column.is_steady:
            wanted += [lessons.plausible_range, lessons.levels] if column.kind in ORDERED else []
            wanted += [lessons.spikes] if column.kind != "duration" else []
        elif column.moves and column.kind in ORDERED:
            wanted.append(partial(lessons.open_range, drifts=column.moves == DRIFTING))
            # How common a partition's value is depends on the batch, but a varied column has no spikes.
            is_varied = max(seen.top_share * seen.present for seen in column.filled) < 4
            if column.kind == "number" and (is_varied or column.moves == DRIFTING):
                wanted.append(partial(lessons.spikes, listed=0))
        return [self._learned(lesson, column.filled) for lesson in wanted]

    def _relations(self) -> list[Rule | None]:
        numbers, batches = self._numbers, {column.name: column.batches for column in self._columns}
        return [
            *(
                self._learned(partial(relation, other=numbers[b], rising=up), numbers[a])
                for a, b, up in self._pairs
            ),
            *(
                self._learned(partial(lessons.missing, beside=b), batches[a])
                for a, b in missing_together(batches).items()
            ),
        ]
