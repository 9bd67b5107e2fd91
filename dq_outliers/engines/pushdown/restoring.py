"""Gives cells that came back from an engine the types that they would have in memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.types import MICROSECONDS, ColumnType

INFINITE_MICROSECONDS = 2**63 - 1
"""An engine gives this, with its sign, for a date that is infinite or too far for 64 bits."""


def restore_type(cells: pd.Series, column_type: ColumnType, has_dates_as_text: bool) -> pd.Series:
    """Dates and durations may come as microseconds or as text, and booleans as numbers."""
    kind, zone = column_type.kind, column_type.zone
    if kind == "boolean" and cells.dtype == object:
        return cells.map(bool, na_action="ignore")
    if kind not in ("date", "duration"):
        return cells
    if has_dates_as_text:
        text = cells.where(cells.map(type) == str)  # noqa: E721
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        return _beside(dates.dt.tz_convert(zone), cells)
    if cells.dtype.kind == "f":  # the seconds in which a file's durations are stored
        cells = pd.Series(np.round(cells.to_numpy(float, na_value=np.nan) * MICROSECONDS))
    if cells.dtype.kind in "if" or cells.dtype == object:
        return _from_microseconds(pd.array(cells, "Int64"), column_type)
    if zone and getattr(getattr(cells.dtype, "pyarrow_dtype", None), "tz", None):
        return cells.dt.tz_convert(zone)  # an engine gives them in its session's zone
    return cells


def _from_microseconds(cells: Any, column_type: ColumnType) -> pd.Series:
    ticks, is_missing = cells.to_numpy(np.int64, na_value=0), cells.isna()
    is_infinite = np.abs(ticks) == INFINITE_MICROSECONDS
    dtype = "datetime64[us]" if column_type.kind == "date" else "timedelta64[us]"
    times = pd.Series(ticks.view(dtype)).mask(is_missing | is_infinite)
    if column_type.zone:
        times = times.dt.tz_localize("UTC").dt.tz_convert(column_type.zone)
    if not is_infinite.any():
        return times
    return _beside(
        times, pd.Series(np.where(ticks > 0, "infinity", "-infinity")).where(is_infinite)
    )


def _beside(times: pd.Series, others: pd.Series) -> pd.Series:
    """The times, and where there is none but something else, that."""
    if not (times.isna() & others.notna()).any():
        return times
    return times.astype(object).where(times.notna(), others)
