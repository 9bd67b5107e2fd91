"""What a pandas column holds, however it is stored."""

from __future__ import annotations

import datetime as dt
import numbers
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
)
from dq_outliers.numerics.arrays import (
    Bools,
)

_KINDS_OF_CELL: tuple[tuple[Any, Kind], ...] = (
    (bool | np.bool_, "boolean"),
    (dt.timedelta | np.timedelta64, "duration"),
    (numbers.Real | Decimal, "number"),
    (dt.date | np.datetime64, "date"),
    (str | dt.time, "text"),
)


class Typed(NamedTuple):
    type: ColumnType
    series: pd.Series
    """The cells in one dtype. Strays are missing here."""
    type_mismatches: Bools | None = None


def typed(given: pd.Series) -> Typed:
    series = _plain(given)
    return (
        _from_objects(series) if series.dtype == object else Typed(_type_of(series.dtype), series)
    )


def _plain(series: pd.Series) -> pd.Series:
    """Undo the wrappers that only change how values are stored."""
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(dtype, pd.CategoricalDtype):
        if dtypes.infer_dtype(dtype.categories) == "string":
            return series
        values = dtype.categories.array
        values = pd.array(values, "Int64") if values.dtype.kind == "i" else values
        return _plain(pd.Series(values.take(series.cat.codes.to_numpy(), allow_fill=True)))
    if isinstance(dtype, pd.ArrowDtype):
        arrow = dtype.pyarrow_dtype
        if pa.types.is_dictionary(arrow):
            return _plain(series.astype(pd.ArrowDtype(arrow.value_type)))
        if pa.types.is_string_view(arrow):
            return pd.Series(
                pd.arrays.ArrowExtensionArray(pa.array(series).cast(pa.large_string()))
            )
        if pa.types.is_decimal(arrow):  # through text, because Arrow's own cast rounds twice
            return pd.Series(pa.array(series).cast(pa.string()).cast(pa.float64()).to_pandas())
        if pa.types.is_temporal(arrow):
            return pa.array(series).to_pandas(date_as_object=False)
        if pa.types.is_nested(arrow) or pa.types.is_null(arrow):
            return pd.Series(pa.array(series).to_pylist(), dtype=object)
    return series


def _type_of(dtype: Any) -> ColumnType:
    if dtype.kind in "iu":
        return ColumnType("number", integer=True)
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize < 8 else ColumnType("number")
    if dtype.kind == "M":
        return ColumnType("date", zone=getattr(dtype, "tz", None))
    if dtype.kind in "mb":
        return ColumnType("duration" if dtype.kind == "m" else "boolean")
    is_text = isinstance(dtype, pd.CategoricalDtype) or dtypes.is_string_dtype(dtype)
    return ColumnType("text" if is_text else "other")


def _from_objects(series: pd.Series) -> Typed:
    """An object column is of the kind that most of its cells are, and a tenth suffices for numbers."""
    if len(series) and dtypes.infer_dtype(series) == "string":
        return Typed(ColumnType("text"), series)
    present = series.notna().to_numpy()
    codes, classes = pd.factorize(np.frompyfunc(type, 1, 1)(series.to_numpy()))
    kinds = np.array(
        [next((k for base, k in _KINDS_OF_CELL if issubclass(c, base)), "other") for c in classes],
        str,
    )
    counts = np.bincount(codes[present], minlength=len(kinds))
    totals = {str(one): counts[kinds == one].sum() for one in kinds[counts > 0]}
    chosen: Any = max(
        totals, key=lambda one: totals[one] * (9 if one in ORDERED else 1), default="empty"
    )
    if chosen not in ORDERED:
        if chosen == "boolean" and len(totals) <= 1:
            return Typed(ColumnType("boolean"), series.astype("boolean"))
        text = series.map(str if chosen == "text" else repr).astype(object).where(present, None)
        return Typed(ColumnType("text" if chosen == "boolean" else chosen), text)
    fits = (kinds == chosen)[codes] & present
    strays = present & ~fits
    cells = _converted(series.where(fits, None), chosen)
    return Typed(_type_of(cells.dtype), cells, strays if strays.any() else None)


def _converted(cells: pd.Series, kind: Kind) -> pd.Series:
    if kind == "duration":
        return pd.to_timedelta(cells)
    if kind == "date":
        zoned = any(getattr(value, "tzinfo", None) for value in cells)
        return cells.astype("datetime64[us]") if not zoned else pd.to_datetime(cells, utc=True)
    if dtypes.infer_dtype(cells) == "integer" and cells.dropna().map(abs).max() < 2**63:
        return cells.astype("Int64")
    return cells.astype(float)
