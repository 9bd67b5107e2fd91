"""The few relational operations from which every statistic is built."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import pandas as pd

from dq_outliers.engines.types import ColumnType

Expr = Any
"""An expression of the source's library. Both overload comparison, arithmetic, `&`, `|` and `~`."""
Rows = Any
"""A relation of the source's library, not yet computed."""
Form = Literal["cell", "number", "unchecked", "stray"]
"""A column as it is, as a float (dates in seconds), or where it holds another type. NaN is made null,
except that an `unchecked` float may keep it if it then shows as the greatest value."""

SCATTER, SPAN = 2_654_435_761, 2**32
"""Row numbers times this, modulo that, spread evenly and line up with no period."""


class Source(ABC):
    """Users' column names stop at `project`. Everything after it goes by names of our own."""

    types: dict[str, ColumnType]
    has_strays = False

    @abstractmethod
    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """Some columns under new names, for a repeatable `share` of the rows."""

    @abstractmethod
    def column(self, name: str) -> Expr: ...

    @abstractmethod
    def literal(self, value: Any) -> Expr: ...

    @abstractmethod
    def when(self, cases: Sequence[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr: ...

    @abstractmethod
    def call(self, function: str, *arguments: Any) -> Expr:
        """One of abs, floor, is_null, is_in, as_float, as_text and joined."""

    @abstractmethod
    def select(self, rows: Rows, columns: Mapping[str, Expr]) -> Rows: ...

    @abstractmethod
    def where(self, rows: Rows, condition: Expr) -> Rows: ...

    @abstractmethod
    def stacked(self, rows: Rows, values: Sequence[str], kept: Sequence[str]) -> Rows:
        """A row for each of the `values` that is not null: its place as `task`, and it as `value`."""

    @abstractmethod
    def aggregate(
        self, rows: Rows, keys: Sequence[str], columns: Mapping[str, tuple[str, str]]
    ) -> Rows:
        """Each output is a function (count, sum, min or max) of one input."""

    @abstractmethod
    def join(self, rows: Rows, small: pd.DataFrame, on: Sequence[str]) -> Rows:
        """An inner join with a table from here. With no keys, every pair."""

    @abstractmethod
    def numbered(self, rows: Rows, within: Sequence[str], order: Sequence[str]) -> Rows:
        """Adds `place`, counting from 1 in ascending order."""

    @abstractmethod
    def collect(self, rows: Rows, order: Sequence[str] = ()) -> pd.DataFrame: ...

    def at_shares(self, rows: Rows, shares: Mapping[str, Sequence[float]]) -> list[Any] | None:
        """For each column, the first values to reach these shares of it, if the engine has a fast way."""
        return None

    def session(self) -> AbstractContextManager[Any]:
        """Within it, every query sees the same data."""
        return nullcontext()

    def explain(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0][:300]
