"""Chooses the engine for whatever the user passed."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from dq_outliers import limits
from dq_outliers.engines.header import respelled
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.pushdown.source import Source
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.engines.table import Table
from dq_outliers.errors import InputError


def open_table(
    data: Any,
    *,
    key: Sequence[str] = (),
    wanted: Sequence[str] = (),
    examples: int = 100,
    redact: bool = False,
) -> Table:
    """`wanted` are the names that the suite uses, and `examples` how many rows it may show."""
    if isinstance(data, Table):
        return data
    table: Table
    if (frame := as_pandas(data)) is not None:
        table = MemoryTable(respelled(frame, wanted), key, redact=redact)
    else:
        from dq_outliers.engines.pushdown.table import PushdownTable

        table = PushdownTable(_source(data), [] if redact else key, examples)
    if len(table.names) > limits.COLUMNS:
        raise InputError(
            f"The table has {len(table.names):,} columns; the limit is {limits.COLUMNS:,}."
        )
    return table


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
    return type(data).__module__.partition(".")[0].lstrip("_")


def _source(data: Any) -> Source:
    if isinstance(data, SqlTable):
        require_extra("sqlalchemy", "sql")
        from dq_outliers.engines.pushdown.sql import SqlSource

        return SqlSource(data)
    from dq_outliers.engines.pushdown import frames

    sources = {
        "polars": frames.PolarsSource,
        "duckdb": frames.DuckDBSource,
        "pyspark": frames.SparkSource,
    }
    if library_of(data) not in sources or not hasattr(
        data, "columns" if library_of(data) != "polars" else "collect"
    ):
        raise InputError(
            f"A {type(data).__module__}.{type(data).__name__} is not a table that can be"
            " judged. Pass a pandas,"
            " Polars, PyArrow or Spark frame, a DuckDB relation or a `SqlTable`;"
            " `read` opens a file."
        )
    return sources[library_of(data)](data)


def require_extra(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'This needs {module}. Install it with: pip install "dq-outliers[{extra}]"'
        )
