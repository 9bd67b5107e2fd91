"""What every rule does alike: choose columns, narrow the rows, and turn findings into a status."""

from __future__ import annotations

import inspect
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, PLURALS, Kind
from dq_outliers.errors import NotApplicable, PreconditionFailed, TooFew
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Names, Share, Value, Where, conditions
from dq_outliers.status import Status

Reach = Literal["engine", "sample", "ordered", "fetched"]
"""Where a rule does its work on a table that is not in memory. docs/engines.md explains each."""

DEFINED: dict[str, type[Rule]] = {}


class Task(NamedTuple):
    """One finding to be made, and the columns to name if that goes wrong."""

    columns: Sequence[str]
    find: Callable[[], Finding]


class Rule(Value):
    """A frozen description of one thing to check."""

    name: ClassVar[str]
    accepts: ClassVar[frozenset[Kind]] = frozenset(PLURALS)
    reach: ClassVar[Reach] = "fetched"
    judges_shares: ClassVar[bool] = False
    """Its breach is about a whole column, and the rows that it flags only illustrate it."""
    assumes_normality: ClassVar[bool] = False
    precedence: ClassVar[int] = 3
    """Among findings with one cause, the lowest is the one that names it."""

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
            DEFINED[cls.name] = cls

    @classmethod
    def summary(cls) -> str:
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
        return {"rule": self.name, **self.options()}

    def __hash__(self) -> int:
        return hash(repr(self.to_dict()))

    def __repr_args__(self) -> Any:
        return [(name, getattr(self, name)) for name in self.options()]

    @abstractmethod
    def tasks(self, table: Table) -> list[Task]: ...

    @property
    def grouping(self) -> list[str]:
        return []

    def helper_columns(self) -> list[str]:
        """Columns that the rule uses but does not judge."""
        return self.grouping

    def named_columns(self) -> list[str]:
        return [*(self.columns or ()), *self.helper_columns(), *(self.where or ())]

    def status(self, finding: Finding) -> Status:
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
        pinned = {one.column for one in conditions(self.where) if len(one.values) == 1}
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

    def misfit(self, table: Table, name: str) -> Exception | None:
        """Why a column that is present cannot be judged."""
        kind = table.type_of(name).kind
        if kind == "empty" or kind in self.accepts:
            return None
        if doubt := table.notes.explain_ambiguity(name):
            return TooFew(doubt) if self.columns is None else PreconditionFailed(doubt, name)
        needed = " or ".join(plural for one, plural in PLURALS.items() if one in self.accepts)
        reason = f"{wording.named(name)} holds {PLURALS[kind]}, not {needed}."
        return NotApplicable(reason) if self.columns is None else PreconditionFailed(reason, name)

    def _with_strays(self, finding: Finding, table: Table, names: Sequence[str]) -> Finding:
        if self.accepts <= ORDERED and finding.verdict != "skip":
            finding.caveats += [f"{text}." for name in names if (text := stray_text(table, name))]
        return finding


class ColumnRule(Rule):
    """Judges each column by itself, and gives a finding for each."""

    @abstractmethod
    def judge(self, table: Table, name: str) -> Finding: ...

    def tasks(self, table: Table) -> list[Task]:
        return [Task([name], partial(self._find, table, name)) for name in self.candidates(table)]

    def _find(self, table: Table, name: str) -> Finding:
        require(table, [name] if self.columns else [])
        rows = self.scope(table)
        if misfit := self.misfit(table, name):
            raise misfit
        return self._with_strays(self.judge(rows, name), rows, [name])


class TableRule(Rule):
    """Judges columns together, and gives one finding for them all."""

    fewest_columns: ClassVar[int] = 1

    @abstractmethod
    def judge(self, table: Table, names: list[str]) -> Finding: ...

    def tasks(self, table: Table) -> list[Task]:
        """Columns that cannot be judged are reported apart, and the others are still judged."""
        names = self.candidates(table)
        absent = unavailable(table, names) if self.columns else []
        misfits = {n: m for n in names if n not in absent and (m := self.misfit(table, n))}
        usable = [name for name in names if name not in absent and name not in misfits]
        tasks = [Task(absent, partial(require, table, absent))] if absent else []  # type: ignore[arg-type]
        skipped = [name for name, misfit in misfits.items() if isinstance(misfit, NotApplicable)]
        tasks += [Task([n], partial(_raise, m)) for n, m in misfits.items() if n not in skipped]
        if len(usable) >= self.fewest_columns or not (tasks and self.columns):
            tasks.append(Task(usable, partial(self._find, table, usable)))
        if skipped:
            reason = NotApplicable(f"Left out, being of another type: {wording.names(skipped)}.")
            tasks.append(Task(skipped, partial(_raise, reason)))
        return tasks

    def _find(self, table: Table, names: list[str]) -> Finding:
        rows = self.scope(table)
        if len(names) < self.fewest_columns:
            needs = wording.counted(self.fewest_columns, "suitable column")
            raise (PreconditionFailed if self.columns else NotApplicable)(
                f"This rule needs at least {needs}."
            )
        return self._with_strays(self.judge(rows, names), rows, names)


class GroupedRule(Rule):
    by: Names | None = Field(default=None, description="Fit and judge within each group.")

    @property
    def grouping(self) -> list[str]:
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
        if finding.verdict != "counted":
            return super().status(finding)
        share = finding.flagged / max(finding.evaluated, 1)
        if exceeds(share, self.max_fraction):
            return self.severity
        warns = self.warn_fraction is not None and exceeds(share, self.warn_fraction)
        return "warn" if warns else "pass"


def exceeds(share: Any, bound: Any) -> Any:
    """A share on its bound is within it, however the two were rounded. Also takes arrays."""
    return share > bound * (1 + 1e-12)


def unavailable(table: Table, names: Sequence[str]) -> list[str]:
    return [name for name in names if not table.has(name) or name in table.repeated]


def require(table: Table, names: Sequence[str]) -> None:
    """Each name must mean exactly one column."""
    if not (wrong := unavailable(table, names)):
        return
    if repeated := [name for name in wrong if name in table.repeated]:
        name = repeated[0]
        raise PreconditionFailed(
            f"{table.repeated[name]} columns are named {wording.named(name)}.", *wrong
        )
    hint = wording.did_you_mean(wrong[0], set(table.names) - set(names), 0.8)
    verb = wording.agreeing(len(wrong), "is", "are")
    raise PreconditionFailed(f"{wording.names(wrong)} {verb} not in the table.{hint}", *wrong)


def stray_text(table: Table, name: str) -> str | None:
    """A clause about the cells that are not of their column's type, if there are any."""
    strays = table.type_mismatches(name)
    if strays is None or not strays.count:
        return None
    row = int(strays.rows[0])
    return (
        f"{wording.named(name)} holds {PLURALS[table.type_of(name).kind]} except in"
        f" {wording.counted(strays.count, 'cell')},"
        f" such as {wording.cell(strays.source.column(name).cell(row))}"
        f" in {strays.source.row_name(row)}"
    )


def sample_note(sample: Table, table: Table) -> str:
    """What a result must say if it rests on a sample."""
    if sample.row_count == table.row_count:
        return ""
    return f" This rests on a seeded sample of {sample.row_count:,} rows."


def _raise(error: Exception) -> Finding:
    raise error
