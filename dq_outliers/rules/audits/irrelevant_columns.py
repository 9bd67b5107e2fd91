import numpy as np
from pydantic import Field

from dq_outliers import limits, wording
from dq_outliers.engines.statistics import Varies
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.association import chi_square_test
from dq_outliers.rules import charts
from dq_outliers.rules.audits.binning import classes_of
from dq_outliers.rules.base import TableRule, sample_notes
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, Name, Names, Share

_FEWEST_ROWS = 20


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
        return [self.target]

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.sample([*names, self.target]).at_most(limits.SAMPLED_ROWS)
        known = ~rows.column(self.target).missing()
        if (size := int(known.sum())) < _FEWEST_ROWS or not rows.get(Varies(self.target))[0]:
            raise TooFew(
                f"{wording.named(self.target)} has too few values, or too few kinds,"
                " to be predicted."
            )
        bins = int(np.clip(np.sqrt(size / 10), 2, 10))
        target = classes_of(rows.column(self.target), bins).codes[known]
        tests = {
            n: chi_square_test(classes_of(rows.column(n), bins).codes[known], target) for n in names
        }
        strengths = {name: test.cramers_v for name, test in tests.items()}
        guilty = [
            n
            for n, t in tests.items()
            if t.p_value < self.alpha / len(names) and t.cramers_v >= self.min_strength
        ]
        notes = sample_notes(rows, table)
        if not guilty:
            message = (
                f"None of {wording.counted(len(names), 'column')} predicts"
                f" {wording.named(self.target)}."
            )
            return Finding(
                "clean", names, message, size, evidence={"strength": strengths}, notes=notes
            )
        clauses = [
            f"{wording.named(n)} predicts {wording.named(self.target)} (Cramér's V"
            f" {strengths[n]:.2f})"
            for n in guilty
        ]
        return Finding(
            "breach",
            guilty,
            wording.clauses(clauses),
            size,
            evidence={"strength": strengths},
            notes=notes,
            chart=charts.Bars(
                {n: strengths[n] for n in sorted(names, key=lambda n: -strengths[n])}, "Cramér's V"
            ),
        )
