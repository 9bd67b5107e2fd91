"""One pandas column, whatever its dtype, as the few arrays that statistics need."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types as dtypes

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks
from dq_outliers.engines.memory.hashing import Hashes, text_hashes
from dq_outliers.engines.memory.inference import TypedSeries, infer_type
from dq_outliers.engines.text import arrow_strings, is_arrow_text
from dq_outliers.engines.types import (
    LARGE_INTEGER,
    ORDERED,
    TICKS_PER_SECOND,
    ColumnType,
    Units,
    in_zone,
    to_python,
)
from dq_outliers.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    finite_values,
    sample_positions,
    sorted_finite,
)

_FLOAT_INTEGER_LIMIT = 2**53
"""From here on, a 64-bit float cannot hold every integer."""

_ORIGIN_SAMPLE = 1001
"""Values whose median becomes the origin of large integers. More centre it better, and take longer."""
_NULL_CHECK_ROWS = 8 * BLOCK
"""Rows checked for NaN at once. The check is so cheap that smaller blocks would not repay a thread."""
_INITIAL_HASH_TABLE = 4096
"""Entries reserved for factorising. More waste memory on few distinct values; fewer need regrowing."""
_MIN_HIGH_CARDINALITY_ROWS = BLOCK // 2
"""A shorter column's hash table fits the cache anyway. Lower samples columns for no gain."""
_CARDINALITY_SAMPLE, _MAX_LOW_CARDINALITY = 2000, 1900
"""Cardinality is high if a sample of the first size has more distinct values than the second.

A wrong guess either way costs only time, and so does a larger sample.
"""


class Codes(NamedTuple):
    """A dictionary encoding of a column."""

    codes: Ints
    """For each cell, the position of its value in `values`, or -1 if it is missing."""
    values: Any
    """The distinct values, in order of first appearance."""


