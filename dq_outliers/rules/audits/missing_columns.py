"""The audit for columns that are absent, empty or missing too often."""

from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.numerics.tolerance import exceeds
from dq_outliers.rules import charts
from dq_outliers.rules.base import GroupedRule, Precedence, TableRule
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
        """Every column that the options mention, the `required` ones among them."""
        return [*super().named_columns(), *(self.required or ())]

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Look for the `required` columns, and count each column's missing cells in each group."""
        absent = [name for name in self.required or () if name not in table.names]
        clauses = [f"{wording.named(name)} is not in the table" for name in absent]
        missing_shares, sizes = {}, table.groups.sizes
        for name, non_null in zip(names, table.each(table.non_null_count, names), strict=True):
            shares = (sizes - non_null) / sizes
            is_breach = (
                non_null == 0 if self.max_missing is None else exceeds(shares, self.max_missing)
            )
            if is_breach.any():
                share = missing_shares[name] = float(shares[is_breach.argmax()])
                amount = "wholly" if share == 1 else wording.percent(share)
                where = in_groups(table, is_breach)
                clauses.append(f"{wording.named(name)} is {amount} missing{where}")
        if not clauses:
            return Finding("clean", names, self._clean_message(len(names)), table.row_count)
        is_any_partial = any(share < 1 for share in missing_shares.values())
        return Finding(
            "breach",
            [*absent, *missing_shares],
            wording.clauses(clauses),
            table.row_count,
            evidence={"absent": absent, "missing": missing_shares},
            chart=charts.MissingCells(table, list(missing_shares)) if is_any_partial else None,
        )

    def _clean_message(self, column_count: int) -> str:
        limit = self.max_missing
        amount = "wholly" if limit is None else f"over {wording.percent(limit)}"
        return f"None of {wording.counted(column_count, 'column')} is {amount} missing."
