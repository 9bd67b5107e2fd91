"""Detectors that answer with an ellipsoid, and what is done with it."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from dq_outliers import limits, wording
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.predicates import MahalanobisAbove
from dq_outliers.engines.statistics import CompleteRowCount
from dq_outliers.engines.table import Flags, LocalTable, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import PreconditionFailed, TooFew
from dq_outliers.numerics.arrays import Bools, Floats, Ints, true_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.blame import Blame
from dq_outliers.rules.charts import Chart, ChartData
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.finding import Finding, KnownScores
from dq_outliers.rules.groupwise import group_by_group
from dq_outliers.rules.options import Alpha

_MOST_BLAMED, _BLAMED_SHARE = 3, 0.5
"""A row's columns at fault are at most so many, each with this share of the first one's blame."""
_ROWS_TALLIED, _ROWS_IN_EVIDENCE = 100, 20
"""The worst rows whose columns at fault choose the chart's axes, and that the evidence lists."""


@dataclass
class EllipsoidFit:
    """A fit to some rows: each one's squared distance (NaN if unusable), and which are outliers."""

    ellipsoid: Ellipsoid
    cutoff: float
    squared: Floats
    is_outlier: Bools
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)


class EllipsoidDetector(Detector, TableRule):
    """Needs only `shape`. On an engine it fits a sample, and then scores every row."""

    accepts = ORDERED
    execution = "sample"

    alpha: Alpha = 0.05

    @abstractmethod
    def shape(self, rows: RowMatrix, usable: Bools, population: int) -> EllipsoidFit:
        """Fit the `usable` rows, which are complete and finite and stand for `population` of them."""

    def fewest_rows(self, width: int) -> int:
        """The complete rows that a fit in so many columns needs."""
        return width + 3

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Flag the rows that lie outside the ellipsoid of their group."""
        if len(names) > limits.JOINT_COLUMNS:
            raise PreconditionFailed(
                f"This rule judges at most {limits.JOINT_COLUMNS:,} columns together."
            )
        counts = table.each(table.non_null_count, names)
        empty = [name for name, count in zip(names, counts, strict=True) if not count.any()]
        names = [name for name in names if name not in empty] or names
        if self.by:
            finding = group_by_group(table.fetch(names), lambda rows: self._judge(rows, names))
        else:
            finding = self._judge(table, names)
        if empty:
            finding.caveats.append(f"Left out, having no values: {wording.names(empty)}.")
        return finding

    def _judge(self, table: Table, names: list[str]) -> Finding:
        sample = table.sample(names)
        rows = sample.row_matrix(names)
        is_finite = rows.each_row(lambda some: np.isfinite(some).all(axis=1), bool)
        evaluated = int(is_finite.sum())
        if evaluated < self.fewest_rows(len(names)):
            raise TooFew(
                f"{wording.counted(evaluated, 'complete row')} cannot be judged in"
                f" {wording.counted(len(names), 'column')}: this rule needs"
                f" {self.fewest_rows(len(names)):,}."
            )
        population = round(evaluated * table.row_count / sample.row_count)
        fit = self.shape(rows, is_finite, population)
        if evaluated < rows.length:
            is_infinite = rows.each_row(lambda some: np.isinf(some).any(axis=1), bool)
            fit.squared[is_infinite], fit.is_outlier[is_infinite] = np.inf, True
            evaluated += int(np.count_nonzero(is_infinite))
        flags = sample.flag_rows(true_positions(fit.is_outlier), fit.squared[fit.is_outlier])
        if sample.row_count < table.row_count:
            evaluated, flags = _score_every_row(table, sample, names, fit)
            size = sample.row_count
            fit.notes.append(f"Fitted on a seeded sample of {size:,} rows, and all were scored.")
            fit.evidence["sampled_rows"] = size
        return _finding(sample, names, fit, flags, evaluated)


def _score_every_row(
    table: Table, sample: LocalTable, names: list[str], fit: EllipsoidFit
) -> tuple[int, Flags]:
    origins = tuple(sample.units(name).origin for name in names)
    centre, axes = FrozenArray(fit.ellipsoid.centre), FrozenArray(fit.ellipsoid.axes)
    questions: list[Callable[[], Any]] = [
        partial(table.get, CompleteRowCount(tuple(names))),
        partial(table.flag, MahalanobisAbove(tuple(names), origins, centre, axes, fit.cutoff)),
    ]
    complete, flags = table.each(operator.call, questions)
    return int(complete.sum()), flags


@dataclass(frozen=True)
class _BlameByDistance(Blame):
    """The columns whose mending alone would remove most of a row's distance."""

    source: LocalTable
    names: list[str]
    ellipsoid: Ellipsoid

    def columns_of(self, rows: Ints) -> list[list[str]]:
        cells = self.source.take(rows).matrix(self.names)
        shares = np.where(np.isinf(cells), np.inf, self.ellipsoid.contributions(cells))
        order = np.argsort(-shares, axis=1, kind="stable")[:, :_MOST_BLAMED]
        return [
            [self.names[at] for at in ranked if row[at] >= _BLAMED_SHARE * row[ranked[0]]]
            for row, ranked in zip(shares, order, strict=True)
        ]


def _finding(
    sample: LocalTable, names: list[str], fit: EllipsoidFit, flags: Flags, evaluated: int
) -> Finding:
    source, worst = flags.source, flags.rows[flags.worst(_ROWS_TALLIED)]
    blame = _BlameByDistance(source, names, fit.ellipsoid)
    at_fault, subject = blame.columns_of(worst), wording.counted(evaluated, "row")
    message = f"All {subject} fit together in {wording.names(names)}."
    if flags.count:
        row = int(worst[0])
        cells = [
            f"{wording.named(name)} = {wording.cell(source.column(name).cell(row))}"
            for name in at_fault[0]
        ]
        message = (
            f"{flags.count:,} of {subject} {wording.agreeing(flags.count, 'does', 'do')} not fit"
            f" the others in {wording.names(names)}; the worst is {source.row_name(row)},"
            f" odd in {wording.listed(cells)}."
        )
    centre = zip(names, fit.ellipsoid.centre, strict=True)
    evidence = {
        "cutoff": fit.cutoff,
        "centre": {name: sample.units(name).restore(value) for name, value in centre},
        "odd_columns": at_fault[:_ROWS_IN_EVIDENCE],
        **fit.evidence,
    }
    most_blamed = [name for name, _ in Counter(chain.from_iterable(at_fault)).most_common(2)]
    pair = list(dict.fromkeys([*most_blamed, *names]))[:2]
    return Finding(
        "counted",
        names,
        message,
        evaluated,
        flags,
        evidence,
        notes=fit.notes,
        chart=_EllipsoidChart(sample, names, pair, flags, fit.ellipsoid, fit.cutoff),
        blame=blame,
        scores=KnownScores(sample, fit.squared),
    )


@dataclass(frozen=True)
class _EllipsoidChart(Chart):
    sample: LocalTable
    names: list[str]
    pair: list[str]
    flags: Flags
    ellipsoid: Ellipsoid
    cutoff: float

    def data(self) -> ChartData | None:
        line = charts.outline(self.ellipsoid, self.cutoff, list(map(self.names.index, self.pair)))
        return charts.ScatterPlot(self.sample, self.pair, self.flags, line).data()
