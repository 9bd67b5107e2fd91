"""A column as arrays, for the rules that need the values themselves."""

from __future__ import annotations

from typing import Any, Protocol

import pandas as pd

from dq_outliers.engines.types import ColumnType, Units
from dq_outliers.numerics.arrays import Bools, Floats, Ints


class Column(Protocol):
    """One column of rows in memory, whatever its dtype. Do not write to the arrays that it gives."""

    def __len__(self) -> int: ...

    @property
    def type(self) -> ColumnType:
        """What it holds."""

    @property
    def units(self) -> Units:
        """How its values map to floats."""

    @property
    def series(self) -> pd.Series:
        """The cells in one dtype. Those of another type are missing here."""

    def take(self, rows: slice | Ints) -> Column:
        """Some rows, which keep the whole column's type and units."""

    def cell(self, row: int) -> Any:
        """One cell as a Python value, or None if it is missing."""

    def cells(self, rows: Ints) -> list[Any]:
        """Several cells as Python values."""

    def missing(self) -> Bools:
        """Which cells are missing."""

    def floats(self, rows: slice | Ints = ...) -> Floats:
        """The values in `units`. Missing ones are NaN."""

    def absolute_floats(self) -> Floats:
        """The nearest floats, even for integers that `units` count from another origin."""

    def sorted_finite(self) -> Floats:
        """A sorted copy of the finite values."""

    def codes(self) -> Any:
        """A pair: `codes` gives each cell's index in `values`, or -1 if it is missing."""

    def differs(self, other: Any) -> Bools:
        """Where this and another column of the same kind differ. Missing cells are equal."""
