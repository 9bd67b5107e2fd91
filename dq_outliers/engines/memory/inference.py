"""Type inference: the logical type of a pandas column, whatever dtype stores it."""

from __future__ import annotations

import datetime as dt
import numbers
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types as dtypes

from dq_outliers.engines.types import (
    FLOAT32,
    ORDERED,
    ColumnType,
    Kind,
    has_local_time,
    prevailing_kind,
)
from dq_outliers.numerics.arrays import Bools

_KINDS_BY_CLASS: tuple[tuple[Any, Kind], ...] = (
    (bool | np.bool_, "boolean"),
    (dt.timedelta | np.timedelta64, "duration"),
    (numbers.Real | Decimal, "number"),
    (dt.date | np.datetime64, "date"),
    (str | dt.time, "text"),
)
"""The first match counts, because `bool` and `np.timedelta64` are also real numbers."""
_NULLABLE = {pa.int64(): pd.Int64Dtype()}


class TypedSeries(NamedTuple):
    """A column's inferred type, and its cells converted to that type."""

    type: ColumnType
    series: pd.Series
    """The cells in one dtype. Type mismatches are missing here."""
    type_mismatches: Bools | None = None
    """The cells of another type than the column's, or None if there are none."""


def infer_type(original: pd.Series) -> TypedSeries:
    """Infer a column's type from its dtype or, for an object column, from its cells."""
    series = _decoded(original)
    if series.dtype == object:
        return _infer_from_cells(series)
    column_type = _type_of(series.dtype)
    if column_type.zone and len(series):
        in_utc = series.dt.tz_convert("UTC")
        if not all(pd.isna(end) or has_local_time(end) for end in (in_utc.min(), in_utc.max())):
            series = in_utc  # pandas fails on such a date, and pandas 2 may crash the process
    return TypedSeries(column_type, series)


def _decoded(series: pd.Series) -> pd.Series:
    """Undo the encodings that only change how values are stored. Categorical text stays as it is."""
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(dtype, pd.CategoricalDtype) and dtypes.infer_dtype(dtype.categories) != "string":
        values = dtype.categories.array
        if values.dtype.kind == "i":
            values = pd.array(values, "Int64")  # or a missing value would turn them into floats
        return _decoded(pd.Series(values.take(series.cat.codes.to_numpy(), allow_fill=True)))
    if isinstance(dtype, pd.ArrowDtype):
        return _decoded_arrow(series)
    return series


def _decoded_arrow(series: pd.Series) -> pd.Series:
    arrow_type = series.dtype.pyarrow_dtype
    if pa.types.is_dictionary(arrow_type):
        return _decoded(series.astype(pd.ArrowDtype(arrow_type.value_type)))
    if pa.types.is_string_view(arrow_type):
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(series).cast(pa.large_string())))
    if pa.types.is_decimal(arrow_type):
        return _from_decimals(pa.array(series))
    if pa.types.is_temporal(arrow_type):
        return pa.array(series).to_pandas(date_as_object=False)
    if pa.types.is_nested(arrow_type) or pa.types.is_null(arrow_type):
        return pd.Series(pa.array(series).to_pylist(), dtype=object)
    return series


def _from_decimals(decimals: Any) -> pd.Series:
    """Warehouses store integers as decimals without a fraction."""
    if decimals.type.scale == 0:
        with suppress(pa.ArrowInvalid):  # past 64 bits
            return pd.Series(decimals.cast(pa.int64()).to_pandas(types_mapper=_NULLABLE.get))
    # Through text, because Arrow's own cast rounds twice.
    return pd.Series(decimals.cast(pa.string()).cast(pa.float64()).to_pandas())


def _type_of(dtype: Any) -> ColumnType:
    if dtype.kind in "iu":
        return ColumnType("number", integer=True)
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize < 8 else ColumnType("number")
    if dtype.kind == "M":
        return ColumnType("date", zone=getattr(dtype, "tz", None))
    if dtype.kind == "m":
        return ColumnType("duration")
    if dtype.kind == "b":
        return ColumnType("boolean")
    is_text = isinstance(dtype, pd.CategoricalDtype) or dtypes.is_string_dtype(dtype)
    return ColumnType("text" if is_text else "other")


def _infer_from_cells(series: pd.Series) -> TypedSeries:
    """An object column takes the kind that wins a weighted vote among its non-null cells."""
    if len(series) and dtypes.infer_dtype(series) == "string":
        return TypedSeries(ColumnType("text"), series)
    non_null = series.notna().to_numpy()
    class_codes, classes = pd.factorize(np.frompyfunc(type, 1, 1)(series.to_numpy()))
    class_kinds = [_kind_of(cell_class) for cell_class in classes]
    class_counts = np.bincount(class_codes[non_null], minlength=len(classes))
    counts: dict[Kind, int] = {}
    for class_kind, count in zip(class_kinds, class_counts.tolist(), strict=True):
        if count:
            counts[class_kind] = counts.get(class_kind, 0) + count
    kind = prevailing_kind(counts)

    if kind in ORDERED:
        has_kind = np.array([class_kind == kind for class_kind in class_kinds])
        matches = has_kind[class_codes] & non_null
        mismatches = non_null & ~matches
        cells = _converted(series.where(matches, None), kind)
        return TypedSeries(_type_of(cells.dtype), cells, mismatches if mismatches.any() else None)
    if kind == "boolean" and len(counts) == 1:
        return TypedSeries(ColumnType("boolean"), series.astype("boolean"))
    text = series.map(str if kind == "text" else repr).astype(object).where(non_null, None)
    return TypedSeries(ColumnType("text" if kind == "boolean" else kind), text)


def _kind_of(cell_class: type) -> Kind:
    return next((kind for base, kind in _KINDS_BY_CLASS if issubclass(cell_class, base)), "other")


def _converted(cells: pd.Series, kind: Kind) -> pd.Series:
    """Objects that are all numbers, all dates or all durations, in the matching dtype."""
    if kind == "duration":
        return pd.to_timedelta(cells)
    if kind == "date":
        has_time_zone = any(getattr(value, "tzinfo", None) for value in cells)
        return pd.to_datetime(cells, utc=True) if has_time_zone else cells.astype("datetime64[us]")
    if dtypes.infer_dtype(cells) == "integer" and cells.dropna().map(abs).max() < 2**63:
        return cells.astype("Int64")
    first = cells.iloc[cells.notna().argmax()]
    if isinstance(first, Decimal) and first.as_tuple().exponent == 0:
        with suppress(pa.ArrowException, TypeError):  # floats or an infinity among them
            return _from_decimals(pa.array(cells)).set_axis(cells.index)
    return cells.astype(float)
