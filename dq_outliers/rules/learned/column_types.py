"""The rule that a table has its usual columns, each of its usual type."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table, union
from dq_outliers.engines.types import PLURALS
from dq_outliers.history.baseline import Baseline
from dq_outliers.history.column_summary import BasicFacts
from dq_outliers.history.summary import BatchSummary
from dq_outliers.rules.base import Precedence, TableRule, describe_mismatches, unavailable
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learning import LearnedRule, Proposal, Section
from dq_outliers.rules.options import Name


class ColumnTypes(LearnedRule, TableRule):
    """Checks that the table has these columns, with these types. A new column is a warning.

    >>> table = pd.DataFrame({"id": ["7", "8"]})
    >>> Suite([ColumnTypes(types={"id": "number"})]).validate(table).results[0].message
    '`id` holds text, not numbers.'
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE
    fewest_columns = 0

    types: dict[Name, Literal["number", "date", "duration", "boolean", "text", "any"]] = Field(
        description="Each column that must be there, and what it holds."
    )
    allow_new: bool = Field(
        default=False, description="Whether other columns pass without a warning."
    )

    def named_columns(self) -> list[str]:
        """Those in `types` too."""
        return [*super().named_columns(), *self.types]

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Compare the table's columns with `types`."""
        absent = unavailable(table, list(self.types))
        wrong = {
            name: f"{wording.named(name)} is"
            f" {'repeated' if name in table.repeated else 'not'} in the table"
            for name in absent
        }
        mismatches = {}
        for name, wanted in self.types.items():
            # A file has no types, so text that happens to be all digits is still text.
            if name in wrong or wanted == "any" or (wanted == "text" and table.notes.from_file):
                continue
            kind = table.type_of(name).kind
            if kind not in (wanted, "empty") and table.non_null_count(name).any():
                plain = f"{wording.named(name)} holds {PLURALS[kind]}, not {PLURALS[wanted]}"
                wrong[name] = (table.notes.explain_ambiguity(name) or plain).rstrip(".")
            elif flags := table.type_mismatches(name):
                wrong[name], mismatches[name] = describe_mismatches(table, name) or "", flags
        new = [] if self.allow_new else [name for name in names if name not in self.types]
        if not wrong and not new:
            message = f"All {len(self.types):,} columns are there, with their types."
            return Finding("clean", list(self.types), message, table.row_count)
        clauses = list(wrong.values())
        if new:
            clauses.append(f"{wording.names(new)} {wording.agreeing(len(new), 'is', 'are')} new")
        return Finding(
            "breach" if wrong else "doubtful",
            [*wrong, *new],
            wording.clauses(clauses),
            table.row_count,
            union(list(mismatches.values())),
            {"absent": absent, "new": new},
            blame=BlameByRows.of_columns(mismatches),
        )

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """The columns that most batches have, with the type that most give them."""
        columns = baseline.columns.values()
        types = {column.name: column.kind if column.has_one_type else "any" for column in columns}
        rule = cls.model_validate({"types": types, "allow_new": baseline.has_optional_columns})
        breaching = [batch.label for batch in baseline.batches if not rule._fits(batch)]
        return [Proposal(rule, Section.SCHEMA, dict.fromkeys(breaching, rule))]

    def _fits(self, batch: BatchSummary) -> bool:
        if not set(self.types) <= set(batch.names):
            return False
        typed = ((batch.get(BasicFacts(name)), kind) for name, kind in self.types.items())
        return all(
            kind in ("any", "text")
            or (not facts.has_type_mismatches and (facts.kind == kind or not facts.non_null_count))
            for facts, kind in typed
        )
