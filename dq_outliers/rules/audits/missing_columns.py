from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.rules import charts
from dq_outliers.rules.base import GroupedRule, Precedence, TableRule, exceeds
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import in_groups
from dq_outliers.rules.options import Names, Share


class MissingColumns(GroupedRule, TableRule):
    """Finds columns that are wholly missing, missing too often, or absent from the table.

    With `where` or `by` it finds the columns that are missing within the subset, or any group.

    >>> table = pd.DataFrame({"a": [None, None], "b": [1, 2]})
    >>> Suite([MissingColumns(required=["id"])]).validate(table).results[0].message
    '`id` is not in the table; `a` is wholly missing.'
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE

    max_missing: Share | None = Field(
        default=None,
        description="The share of a column that may be missing. Default: all but the whole.",
    )
    required: Names | None = Field(default=None, description="Columns that must be in the table.")

    def named_columns(self) -> list[str]:
        return [*super().named_columns(), *(self.required or ())]

    def judge(self, table: Table, names: list[str]) -> Finding:
        absent = [name for name in self.required or () if name not in table.names]
        clauses = [f"{wording.named(name)} is not in the table" for name in absent]
        shares, sizes = {}, table.groups.sizes
        for name, present in zip(names, table.each(table.non_null_count, names), strict=True):
            share = (sizes - present) / sizes
            past = present == 0 if self.max_missing is None else exceeds(share, self.max_missing)
            if past.any():
                shares[name] = float(share[past.argmax()])
                amount = "wholly" if shares[name] == 1 else wording.percent(shares[name])
                clauses.append(f"{wording.named(name)} is {amount} missing{in_groups(table, past)}")
        if not clauses:
            amount = (
                "wholly"
                if self.max_missing is None
                else f"over {wording.percent(self.max_missing)}"
            )
            return Finding(
                "clean",
                names,
                f"None of {wording.counted(len(names), 'column')} is {amount} missing.",
                table.row_count,
            )
        return Finding(
            "breach",
            [*absent, *shares],
            wording.clauses(clauses),
            table.row_count,
            evidence={"absent": absent, "missing": shares},
            chart=charts.MissingCells(table, list(shares))
            if any(s < 1 for s in shares.values())
            else None,
        )
