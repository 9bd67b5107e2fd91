"""What every rule does alike: choose columns, narrow the rows, and turn findings into a status."""

from __future__ import annotations

import inspect
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.engines.predicates import IsIn
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, PLURALS, Kind
from dq_outliers.errors import NotApplicable, PreconditionFailed, TooFew
from dq_outliers.numerics.tolerance import exceeds
from dq_outliers.rules import registry
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Names, Share, Value, Where, conditions
from dq_outliers.status import Status

ExecutionMode = Literal["pushdown", "sample", "stretches", "fetch_ordered", "fetch"]
"""Where a rule does its work on a table that is not in memory. docs/engines.md explains each."""

_CLOSE_MATCH = 0.8
"""How alike a column must be to be offered for an absent one. A table has many that are not it."""


class Precedence(IntEnum):
    """Among findings with one cause, that of the lowest precedence is the one that names it."""

    ALIGNMENT = 0
    """Cells are in the wrong place, which can explain findings in any column."""
    STRUCTURE = 1
    """A column is absent, of the wrong type, constant, copied or coded."""
    FREQUENCY = 2
    """A value, or a missing one, is too frequent."""
    SYMPTOM = 3
    """Values are unusual, for whatever reason."""


class Task(NamedTuple):
    """One finding to be made, and the columns to name if that goes wrong."""

    columns: Sequence[str]
    find: Callable[[], Finding]


class Rule(Value):
    """A frozen description of one thing to check.

    Its fields are its options. They and its docstring drive YAML, pandera, GX and the reference.
    """

    name: ClassVar[str]
    """The class's name in snake case, as YAML and results give it."""
    accepts: ClassVar[frozenset[Kind]] = frozenset(PLURALS)
    """The kinds of column that it can judge."""
    execution: ClassVar[ExecutionMode] = "fetch"
    judges_shares: ClassVar[bool] = False
    """Its breach is about a whole column, and the rows that it flags only illustrate it."""
    assumes_normality: ClassVar[bool] = False
    precedence: ClassVar[Precedence] = Precedence.SYMPTOM

    columns: Names | None = Field(
        default=None, description="What to judge. Default: every column that suits the rule."
    )
    where: Where | None = Field(
        default=None,
        description="Judge only the rows where each column has a value, one of a list of values,"
        " or a value within `{min: .., max: ..}`.",
    )
    severity: Literal["fail", "warn"] = Field(default="fail", description="What a breach means.")

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
        if not inspect.isabstract(cls):
            registry.register(cls)

    @classmethod
    def summary(cls) -> str:
        """The first line of the docstring."""
        return inspect.cleandoc(cls.__doc__ or cls.name).partition("\n")[0]

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, as plain data."""
        options = self.model_dump(mode="json", exclude_defaults=True)
        first = {name: options.pop(name) for name in ["columns"] if name in options}
        last = {
            name: options.pop(name) for name in ["alpha", "where", "severity"] if name in options
        }
        return first | options | last

    def to_dict(self) -> dict[str, Any]:
        """The rule as a suite file holds it: its name under `rule`, and its options."""
        return {"rule": self.name, **self.options()}

    def __hash__(self) -> int:
        return hash(repr(self.to_dict()))

    def __repr_args__(self) -> Any:
        return [(name, getattr(self, name)) for name in self.options()]

    @abstractmethod
    def tasks(self, table: Table) -> list[Task]:
        """The findings to be made on a table."""

    @property
    def grouping(self) -> list[str]:
        """The columns within whose groups the rule judges."""
        return []

    def helper_columns(self) -> list[str]:
        """Columns that the rule uses but does not judge."""
        return self.grouping

    def named_columns(self) -> list[str]:
        """Every column that the rule's options mention."""
        return [*(self.columns or ()), *self.helper_columns(), *(self.where or ())]

    def files_read(self) -> list[str]:
        """The paths or URLs that the rule opens by itself, which no output may replace."""
        return []

    def status(self, finding: Finding) -> Status:
        """What a finding means under this rule's severity."""
        statuses: dict[str, Status] = {
            "breach": self.severity,
            "counted": self.severity if finding.flagged else "pass",
            "doubtful": "warn",
            "unjudged": "warn",
            "skip": "skip",
            "error": "error",
        }
        return statuses.get(finding.verdict, "pass")

    def candidates(self, table: Table) -> list[str]:
        """The columns named or, failing that, all that the rule's other options leave free."""
        if self.columns is not None:
            return self.columns
        pinned = {
            one.column
            for one in conditions(self.where)
            if isinstance(one, IsIn) and len(one.values) == 1
        }
        pinned.update(self.helper_columns())
        return [name for name in table.names if name not in pinned]

    def scope(self, table: Table) -> Table:
        """The rows to judge, in their groups."""
        require(table, [*self.helper_columns(), *(self.where or ())])
        rows = table.view(conditions(self.where), tuple(self.grouping))
        if not rows.row_count:
            raise PreconditionFailed(
                "No row matches `where`." if self.where else "The table has no rows."
            )
        return rows

    def why_unsuitable(self, table: Table, name: str) -> Exception | None:
        """Why a column that is present cannot be judged, as the exception to raise. None if it can."""
        kind = table.type_of(name).kind
        if kind == "empty" or kind in self.accepts:
            return None
        if ambiguity := table.notes.explain_ambiguity(name):
            return (
                TooFew(ambiguity) if self.columns is None else PreconditionFailed(ambiguity, name)
            )
        needed = " or ".join(plural for one, plural in PLURALS.items() if one in self.accepts)
        reason = f"{wording.named(name)} holds {PLURALS[kind]}, not {needed}."
        if self.columns is None:
            return NotApplicable(reason, "type")
        return PreconditionFailed(reason, name)

    def _with_mismatches(
        self, judge: Callable[[], Finding], table: Table, names: Sequence[str]
    ) -> Finding:
        # Asked first, or an engine would start the rule again, and refit it, for their answers.
        described = partial(describe_mismatches, table)
        mismatches = table.each(described, names) if self.accepts <= ORDERED else []
        finding = judge()
        finding.examined = names
        if finding.verdict != "skip":
            finding.caveats += [f"{text}." for text in mismatches if text]
        return finding


