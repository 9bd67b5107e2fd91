from typing import Literal

from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import PLURALS
from dq_outliers.rules.base import TableRule, stray_text, unavailable
from dq_outliers.rules.finding import Finding, blaming, united
from dq_outliers.rules.options import Name


class ColumnTypes(TableRule):
    """Checks that the table has these columns, with these types. A new column is a warning.

    >>> table = pd.DataFrame({"id": ["7", "8"]})
    >>> Suite([ColumnTypes(types={"id": "number"})]).validate(table).results[0].message
    '`id` holds text, not numbers.'
    """

    reach = "engine"
    precedence = 1
    fewest_columns = 0

    types: dict[Name, Literal["number", "date", "duration", "boolean", "text", "any"]] = Field(
        description="Each column that must be there, and what it holds."
    )
    allow_new: bool = Field(
        default=False, description="Whether other columns pass without a warning."
    )

    def named_columns(self) -> list[str]:
        return [*super().named_columns(), *self.types]

    def judge(self, table: Table, names: list[str]) -> Finding:
        absent = unavailable(table, list(self.types))
        wrong = {
            name: f"{wording.named(name)} is"
            f" {'repeated' if name in table.repeated else 'not'} in the table"
            for name in absent
        }
        strays = {}
        for name, wanted in self.types.items():
            # A file has no types, so text that happens to be all digits is still text.
            if name in wrong or wanted == "any" or (wanted == "text" and table.notes.from_file):
                continue
            kind = table.type_of(name).kind
            if kind not in (wanted, "empty") and table.non_null_count(name).any():
                plain = f"{wording.named(name)} holds {PLURALS[kind]}, not {PLURALS[wanted]}"
                wrong[name] = (table.notes.explain_ambiguity(name) or plain).rstrip(".")
            elif (flags := table.type_mismatches(name)) and flags.count:
                wrong[name], strays[name] = stray_text(table, name) or "", flags
        new = [] if self.allow_new else [name for name in names if name not in self.types]
        news = [f"{wording.names(new)} {wording.agreeing(len(new), 'is', 'are')} new"] * bool(new)
        if not wrong and not new:
            return Finding(
                "clean",
                list(self.types),
                f"All {len(self.types):,} columns are there, with their types.",
                table.row_count,
            )
        return Finding(
            "breach" if wrong else "doubtful",
            [*wrong, *new],
            wording.clauses([*wrong.values(), *news]),
            table.row_count,
            united(list(strays.values())),
            {"absent": absent, "new": new},
            at_fault=blaming({name: flags.rows for name, flags in strays.items()}),
        )
