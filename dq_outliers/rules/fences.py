"""Detectors that answer with two fences."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.frames import as_frame
from dq_outliers.engines.groups import Groups
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import InputError, PreconditionFailed, TooFew
from dq_outliers.history.roles import Role
from dq_outliers.history.summary import summarise
from dq_outliers.rules.base import ColumnRule, require
from dq_outliers.rules.detector import Detector
from dq_outliers.rules.fence_finding import Fences as Fences
from dq_outliers.rules.fence_finding import fence_finding
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learned.frozen_fences import Bounds, FrozenFences


class FenceDetector(Detector, ColumnRule):
    """Needs only `fences`, and then has `by`, `where`, `detect`, `fit`, charts and every engine."""

    accepts = ORDERED
    execution = "pushdown"
    fewest: ClassVar[int] = 3
    """The values that a group must have to be judged."""

    @abstractmethod
    def fences(self, values: Numbers) -> Fences:
        """The fences of each group, from the statistics of its values."""

    def fewest_values(self) -> int:
        """`fewest`, unless it depends on the options."""
        return self.fewest

    def role_to_skip(self, table: Table, name: str) -> Role | None:
        """What a column that the detector chose itself looks like, if it is no measurement."""
        return None

    def fences_or_nan(self, values: Numbers) -> Fences:
        """The fences, which are NaN for the groups that have too few values."""
        has_enough = values.count >= self.fewest_values()
        if has_enough.all():
            return self.fences(values)
        unknown = np.full(len(has_enough), np.nan)
        fences = self.fences(values) if has_enough.any() else Fences(unknown, unknown)
        fences.lower, fences.upper = np.where(has_enough, [fences.lower, fences.upper], np.nan)
        return fences

    def judge(self, table: Table, name: str) -> Finding:
        """Fit the fences on the column, and flag what lies outside them."""
        values = table.numbers(name)
        if self.columns is None and (role := self.role_to_skip(table, name)):
            reason = f"{wording.named(name)} looks like {role}, not a measurement."
            return Finding("skip", [name], reason, evidence={"skipped_as": str(role)})
        fences = self.fences_or_nan(values)
        return fence_finding(table, values, fences, self._too_few(values, table.groups))

    def _too_few(self, values: Numbers, groups: Groups) -> str | None:
        short = np.flatnonzero(values.count < self.fewest_values()).tolist()
        if not short:
            return None
        where = f" where {groups.label(short[0])}" if groups.by else ""
        others = (
            f" So it is in {wording.counted(len(short) - 1, 'more group')}." if short[1:] else ""
        )
        return (
            f"{wording.named(values.name)} has {wording.counted(values.count[short[0]], 'value')}"
            f"{where}, too few to judge: this rule needs {self.fewest_values():,}.{others}"
        )

    def fit(self, reference: Any) -> FrozenFences:
        """Fit on good data and freeze the fences, to judge later batches of any size.

        Args:
            reference: A table on any engine, or a list, an array or a Series.

        Returns:
            A rule with these fences, and this one's `by`, `where`, severity and fractions.

        Raises:
            InputError: If a named column is absent, unsuitable or too short to fit.
        """
        table = open_table(as_frame(reference, self.columns), wanted=self.named_columns())
        statistics = [FittedBounds(self, name) for name in self.candidates(table)]
        try:
            summary = summarise(table, [[one] for one in statistics])
        except (PreconditionFailed, TooFew) as reason:
            raise InputError(wording.printable(str(reason))) from None
        return FrozenFences.fit([summary.get(one) for one in statistics], self.options())


@dataclass(frozen=True)
class FittedBounds(Statistic[list[Bounds]]):
    """A detector's fences on a column, for each group that has enough values."""

    is_cached = False

    detector: FenceDetector
    column: str

    def derive(self, table: Table) -> list[Bounds]:
        """A column that the detector chose itself may have none. One that it names must."""
        detector, name, is_named = self.detector, self.column, bool(self.detector.columns)
        require(table, [name])
        if reason := detector.why_unsuitable(table, name):
            if is_named:
                raise reason
            return []
        rows = detector.scope(table)
        if not is_named and detector.role_to_skip(rows, name):
            return []
        values = rows.numbers(name)
        fences = detector.fences_or_nan(values)
        fitted = np.flatnonzero(values.count >= detector.fewest_values()).tolist()
        if is_named and not fitted:
            raise TooFew(f"{wording.named(name)} has too few values to fit.")

        def stored(end: float) -> Any:
            return values.units.restore(end) if np.isfinite(end) else None

        return [
            Bounds(
                column=name,
                group=list(rows.groups.key(group)),
                lower=stored(fences.lower[group]),
                upper=stored(fences.upper[group]),
            )
            for group in fitted
        ]