class ColumnRule(Rule):
    """Judges each column by itself, and gives a finding for each."""

    @abstractmethod
    def judge(self, table: Table, name: str) -> Finding:
        """The finding for one column. `table` has just the rows of `where`, in their groups."""

    def tasks(self, table: Table) -> list[Task]:
        """One for each column."""
        return [Task([name], partial(self._find, table, name)) for name in self.candidates(table)]

    def _find(self, table: Table, name: str) -> Finding:
        require(table, [name] if self.columns else [])
        rows = self.scope(table)
        if reason := self.why_unsuitable(table, name):
            raise reason
        return self._with_mismatches(partial(self.judge, rows, name), rows, [name])


class TableRule(Rule):
    """Judges columns together, and gives one finding for them all."""

    fewest_columns: ClassVar[int] = 1

    @abstractmethod
    def judge(self, table: Table, names: list[str]) -> Finding:
        """The finding for some columns. `table` has just the rows of `where`, in their groups."""

    def tasks(self, table: Table) -> list[Task]:
        """Columns that cannot be judged are reported apart, and the others are still judged."""
        names, tasks, usable, skipped = self.candidates(table), [], [], []
        absent = unavailable(table, names) if self.columns else []
        if absent:
            tasks.append(Task(absent, partial(raise_as_finding, _absence(table, absent, absent))))
        for name in names:
            if name in absent:
                continue
            reason = self.why_unsuitable(table, name)
            if reason is None:
                usable.append(name)
            elif isinstance(reason, NotApplicable):
                skipped.append(name)
            else:
                tasks.append(Task([name], partial(raise_as_finding, reason)))
        # Where named columns are wanting, to say that too few are left would add nothing.
        if len(usable) >= self.fewest_columns or not (tasks and self.columns):
            tasks.append(Task(usable, partial(self._find, table, usable)))
        if skipped:
            message = f"Left out, being of another type: {wording.names(skipped)}."
            reason = NotApplicable(message, "type")
            tasks.append(Task(skipped, partial(raise_as_finding, reason)))
        return tasks

    def _find(self, table: Table, names: list[str]) -> Finding:
        rows = self.scope(table)
        if len(names) < self.fewest_columns:
            needs = wording.counted(self.fewest_columns, "suitable column")
            raise (PreconditionFailed if self.columns else NotApplicable)(
                f"This rule needs at least {needs}."
            )
        return self._with_mismatches(partial(self.judge, rows, names), rows, names)


