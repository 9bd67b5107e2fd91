"""Tables that are in memory, as pandas frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def as_pandas(data: Any) -> pd.DataFrame | None:
    """A table that is in memory as a pandas frame, sharing its buffers. Otherwise None."""
    if isinstance(data, pd.Series):
        data = data.to_frame("values" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    if library_of(data) == "polars" and hasattr(data, "to_arrow"):
        data = data.to_arrow()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return None


def library_of(data: Any) -> str:
    """The top-level package that defines an object's class, such as "polars"."""
    return type(data).__module__.partition(".")[0].lstrip("_")


def as_frame(values: Any, columns: Sequence[str] | None) -> Any:
    """Lists, arrays and Series as a frame. A lone column takes the name that the rule expects."""
    if isinstance(values, dict) or (
        isinstance(values, list | tuple | np.ndarray) and _is_rows(values)
    ):
        return pd.DataFrame(values, copy=False)
    if hasattr(values, "columns") or not hasattr(values, "__len__") or isinstance(values, str):
        return values
    if isinstance(values, list | tuple) and any(value is None for value in values):
        values = np.array(values, object)  # or pandas would round large integers to floats
    series = pd.Series(values, copy=False)
    return series.to_frame(columns[0] if columns else series.name or "values")


def _is_rows(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], list | tuple | np.ndarray)
