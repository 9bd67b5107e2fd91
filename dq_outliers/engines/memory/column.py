"""One pandas column, whatever its dtype, as the few arrays that statistics need."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api import types as dtypes

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks
from dq_outliers.engines.memory.hashing import Hashes, text_hashes
from dq_outliers.engines.memory.inference import Typed, typed
from dq_outliers.engines.text import arrow_strings, is_arrow_text
from dq_outliers.engines.types import (
    LARGE_INTEGER,
    ORDERED,
    ColumnType,
    Units,
    to_python,
)
from dq_outliers.numerics.arrays import Bools, Floats, Ints, finite_values, sample_positions

_EXACT = 2**53
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Codes(NamedTuple):
    """Each cell as the index of its value, or -1 if it is missing."""

    codes: Ints
    values: Any


class Column:
    def __init__(self, series: pd.Series) -> None:
        self._given = series

    def __len__(self) -> int:
        return len(self._given)

    @property
    def type(self) -> ColumnType:
        return self._typed.type

    @property
    def series(self) -> pd.Series:
        """The cells in one dtype. Strays are missing here."""
        return self._typed.series

    @property
    def type_mismatches(self) -> Bools | None:
        return self._typed.type_mismatches

    def take(self, rows: slice | Ints) -> Column:
        """Some rows, which keep the whole column's type and units."""
        return _Part(self, rows)

    def cell(self, row: int) -> Any:
        return _cell(self._given.array[row])

    def cells(self, rows: Ints) -> list[Any]:
        return [_cell(value) for value in self._given.array[rows]]

    def missing(self) -> Bools:
        if self.type.kind == "number" and self.type_mismatches is None and not self.type.integer:
            return fill_blocks(lambda block: np.isnan(self.raw(block)), len(self), bool, 8 * BLOCK)
        return np.asarray(self._given.array.isna())

    @cached_attribute
    def units(self) -> Units:
        if self.type.integer and self.series.dtype.itemsize == 8:
            some = self.series.array[sample_positions(len(self), 1001)].dropna()
            middle = int(np.sort(some.to_numpy())[len(some) // 2]) if len(some) else 0
            return Units(self.type, middle if abs(middle) > LARGE_INTEGER else 0)
        return Units(self.type)

    def raw(self, rows: slice | Ints = slice(None)) -> NDArray[Any]:
        """The values in `units`, without a copy where the dtype allows it. Missing ones are NaN."""
        if (array := self._as_stored) is not None:
            return np.asarray(array[rows])
        if isinstance(rows, slice) and rows == slice(None) and len(self) > BLOCK:
            return fill_blocks(self.raw, len(self))
        return self._converted(self.series.array[rows])

    def floats(self, rows: slice | Ints = slice(None)) -> Floats:
        return self.raw(rows).astype(float, copy=False)

    def absolute_floats(self) -> Floats:
        """The nearest floats, even for integers that `units` count from elsewhere."""
        if self.units.origin:
            return np.asarray(self.series.array.to_numpy(float, na_value=np.nan))
        return self.floats()

    def finite(self) -> Floats:
        """A copy of the finite values."""
        return finite_values(self.raw, len(self))

    def sorted_finite(self) -> Floats:
        values = self.finite()
        values.sort()
        return values

    @cached_attribute
    def _as_stored(self) -> NDArray[Any] | None:
        """The column's own buffer, if that already holds the values in `units`."""
        series = self.series
        if self.type.kind not in ("number", "boolean") or self.units.origin:
            return None
        if isinstance(series.dtype, np.dtype):
            return np.asarray(series.array)
        if isinstance(series.dtype, pd.ArrowDtype) and self.type.kind == "number":
            chunks = series.array.__arrow_array__()
            if chunks.num_chunks == 1 and not chunks.null_count:
                return np.asarray(chunks.chunk(0))
        return None

    def _converted(self, cells: Any) -> NDArray[Any]:
        kind = self.type.kind
        if kind in ("date", "duration"):
            ticks = np.asarray(cells.tz_convert(None) if self.type.zone else cells)
            seconds: Floats = ticks.view(np.int64) / _TICKS[np.datetime_data(ticks.dtype)[0]]
            seconds[np.isnat(ticks)] = np.nan
            return seconds
        if kind not in ("number", "boolean"):
            return np.full(len(cells), np.nan)
        if origin := self.units.origin:
            whole = cells.to_numpy(np.uint64 if cells.dtype.kind == "u" else np.int64, na_value=0)
            # In halves, because the difference itself may not fit in 64 bits.
            high = ((whole >> 32).astype(float) - (origin >> 32)) * 2.0**32
            shifted = high + ((whole & 0xFFFFFFFF).astype(float) - (origin & 0xFFFFFFFF))
            return np.where(cells.isna(), np.nan, shifted)
        if isinstance(cells.dtype, pd.ArrowDtype) and kind == "number":
            return np.asarray(cells.__arrow_array__().to_numpy())
        return np.asarray(cells.to_numpy(float, na_value=np.nan))

    def codes(self) -> Codes:
        """Numbered by first appearance. Strays keep their own value."""
        cells = self._comparable_cells()
        if self.type.kind == "number" and isinstance(cells.dtype, pd.ArrowDtype):
            cells = cells.mask(self.missing())
        values = cells.array
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind not in "mM":
            values = np.asarray(values)
        if self.type.kind == "text" and cells.dtype == object and len(cells) > 1000:
            # Arrow counts text faster, and lets other threads run meanwhile.
            with suppress(UnicodeError, pa.ArrowException):
                text = pa.array(values, pa.large_string(), from_pandas=True)
                values = pd.arrays.ArrowExtensionArray(text)
        return Codes(*pd.factorize(values, size_hint=min(len(self), 1 << 12)))

    def equality_keys(self) -> NDArray[Any]:
        """Numbers that are equal exactly where the cells are. Missing ones are NaN."""
        if self.type_mismatches is None and self.type.kind in ("date", "duration"):
            ticks = self.series.array.asi8
            given = ticks[~(missing := self.missing())]
            if len(given) and int(given.max()) - int(low := given.min()) < _EXACT:
                del given
                return fill_blocks(
                    lambda rows: np.where(missing[rows], np.nan, ticks[rows] - low), len(self)
                )
        elif (
            self.type_mismatches is None
            and self.type.kind == "number"
            and not self.exceeds_float_precision
        ):
            return self.raw()
        codes = self.codes().codes
        return np.where(codes < 0, np.nan, codes)

    def hashes(self) -> Hashes:
        """Equal cells get equal numbers, in any column of this kind. Others seldom do."""
        if self.type.kind in ORDERED:
            values = self.absolute_floats() + 0.0  # which turns -0.0 into 0.0
            values[np.isnan(values)] = np.nan
            return values.view(np.uint64)
        if is_arrow_text(self.series.dtype):
            return text_hashes(arrow_strings(self.series.array))
        codes, distinct = self.codes()
        return np.asarray(np.append(text_hashes(arrow_strings(distinct)), np.uint64(0))[codes])

    def is_high_cardinality(self) -> bool:
        """Whether so few cells of a long column repeat that a hash table would outgrow the cache."""
        if len(self) < BLOCK // 2:
            return False
        return len(self.take(sample_positions(len(self), 2000)).codes().values) > 1900

    def differs(self, other: Column) -> Bools:
        """Where two columns of one kind differ. Missing cells are equal."""
        exact = self.type.integer and other.type.integer
        rounded = any(not one.type.integer and one.exceeds_float_precision for one in (self, other))
        if (
            self.type.kind in ORDERED
            and self.type_mismatches is other.type_mismatches
            and not (exact or rounded)
        ):
            mine, theirs = self._comparable(other), other._comparable(self)
            unequal = np.asarray(mine != theirs)
            return unequal & ~(pd.isna(mine) & pd.isna(theirs)) if unequal.any() else unequal
        if (
            exact
            and isinstance(self.series.dtype, np.dtype)
            and isinstance(other.series.dtype, np.dtype)
        ):
            return np.asarray(self.series.to_numpy() != other.series.to_numpy())
        return self._unequal(other)

    def _comparable(self, other: Column) -> Any:
        if self.series.dtype == other.series.dtype and self.series.dtype.kind in "mM":
            return self.series.array
        return self.absolute_floats() if self.units.origin else self.raw()

    @cached_attribute
    def exceeds_float_precision(self) -> bool:
        """Whether it holds integers or decimals so large that floats take different ones for equal."""
        if self.type.kind != "number" or self._given.dtype.kind == "f":
            return False
        return bool(np.fmax.reduce(np.abs(self.absolute_floats()), initial=0) >= _EXACT)

    def _comparable_cells(self) -> pd.Series:
        if self.type_mismatches is None:
            is_exact = self.type.integer or not self.exceeds_float_precision
            return (
                self.series if is_exact else self._given.astype(object).where(~self.missing(), None)
            )
        cells = self._given.to_numpy(object, copy=True)
        cells[self.type_mismatches] = [
            str(cell) for cell in cells[self.type_mismatches]
        ]  # a list cannot be hashed
        return pd.Series(cells, dtype=object)

    def _unequal(self, other: Column) -> Bools:
        mine, theirs = self._comparable_cells(), other._comparable_cells()
        if mine.dtype != theirs.dtype or mine.dtype == object:
            mine, theirs = (
                cells.astype(object).where(cells.notna(), None) for cells in (mine, theirs)
            )
        unequal = pd.array(mine.array != theirs.array).to_numpy(bool, na_value=True)
        differs: Bools = unequal & ~(self.missing() & other.missing())
        return differs

    @cached_property
    def _typed(self) -> Typed:
        return typed(self._given)


class _Part(Column):
    """Takes from the whole only what is asked of it."""

    def __init__(self, whole: Column, rows: slice | Ints) -> None:
        self._whole, self._rows, self.units = whole, rows, whole.units

    def __len__(self) -> int:
        rows = self._rows
        return len(range(len(self._whole))[rows] if isinstance(rows, slice) else rows)

    @property
    def type(self) -> ColumnType:
        return self._whole.type

    @cached_attribute
    def _given(self) -> pd.Series:
        return _rows_of(self._whole._given, self._rows)

    @cached_attribute
    def series(self) -> pd.Series:
        whole = self._whole
        return self._given if whole.series is whole._given else _rows_of(whole.series, self._rows)

    @cached_attribute
    def type_mismatches(self) -> Bools | None:
        strays = self._whole.type_mismatches
        return strays[self._rows] if strays is not None and strays[self._rows].any() else None

    def raw(self, rows: slice | Ints = slice(None)) -> NDArray[Any]:
        """Gathered anew each time, or a subset of the rows would keep a copy of every column."""
        if isinstance(self._rows, slice):
            return self._whole.raw(self._rows)[rows]
        stored = self._whole._as_stored
        return super().raw(rows) if stored is None else stored[self._rows[rows]]

    def cell(self, row: int) -> Any:
        return (
            super().cell(row)
            if isinstance(self._rows, slice)
            else self._whole.cell(self._rows[row])
        )


def _rows_of(series: pd.Series, rows: slice | Ints) -> pd.Series:
    return pd.Series(
        series.array[rows], dtype=object if series.dtype == object else None, copy=False
    )


def _cell(value: Any) -> Any:
    return None if dtypes.is_scalar(value) and pd.isna(value) else to_python(value)
