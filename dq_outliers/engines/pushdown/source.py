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
Form = Literal["cell", "stored", "integer", "number", "unchecked", "mismatch"]
"""How a column is read: as it is, as an exact integer, as a float, or as whether it holds another type.

A cell of another type is null as an integer or a float. Dates as floats are seconds. NaN is made
null, except that an `unchecked` float may keep it if it then shows as the greatest value. In a
database, `stored` is just what the driver gives. Elsewhere it is the same as `cell`.
"""

HASH_MULTIPLIER, HASH_MODULUS = 2_654_435_761, 2**32
"""Knuth's multiplicative hash. Row numbers so hashed spread evenly, and follow no period of the data."""
_LONGEST_EXPLANATION = 300
"""Characters of an engine's error that are quoted. The rest is usually the query."""


class Source(ABC):
    """One library's relations. Users' column names stop at `project`, and ours take over."""

    types: dict[str, ColumnType]

    def may_have_mismatches(self, name: str) -> bool:
        """Whether a column can hold cells that are not of its type."""
        return False

    @abstractmethod
    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """Some columns, perhaps none, under new names, for a repeatable `share` of the rows."""

    @abstractmethod
    def column(self, name: str) -> Expr:
        """A column of the relation in which the expression is used."""

    def columns(self, *names: str) -> dict[str, Expr]:
        """Columns under their own names, for a `select` that keeps them."""
        return {name: self.column(name) for name in names}

    @abstractmethod
    def literal(self, value: Any) -> Expr:
        """A constant. None is a null float."""

    @abstractmethod
    def when(self, cases: Sequence[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr:
        """SQL's CASE: the value of the first condition that holds."""

    @abstractmethod
    def call(self, function: str, *arguments: Any) -> Expr:
        """One of abs, floor, is_null, is_in, as_float, as_text and concat."""

    @abstractmethod
    def native(self, *arguments: Any, sql: str, narwhals: str) -> Expr:
        """Any other function, by its name in SQL and as a method of a Narwhals expression.

        For example `native(cell, sql="length", narwhals="str.len_chars")`.
        """

    @abstractmethod
    def select(self, rows: Rows, columns: Mapping[str, Expr]) -> Rows:
        """The same rows with just these columns."""

    @abstractmethod
    def where(self, rows: Rows, condition: Expr) -> Rows:
        """The rows that meet a condition."""

    @abstractmethod
    def limit(self, rows: Rows, most: int) -> Rows:
        """The first rows that the engine finds."""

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
        """An inner join with a small local table. With no keys, every pair."""

    @abstractmethod
    def numbered(self, rows: Rows, within: Sequence[str], order: Sequence[str]) -> Rows:
        """The rows with `place`, which counts from 1 in ascending `order` within each partition."""

    @abstractmethod
    def collect(self, rows: Rows, order: Sequence[str] = ()) -> pd.DataFrame:
        """Run the query."""

    def discrete_quantiles(
        self, rows: Rows, levels: Mapping[str, Sequence[float]]
    ) -> list[Any] | None:
        """Each column's quantiles without interpolation, or None if the engine has no fast way."""
        return None

    def as_sql(self, rows: Rows, names: Sequence[str]) -> str | None:
        """A statement that gives the rows, with their columns so named, if the source is SQL."""
        return None

    def session(self) -> AbstractContextManager[Any]:
        """Within it, every query sees the same data."""
        return nullcontext()

    def explain(self, error: Exception) -> str:
        """An engine's error in one short line."""
        return first_line(error)


def first_line(error: Exception) -> str:
    """The start of an error's message."""
    return str(error).strip().partition("\n")[0][:_LONGEST_EXPLANATION]
