"""The audit for target leakage and batch effects, by Pearson's chi-square test and Cramér's V."""

import numpy as np
from pydantic import Field

from dq_outliers import limits, wording
from dq_outliers.engines.statistics import Varies
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Ints
from dq_outliers.numerics.association import chi_square_test
from dq_outliers.rules import charts
from dq_outliers.rules.audits.binning import classes_of
from dq_outliers.rules.base import TableRule, sample_notes
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, Name, Names, Share

_MIN_ROWS = 20
"""Rows with a target. Lower strains the chi-square approximation; higher judges fewer tables."""
_ROWS_PER_CELL = 10
"""Rows aimed at in each cell of the contingency table. Lower sees finer relations, less reliably."""
_MIN_BINS, _MAX_BINS = 2, 10
"""Bins for each column. More see finer relations, and have less power against coarse ones."""


class IrrelevantColumns(TableRule):
    """Finds columns that should say nothing about a target and yet predict it.

    A row number or a batch ID that predicts the outcome points to a leak or a batch effect. Both
    columns are cut into classes, so the relation may have any shape.

    >>> table = pd.DataFrame({"row": range(100), "sick": [False] * 50 + [True] * 50})
    >>> Suite([IrrelevantColumns(columns=["row"], target="sick")]).validate(table).status
    'fail'
    """

    execution = "sample"

    columns: Names = Field(description="The columns that should be irrelevant.")
    target: Name = Field(description="The outcome.")
    alpha: Chance = Field(
        default=0.01, description="The chance that any irrelevant column is named."
    )
    min_strength: Share = Field(
        default=0.05, description="The least association (Cramér's V) worth reporting."
    )

    def helper_columns(self) -> list[str]:
        """The target, which is not itself judged."""
        return [self.target]

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Bin each column and the target, and test them for independence on a sample of the rows."""
        rows = table.sample([*names, self.target]).at_most(limits.SAMPLED_ROWS)
        target = wording.named(self.target)
        has_target = ~rows.column(self.target).missing()
        size = int(has_target.sum())
        if size < _MIN_ROWS or not rows.get(Varies(self.target))[0]:
            raise TooFew(f"{target} has too few values, or too few kinds, to be predicted.")
        bins = int(np.clip(np.sqrt(size / _ROWS_PER_CELL), _MIN_BINS, _MAX_BINS))

        def binned(name: str) -> Ints:
            """A column's classes, in the rows that have a target."""
            return classes_of(rows.column(name), bins).codes[has_target]

        outcomes = binned(self.target)
        tests = {name: chi_square_test(binned(name), outcomes) for name in names}
        strengths = {name: test.cramers_v for name, test in tests.items()}
        predictors = [
            name
            for name, test in tests.items()
            if test.p_value < self.alpha / len(names) and test.cramers_v >= self.min_strength
        ]
        evidence, notes = {"strength": strengths}, sample_notes(rows, table)
        if not predictors:
            message = f"None of {wording.counted(len(names), 'column')} predicts {target}."
            return Finding("clean", names, message, size, evidence=evidence, notes=notes)
        clauses = [
            f"{wording.named(name)} predicts {target} (Cramér's V {strengths[name]:.2f})"
            for name in predictors
        ]
        strongest_first = sorted(names, key=lambda name: -strengths[name])
        return Finding(
            "breach",
            predictors,
            wording.clauses(clauses),
            size,
            evidence=evidence,
            notes=notes,
            chart=charts.Bars({name: strengths[name] for name in strongest_first}, "Cramér's V"),
        )
