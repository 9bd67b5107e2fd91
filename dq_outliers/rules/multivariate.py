"""Detectors that answer with an ellipsoid, and what is done with it."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dq_outliers import limits, wording
from dq_outliers.engines.memory.blocks import map_blocks
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Flags, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import PreconditionFailed, TooFew
from dq_outliers.numerics.arrays import Bools, Floats, Ints, true_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import group_by_group
from dq_outliers.rules.options import Alpha


@dataclass
class Shape:
    """A fit to some rows: each one's squared distance (NaN if unusable), and which are outliers."""

    ellipsoid: Ellipsoid
    cut: float
    squared: Floats
    outlying: Bools
    note: str = ""
    evidence: dict[str, Any] = field(default_factory=dict)


class EllipsoidDetector(Detector, TableRule):
    accepts = ORDERED
    reach = "sample"

    alpha: Alpha = 0.05

    @abstractmethod
    def shape(self, rows: RowMatrix, usable: Bools, population: int) -> Shape:
        """Fit the `usable` rows, which are complete and finite and stand for `population` of them."""

    def fewest_rows(self, width: int) -> int:
        return width + 3

    def judge(self, table: Table, names: list[str]) -> Finding:
        if len(names) > limits.JOINT_COLUMNS:
            raise PreconditionFailed(
                f"This rule judges at most {limits.JOINT_COLUMNS:,} columns together."
            )
        counts = table.each(table.non_null_count, names)
        empty = [name for name, count in zip(names, counts, strict=True) if not count.any()]
        names = [name for name in names if name not in empty] or names
        if self.by:
            finding = group_by_group(table.fetch(names), lambda part: self._judge(part, names))
        else:
            finding = self._judge(table, names)
        if empty:
            finding.caveats.append(f"Left out, having no values: {wording.names(empty)}.")
        return finding

    def _judge(self, table: Table, names: list[str]) -> Finding:
        sample = table.sample(names)
        rows = RowMatrix(
            [sample.column(name).floats for name in names], sample.row_count, mapper=map_blocks
        )
        finite = rows.each_row(lambda some: np.isfinite(some).all(axis=1), bool)
        if (usable := int(finite.sum())) < self.fewest_rows(len(names)):
            raise TooFew(
                f"{wording.counted(usable, 'complete row')} cannot be judged in"
                f" {wording.counted(len(names), 'column')}: this rule needs"
                f" {self.fewest_rows(len(names)):,}."
            )
        population = round(usable * table.row_count / sample.row_count)
        shape = self.shape(rows, finite, population)
        squared, outlying, evaluated = shape.squared, shape.outlying, usable
        if usable < rows.length:
            infinite = rows.each_row(lambda some: np.isinf(some).any(axis=1), bool)
            squared[infinite], outlying[infinite] = np.inf, True
            evaluated += int(np.count_nonzero(infinite))
        flags = sample.flags(true_positions(outlying), squared[outlying])
        if sample.row_count < table.row_count:
            evaluated, flags = table.beyond(names, shape.ellipsoid, shape.cut)
            shape.note += (
                f" Fitted on a seeded sample of {sample.row_count:,} rows, and all were scored."
            )
            shape.evidence["sampled_rows"] = sample.row_count
        return _finding(sample, names, shape, flags, evaluated, squared)


def _finding(
    sample: MemoryTable,
    names: list[str],
    shape: Shape,
    flags: Flags,
    evaluated: int,
    squared: Floats,
) -> Finding:
    def blamed(rows: Ints) -> list[list[str]]:
        cells = flags.source.take(rows).matrix(names)
        shares = np.where(np.isinf(cells), 9, shape.ellipsoid.blame(cells))
        order = np.argsort(-shares, axis=1, kind="stable")[:, :3]
        return [
            [names[at] for at in ranked if row[at] >= 0.5 * row[ranked[0]]]
            for row, ranked in zip(shares, order, strict=True)
        ]

    worst = flags.rows[flags.worst(100)]
    odd = blamed(worst)
    tally = Counter(name for row in odd for name in row)
    subject = f"{wording.counted(evaluated, 'row')}"
    if flags.count:
        row = int(worst[0])
        cells = [
            f"{wording.named(n)} = {wording.cell(flags.source.column(n).cell(row))}" for n in odd[0]
        ]
        message = (
            f"{flags.count:,} of {subject}"
            f" {wording.agreeing(flags.count, 'does', 'do')} not fit the"
            f" others in {wording.names(names)}; the worst is {flags.source.row_name(row)},"
            f" odd in {wording.listed(cells)}."
        )
    else:
        message = f"All {subject} fit together in {wording.names(names)}."
    evidence = {
        "cutoff": shape.cut,
        "centre": {
            n: sample.column(n).units.restore(c)
            for n, c in zip(names, shape.ellipsoid.centre, strict=True)
        },
        "odd_columns": odd[:20],
        **shape.evidence,
    }
    pair = list(dict.fromkeys([*(name for name, _ in tally.most_common(2)), *names]))[:2]
    return Finding(
        "counted",
        names,
        f"{message} {shape.note.strip()}".strip(),
        evaluated,
        flags,
        evidence,
        chart=lambda: charts.scatter(
            sample, pair, flags, charts.outline(shape.ellipsoid, shape.cut, names, pair)
        ),
        at_fault=lambda row: blamed(np.array([row]))[0],
        scores=lambda: (sample.in_root(np.arange(len(squared))), squared),
    )