class PandasColumn:
    """A pandas column with its inferred type. Each conversion is made only when it is asked for."""

    def __init__(self, series: pd.Series) -> None:
        self._original = series

    def __len__(self) -> int:
        return len(self._original)

    @property
    def type(self) -> ColumnType:
        """The logical type, inferred from the dtype or from the cells."""
        return self._typed.type

    @property
    def series(self) -> pd.Series:
        """The cells in one dtype. Type mismatches are missing here."""
        return self._typed.series

    @property
    def type_mismatches(self) -> Bools | None:
        """The cells of another type, such as text among numbers, or None if there are none."""
        return self._typed.type_mismatches

    @cached_attribute
    def units(self) -> Units:
        """How values map to floats. Very large integers are counted from one near their median."""
        if not self.type.integer or self.series.dtype.itemsize != 8:
            return Units(self.type)
        sample = self.series.array[sample_positions(len(self), _ORIGIN_SAMPLE)].dropna()
        median = int(np.sort(sample.to_numpy())[len(sample) // 2]) if len(sample) else 0
        return Units(self.type, median if abs(median) > LARGE_INTEGER else 0)

    @cached_attribute
    def exceeds_float_precision(self) -> bool:
        """Whether it holds integers or decimals so large that distinct ones may be equal as floats."""
        if self.type.kind != "number" or self._original.dtype.kind == "f":
            return False
        largest = np.fmax.reduce(np.abs(self.absolute_floats()), initial=0)
        return bool(largest >= _FLOAT_INTEGER_LIMIT)

    def take(self, rows: slice | Ints) -> PandasColumn:
        """A view of some rows, which keeps the whole column's type and units."""
        return _ColumnSubset(self, rows)

    def cell(self, row: int) -> Any:
        """One cell as it was given, as a Python value, or None if it is missing."""
        return self.cells(np.array([row]))[0]

    def cells(self, rows: Ints) -> list[Any]:
        """Several cells, each as `cell` would return it."""
        cells = self._original.array[rows]
        if zone := _zone_of(cells.dtype):
            moments = pd.Series(cells).dt.tz_convert("UTC")
            return [None if pd.isna(moment) else in_zone(moment, zone) for moment in moments]
        return [_python_value(value) for value in cells]

    def missing(self) -> Bools:
        """Whether each cell is null or NaN. A type mismatch is not missing."""
        if self.type.kind == "number" and not self.type.integer and self.type_mismatches is None:
            # Nullable floats can hold NaN as well as null, and `isna` would report only null.
            return fill_blocks(
                lambda block: np.isnan(self.raw(block)), len(self), bool, _NULL_CHECK_ROWS
            )
        return np.asarray(self._original.array.isna())

    def raw(self, rows: slice | Ints = slice(None)) -> NDArray[Any]:
        """The values in `units`, with NaN for missing ones, in any numeric dtype.

        This may be the column's own buffer, so do not change it.
        """
        if self._buffer is not None:
            return np.asarray(self._buffer[rows])
        if isinstance(rows, slice) and rows == slice(None) and len(self) > BLOCK:
            return fill_blocks(self.raw, len(self))
        return self._in_units(self.series.array[rows])

    def floats(self, rows: slice | Ints = slice(None)) -> Floats:
        """Like `raw`, but always as 64-bit floats."""
        return self.raw(rows).astype(float, copy=False)

    def absolute_floats(self) -> Floats:
        """Like `floats`, but large integers are rounded, and not counted from the units' origin."""
        if self.units.origin:
            return np.asarray(self.series.array.to_numpy(float, na_value=np.nan))
        return self.floats()

    def finite(self) -> Floats:
        """A new array of the finite values, in `units` and in row order."""
        return finite_values(self.raw, len(self))

    def sorted_finite(self) -> Floats:
        """A new array of the finite values, in `units` and ascending."""
        return sorted_finite(self.raw, len(self))

    def codes(self) -> Codes:
        """Dictionary-encode the cells. Type mismatches are encoded too, as their text."""
        cells = self._exact_cells()
        if self.type.kind == "number" and isinstance(cells.dtype, pd.ArrowDtype):
            cells = cells.mask(self.missing())  # or Arrow would give NaN a code
        values = cells.array
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind not in "mM":
            values = np.asarray(values)
        return Codes(*pd.factorize(values, size_hint=min(len(self), _INITIAL_HASH_TABLE)))

    def equality_keys(self) -> NDArray[Any]:
        """Numbers that are equal exactly where this column's cells are. Missing ones are NaN."""
        if self.type_mismatches is None:
            if self.type.kind == "number" and not self.exceeds_float_precision:
                return self.raw()
            if self.type.kind in ("date", "duration"):
                ticks = self._ticks_since_earliest()
                if ticks is not None:
                    return ticks
        codes = self.codes().codes
        return np.where(codes < 0, np.nan, codes)

    def hashes(self) -> Hashes:
        """A 64-bit hash of each cell. Equal cells hash alike in any column of this kind."""
        if self.type.kind in ORDERED:
            values = self.absolute_floats() + 0.0  # which turns -0.0 into 0.0
            values[np.isnan(values)] = np.nan  # NaN has many bit patterns
            return values.view(np.uint64)
        if is_arrow_text(self.series.dtype):
            return text_hashes(arrow_strings(self.series.array))
        codes, distinct = self.codes()
        hash_by_code = np.append(text_hashes(arrow_strings(distinct)), np.uint64(0))  # -1 is last
        return np.asarray(hash_by_code[codes])

    def is_high_cardinality(self) -> bool:
        """Whether a sample suggests so many distinct values that a hash table would be slow."""
        if len(self) < _MIN_HIGH_CARDINALITY_ROWS:
            return False
        sample = self.take(sample_positions(len(self), _CARDINALITY_SAMPLE))
        return len(sample.codes().values) > _MAX_LOW_CARDINALITY

    def differs(self, other: PandasColumn) -> Bools:
        """Where two columns of one kind differ. Missing values are equal to each other."""
        if self.type.integer and other.type.integer:
            if all(isinstance(column.series.dtype, np.dtype) for column in (self, other)):
                return np.asarray(self.series.to_numpy() != other.series.to_numpy())
            return self._cells_differ(other)
        has_large_decimals = any(
            not column.type.integer and column.exceeds_float_precision for column in (self, other)
        )
        same_mismatches = self.type_mismatches is other.type_mismatches
        if self.type.kind in ORDERED and same_mismatches and not has_large_decimals:
            return self._values_differ(other)
        return self._cells_differ(other)

    @cached_property
    def _typed(self) -> TypedSeries:
        return infer_type(self._original)

    @cached_attribute
    def _buffer(self) -> NDArray[Any] | None:
        """The column's own memory, if that already holds the values in `units`."""
        series = self.series
        if self.type.kind not in ("number", "boolean") or self.units.origin:
            return None
        if isinstance(series.dtype, np.dtype):
            return np.asarray(series.array)
        if isinstance(series.dtype, pd.ArrowDtype) and self.type.kind == "number":
            chunked = series.array.__arrow_array__()
            if chunked.num_chunks == 1 and not chunked.null_count:
                return np.asarray(chunked.chunk(0))
        return None

    def _in_units(self, cells: Any) -> NDArray[Any]:
        """Convert a pandas array of this column's cells to numbers. Text is all NaN."""
        kind = self.type.kind
        if kind in ("date", "duration"):
            return _seconds(np.asarray(cells.tz_convert(None) if self.type.zone else cells))
        if kind not in ("number", "boolean"):
            return np.full(len(cells), np.nan)
        if self.units.origin:
            return _offsets_from(self.units.origin, cells)
        if isinstance(cells.dtype, pd.ArrowDtype) and kind == "number":
            return np.asarray(cells.__arrow_array__().to_numpy())
        return np.asarray(cells.to_numpy(float, na_value=np.nan))

    def _ticks_since_earliest(self) -> Floats | None:
        """Dates or durations at their full resolution, or None if floats cannot hold that exactly."""
        ticks, missing = self.series.array.asi8, self.missing()
        non_null = ticks[~missing]
        if not len(non_null):
            return None
        earliest, latest = int(non_null.min()), int(non_null.max())
        del non_null
        if latest - earliest >= _FLOAT_INTEGER_LIMIT:
            return None
        return fill_blocks(
            lambda rows: np.where(missing[rows], np.nan, ticks[rows] - earliest), len(self)
        )

    def _exact_cells(self) -> pd.Series:
        """Hashable cells that keep what `series` loses: large decimals, and type mismatches."""
        mismatches = self.type_mismatches
        if mismatches is not None:
            cells = self._original.to_numpy(object, copy=True)
            cells[mismatches] = [str(cell) for cell in cells[mismatches]]  # a list has no hash
            return pd.Series(cells, dtype=object)
        if self.type.integer or not self.exceeds_float_precision:
            return self.series
        return self._original.astype(object).where(~self.missing(), None)

    def _values_differ(self, other: PandasColumn) -> Bools:
        """Compare as numbers, or as dates or durations of one resolution."""
        dtype = self.series.dtype
        if dtype == other.series.dtype and dtype.kind in "mM":
            left, right = self.series.array, other.series.array
        else:
            left, right = (
                column.absolute_floats() if column.units.origin else column.raw()
                for column in (self, other)
            )
        unequal = np.asarray(left != right)
        if unequal.any():
            unequal &= ~(pd.isna(left) & pd.isna(right))
        return unequal

    def _cells_differ(self, other: PandasColumn) -> Bools:
        """Compare through pandas, which is exact for any dtype, and slower."""
        left, right = self._exact_cells(), other._exact_cells()
        if left.dtype != right.dtype or left.dtype == object:
            left = left.astype(object).where(left.notna(), None)
            right = right.astype(object).where(right.notna(), None)
        unequal = pd.array(left.array != right.array).to_numpy(bool, na_value=True)
        differs: Bools = unequal & ~(self.missing() & other.missing())
        return differs


class _ColumnSubset(PandasColumn):
    """Some rows of a parent column. It takes from the parent only what is asked of it."""

    def __init__(self, parent: PandasColumn, rows: slice | Ints) -> None:
        self._parent = parent
        self._rows = rows
        self.units = parent.units

    def __len__(self) -> int:
        if isinstance(self._rows, slice):
            return len(range(len(self._parent))[self._rows])
        return len(self._rows)

    @property
    def type(self) -> ColumnType:
        """The parent's type, whatever these rows hold."""
        return self._parent.type

    @cached_attribute
    def _original(self) -> pd.Series:
        return _take(self._parent._original, self._rows)

    @cached_attribute
    def series(self) -> pd.Series:
        """These rows of the parent's `series`."""
        if self._parent.series is self._parent._original:
            return self._original
        return _take(self._parent.series, self._rows)

    @cached_attribute
    def type_mismatches(self) -> Bools | None:
        """These rows of the parent's type mismatches, or None if they have none."""
        if self._parent.type_mismatches is None:
            return None
        mismatches = self._parent.type_mismatches[self._rows]
        return mismatches if mismatches.any() else None

    def raw(self, rows: slice | Ints = slice(None)) -> NDArray[Any]:
        """Read from the parent each time, or a subset would keep a copy of every column."""
        if isinstance(self._rows, slice):
            return self._parent.raw(self._rows)[rows]
        buffer = self._parent._buffer
        return super().raw(rows) if buffer is None else buffer[self._rows[rows]]

    def cell(self, row: int) -> Any:
        """Read one cell, without gathering all the rows first."""
        if isinstance(self._rows, slice):
            return super().cell(row)
        return self._parent.cell(self._rows[row])


def _seconds(times: NDArray[Any]) -> Floats:
    """A datetime64 or timedelta64 array as seconds, with NaN for NaT."""
    unit, _ = np.datetime_data(times.dtype)
    ticks = times.view(np.int64)
    if unit == "ns" and times.dtype.kind == "M":  # dates are judged to the microsecond
        ticks, unit = ticks // 1000, "us"
    seconds: Floats = ticks / TICKS_PER_SECOND[unit]
    seconds[np.isnat(times)] = np.nan
    return seconds


def _offsets_from(origin: int, cells: Any) -> Floats:
    """A pandas array of 64-bit integers less `origin`, with NaN for missing ones."""
    integers = cells.to_numpy(np.uint64 if cells.dtype.kind == "u" else np.int64, na_value=0)
    # Subtracted in 32-bit halves, because the difference itself may not fit in 64 bits.
    high = ((integers >> 32).astype(float) - (origin >> 32)) * 2.0**32
    offsets = high + ((integers & 0xFFFFFFFF).astype(float) - (origin & 0xFFFFFFFF))
    return np.where(cells.isna(), np.nan, offsets)


def _take(series: pd.Series, rows: slice | Ints) -> pd.Series:
    dtype = object if series.dtype == object else None  # or pandas would infer another
    return pd.Series(series.array[rows], dtype=dtype, copy=False)


def _zone_of(dtype: Any) -> Any:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def _python_value(value: Any) -> Any:
    return None if dtypes.is_scalar(value) and pd.isna(value) else to_python(value)
