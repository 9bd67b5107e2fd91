"""The table that a rule sees. Each engine fills in how the answers are computed."""

from __future__ import annotations

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pandas as pd

from dq_outliers import wording
from dq_outliers.caching import cached_attribute
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.types import PLURALS, ColumnType, moment_in
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Bools, Floats, Ints, LazyArray, top_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid

if TYPE_CHECKING:
    from dq_outliers.engines.memory.table import MemoryTable
    from dq_outliers.engines.numbers import Numbers

_Answer = TypeVar("_Answer")
_Item = TypeVar("_Item")
_RANKED = 100


class Condition(NamedTuple):
    """A column holds one of `values` or, if there are none, lies from `low` to `high`."""

    column: str
    values: tuple[Any, ...] = ()
    low: Any = None
    high: Any = None

    def typed(self, column: ColumnType) -> Condition:
        """The same condition, with its values in the column's type."""

        def convert(value: Any) -> Any:
            if value is None or column.kind in ("empty", "other"):
                return value
            if column.kind == "date" and not isinstance(value, int | float):
                return moment_in(value, column.zone)
            if column.kind == "duration" and not isinstance(value, int | float):
                return pd.Timedelta(value)
            if column.kind == "text" and not isinstance(value, bool):
                return str(value)
            if column.kind in ("number", "boolean") and isinstance(value, int | float):
                return bool(value) if column.kind == "boolean" else value
            raise ValueError(value)

        try:
            values = tuple(map(convert, self.values))
            return Condition(self.column, values, convert(self.low), convert(self.high))
        except ValueError:
            raise PreconditionFailed(
                f"`where` gives a value that {wording.named(self.column)} cannot hold:"
                f" it holds {PLURALS[column.kind]}.",
                self.column,
            ) from None


@dataclass(frozen=True)
class Flags:
    """Flagged rows: their number, and those that can be shown, as positions in `source`."""

    count: int
    source: MemoryTable
    rows: Ints
    badness: Floats | LazyArray
    groups: Ints | None = None

    def worst(self, most: int) -> Ints:
        """Indices into `rows`, worst first; equally bad rows keep their order."""
        return self._ranked[:most] if most <= _RANKED else top_positions(self.badness, most)

    @cached_attribute
    def _ranked(self) -> Ints:
        return top_positions(self.badness, _RANKED)


@dataclass(frozen=True)
class Groups:
    """How `by` divides the rows. Without it there is one group."""

    sizes: Ints
    by: tuple[str, ...] = ()
    values: Callable[[int], Sequence[Any]] = field(default=lambda group: ())

    def __len__(self) -> int:
        return len(self.sizes)

    def key(self, group: int) -> tuple[str | None, ...]:
        return group_key(self.values(group))

    def label(self, group: int) -> str:
        pairs = zip(self.by, self.values(group), strict=True)
        return ", ".join(f"{wording.named(name)} = {wording.cell(value)}" for name, value in pairs)


def group_key(values: Sequence[Any]) -> tuple[str | None, ...]:
    """A group's values in a form that is equal across batches, dtypes and engines."""

    def text(value: Any) -> str:
        if isinstance(value, dt.date):
            return str(pd.Timestamp(value).isoformat())
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return tuple(None if value is None else text(value) for value in values)


class Table(ABC):
    """Rows, perhaps a subset and perhaps in groups. Statistics have one entry a group."""

    names: Sequence[str]
    key: Sequence[str]
    """The columns by which people know a row."""
    notes: FileNotes = FileNotes()
    repeated: Mapping[str, int] = {}
    """How many columns share each label that is not unique."""

    @property
    @abstractmethod
    def groups(self) -> Groups: ...

    @property
    def row_count(self) -> int:
        return int(self.groups.sizes.sum())

    def has(self, name: str) -> bool:
        return name in self.names

    @abstractmethod
    def type_of(self, name: str) -> ColumnType: ...

    @abstractmethod
    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> Table:
        """The rows that meet every condition, in groups. Equal views share their statistics."""

    @abstractmethod
    def numbers(self, name: str) -> Numbers: ...

    @abstractmethod
    def non_null_count(self, name: str) -> Ints:
        """How many cells are not missing."""

    @abstractmethod
    def varies(self, name: str) -> Bools:
        """Whether two cells that are not missing differ."""

    @abstractmethod
    def top_values(self, name: str, most: int) -> list[list[tuple[Any, int]]]:
        """The commonest values and their counts, missing cells aside."""

    @abstractmethod
    def signature(self, name: str, thorough: bool) -> Sequence[Any]:
        """Something that equal columns share. A thorough one costs more and is shared less."""

    @abstractmethod
    def mismatches(self, first: str, second: str) -> Ints:
        """In how many rows two columns of one kind differ. Missing cells are equal."""

    @abstractmethod
    def holding(self, condition: Condition) -> Flags:
        """The rows that meet a condition."""

    @abstractmethod
    def beyond(self, names: Sequence[str], shape: Ellipsoid, cut: float) -> tuple[int, Flags]:
        """How many rows are complete, and those whose squared distance is above `cut`."""

    @abstractmethod
    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> MemoryTable:
        """Every row in memory. With `order_by`, even an empty one, the rows must have an order."""

    @abstractmethod
    def sample(self, names: Sequence[str]) -> MemoryTable:
        """The rows that a fit may use: all of them, or a bounded and seeded sample."""

    @abstractmethod
    def sketch(self, name: str) -> Floats:
        """Sorted finite values with a column's distribution: all of them, or a bounded stand-in."""

    @abstractmethod
    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """Carry out tasks that ask this table for statistics, as cheaply as the engine can."""

    def each(self, ask: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        """Within a task, ask independent questions, so that an engine can answer them together."""
        return [ask(item) for item in items]

    def type_mismatches(self, name: str) -> Flags | None:
        """The cells of a column of numbers or dates that are something else."""
        return None