class GroupedRule(Rule):
    """A rule that takes `by`."""

    by: Names | None = Field(default=None, description="Fit and judge within each group.")

    @property
    def grouping(self) -> list[str]:
        """The columns `by`."""
        return self.by or []


class RowRule(Rule):
    """Flags rows, some share of which may be allowed."""

    max_fraction: Share = Field(
        default=0.0, description="The share of judged rows that may be flagged."
    )
    warn_fraction: Share | None = Field(
        default=None, description="A lower share, past which the rule already warns."
    )

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.warn_fraction is not None and self.warn_fraction > self.max_fraction:
            raise ValueError("warn_fraction must not be above max_fraction")
        return self

    def status(self, finding: Finding) -> Status:
        """Flagged rows are a breach only past `max_fraction`."""
        if finding.verdict != "counted":
            return super().status(finding)
        share = finding.flagged / max(finding.evaluated, 1)
        if exceeds(share, self.max_fraction):
            return self.severity
        warns = self.warn_fraction is not None and exceeds(share, self.warn_fraction)
        return "warn" if warns else "pass"


def unavailable(table: Table, names: Sequence[str]) -> list[str]:
    """Those of some names that mean no column of the table, or several."""
    return [name for name in names if not table.has(name) or name in table.repeated]


def require(table: Table, names: Sequence[str]) -> None:
    """Raise `PreconditionFailed` unless each name means exactly one column."""
    if wrong := unavailable(table, names):
        raise _absence(table, wrong, names)


def _absence(table: Table, wrong: Sequence[str], wanted: Sequence[str]) -> PreconditionFailed:
    if repeated := [name for name in wrong if name in table.repeated]:
        name = repeated[0]
        message = f"{table.repeated[name]} columns are named {wording.named(name)}."
        return PreconditionFailed(message, *wrong)
    hint = wording.did_you_mean(wrong[0], set(table.names) - set(wanted), _CLOSE_MATCH)
    verb = wording.agreeing(len(wrong), "is", "are")
    return PreconditionFailed(f"{wording.names(wrong)} {verb} not in the table.{hint}", *wrong)


def describe_mismatches(table: Table, name: str) -> str | None:
    """A clause about the cells that are not of their column's type, if there are any."""
    mismatches = table.type_mismatches(name)
    if mismatches is None:
        return None
    row = int(mismatches.rows[0])
    sign = f" with {table.notes.signs[name]}" if name in table.notes.signs else ""
    return (
        f"{wording.named(name)} holds {PLURALS[table.type_of(name).kind]}{sign} except in"
        f" {wording.counted(mismatches.count, 'cell')},"
        f" such as {wording.cell(mismatches.source.column(name).cell(row))}"
        f" in {mismatches.source.row_name(row)}"
    )


def sample_notes(sample: Table, table: Table) -> list[str]:
    """What a result must say if it rests on a sample."""
    if sample.row_count == table.row_count:
        return []
    return [f"This rests on a seeded sample of {sample.row_count:,} rows."]


def raise_as_finding(error: Exception) -> Finding:
    """A task that only reports an error, which was found while the tasks were being listed."""
    raise error
