"""Gives cells that came back from an engine the types that they would have in memory."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from dq_outliers.engines.types import MICROSECONDS, ColumnType

_MOST_MICROSECONDS = 2.0**63


def restore_type(cells: pd.Series, column_type: ColumnType) -> pd.Series:
    """Dates and durations may come as seconds, dates as text, and booleans as numbers."""
    kind, zone = column_type.kind, column_type.zone
    if kind == "boolean" and cells.dtype == object:
        return cells.map(bool, na_action="ignore")
    if kind not in ("date", "duration"):
        return cells
    if cells.dtype.kind == "f" or (cells.dtype == object and infer_dtype(cells) == "floating"):
        return _from_seconds(cells.to_numpy(float, na_value=np.nan), column_type)
    if cells.dtype == object and kind == "date":
        text = cells.where(cells.map(type) == str)  # noqa: E721
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        return _beside(dates.dt.tz_convert(zone), cells)
    if zone and getattr(getattr(cells.dtype, "pyarrow_dtype", None), "tz", None):
        return cells.dt.tz_convert(zone)  # an engine gives them in its session's zone
    return cells


def _from_seconds(seconds: np.ndarray, column_type: ColumnType) -> pd.Series:
    microseconds = np.round(seconds * MICROSECONDS)
    is_held = np.abs(microseconds) < _MOST_MICROSECONDS
    dtype = "datetime64[us]" if column_type.kind == "date" else "timedelta64[us]"
    times = pd.Series(np.where(is_held, microseconds, 0).astype(np.int64).view(dtype)).where(
        is_held
    )
    if column_type.zone:
        times = times.dt.tz_localize("UTC").dt.tz_convert(column_type.zone)
    infinite = pd.Series(np.where(seconds > 0, "infinity", "-infinity")).where(~np.isnan(seconds))
    return _beside(times, infinite)


def _beside(times: pd.Series, others: pd.Series) -> pd.Series:
    """The times, and where there is none but something else, that."""
    if not (times.isna() & others.notna()).any():
        return times
    return times.astype(object).where(times.notna(), others)
