from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Condition, Table
from dq_outliers.errors import TooFew
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Name, Share
from dq_outliers.rules.usual import UsualRule, Weight


class UsualMissing(UsualRule, ColumnRule):
    """Checks that a column is not missing more often than in good batches.

    >>> table = pd.DataFrame({"kg": [60, None] * 50})
    >>> Suite([UsualMissing(share=0.01, weight=5000)]).validate(table).results[0].message
    '50% of `kg` is missing (50 rows), against the usual 1%.'
    """

    reach = "engine"
    precedence = 2

    share: Share = Field(default=0.0, description="The share that is usually missing.")
    weight: Weight = 1000
    beside: Name | None = Field(
        default=None, description="Count only the rows in which this column has a value."
    )

    def helper_columns(self) -> list[str]:
        return [self.beside] if self.beside else []

    def judge(self, table: Table, name: str) -> Finding:
        where = f" where {wording.named(self.beside)} is not" if self.beside else ""
        table = table.view((Condition(self.beside),)) if self.beside else table
        if not (size := table.row_count):
            raise TooFew(f"No row shows whether {wording.named(name)} is missing{where}.")
        missing, most = (
            size - int(table.non_null_count(name)[0]),
            self.most(size, self.share, self.weight),
        )
        message = (
            f"{wording.percent(missing / size)} of {wording.named(name)} is missing{where}"
            f" ({wording.counted(missing, 'row')}), against the usual"
            f" {wording.percent(self.share)}."
        )
        evidence = {"missing": missing, "allowed": most}
        if missing <= most:
            return Finding("clean", [name], message, size, evidence=evidence)
        flags = table.holding(Condition(name, (None,)))
        return Finding(
            "breach",
            [name],
            message,
            size,
            flags,
            evidence,
            chart=lambda: charts.gaps(table, [name]),
        )
