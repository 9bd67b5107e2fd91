from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.statistics import TopValues, Varies
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline
from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.rules.base import GroupedRule, Precedence, TableRule, exceeds
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import in_groups
from dq_outliers.rules.learning import LearnedRule, Proposal, propose_if_kept


class ConstantColumns(GroupedRule, LearnedRule, TableRule):
    """Finds columns that hold one value, or nearly so, and thus say nothing.

    Missing cells do not make a column vary. With `where` or `by` it finds the columns that are
    constant within the subset, or within any group.

    >>> table = pd.DataFrame({"a": [4, None, 4], "b": [1, 2, 3]})
    >>> Suite([ConstantColumns()]).validate(table).results[0].message
    '`a` is always 4 (1 missing).'
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE

    share: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="A column is constant if this share of its values are equal.",
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        measured = dict(
            zip(names, table.each(lambda n: self._measure(table, n), names), strict=True)
        )
        short = [name for name, (present, _) in measured.items() if (present < 2).any()]
        reason = f"Too few values to tell whether they vary: {wording.names(short)}."
        if all((present < 2).all() for present, _ in measured.values()):
            raise TooFew(reason)
        guilty = [name for name, (_, constant) in measured.items() if constant.any()]
        if not guilty:
            if short:
                return Finding("unjudged", short, reason, table.row_count)
            return Finding(
                "clean",
                names,
                f"None of {wording.counted(len(names), 'column')} is constant.",
                table.row_count,
            )
        found = table.each(lambda name: self._describe(table, name, *measured[name]), guilty)
        return Finding(
            "breach",
            guilty,
            wording.clauses([clause for clause, _ in found]),
            table.row_count,
            evidence={
                "constant": {name: facts for name, (_, facts) in zip(guilty, found, strict=True)}
            },
            caveats=[reason] if short else [],
        )

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """For the columns that surely vary."""
        varying = [column for column in baseline.columns.values() if column.varies]
        if not varying:
            return []
        with_a_constant = {
            one.batch.label
            for column in varying
            for one in column.batches
            if one.facts.top_count == one.facts.non_null_count > 1
        }
        rule = cls(columns=[column.name for column in varying])
        return propose_if_kept(rule, baseline, lambda batch: batch.label in with_a_constant)

    def _measure(self, table: Table, name: str) -> tuple[Ints, Bools]:
        """How many values each group has, and in which they are constant."""
        present = table.non_null_count(name)
        if table.type_of(name).kind in ORDERED:
            values = table.numbers(name)
            finite, _, low, high = values.extent()
            constant = (high - low <= values.rounding_tolerance(high)) & (finite == present)
            if ((finite == 0) & (present > 0)).any():
                constant |= (finite == 0) & ~table.get(Varies(name))
        else:
            constant = ~table.get(Varies(name))
        if self.share < 1:
            tops = [top[0][1] if top else 0 for top in table.get(TopValues(name, 1))]
            constant |= ~exceeds(self.share, tops / np.maximum(present, 1))
        return present, constant & (present >= 2)

    def _describe(
        self, table: Table, name: str, present: Ints, constant: Bools
    ) -> tuple[str, dict[str, Any]]:
        group = int(constant.argmax())
        value, count = table.get(TopValues(name, 1))[group][0]
        share = 1.0 if self.share == 1 else count / int(present[group])
        missing = int(table.groups.sizes[group] - present[group])
        state = (
            f"always {wording.cell(value)}"
            if share == 1
            else f"{wording.cell(value)} in {wording.percent(share)} of its values"
        )
        clause = f"{wording.named(name)} is {state}{f' ({missing:,} missing)' if missing else ''}"
        return clause + in_groups(table, constant), {
            "value": value,
            "share": share,
            "missing": missing,
        }
