"""Chooses the backend for whatever the user passed. Only this module imports the backends."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dq_outliers import limits
from dq_outliers.engines.frames import as_pandas, library_of
from dq_outliers.engines.header import respelled
from dq_outliers.engines.memory import MemoryTable
from dq_outliers.engines.memory.table import ARRAY
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.engines.staged_file import StagedFile
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Floats


def open_table(
    data: Any,
    *,
    key: Sequence[str] = (),
    wanted: Sequence[str] = (),
    examples: int = 100,
    redact: bool = False,
) -> Table:
    """Any supported data as a `Table`.

    `wanted` are the names that the suite uses, and `examples` how many flagged rows an engine sends.
    """
    if isinstance(data, Table):
        return data
    table: Table
    if (frame := as_pandas(data)) is not None:
        table = MemoryTable(respelled(frame, wanted), key, redact=redact)
    else:
        table = _engine_table(data, [] if redact else key, wanted, examples)
    if len(table.names) > limits.COLUMNS:
        raise InputError(
            f"The table has {len(table.names):,} columns; the limit is {limits.COLUMNS:,}."
        )
    return table


def _engine_table(data: Any, key: Sequence[str], wanted: Sequence[str], examples: int) -> Table:
    from dq_outliers.engines.pushdown import PushdownTable

    if isinstance(data, StagedFile):
        from dq_outliers.engines.pushdown.staged import FileSource, FileTable

        return FileTable(FileSource(data, wanted), key, examples)
    if not isinstance(data, SqlTable):
        return PushdownTable(_frame_source(data), key, examples)
    require_extra("sqlalchemy", "sql")
    from dq_outliers.engines.pushdown.database import PUSHDOWN_DIALECTS, Database
    from dq_outliers.engines.pushdown.sql import SqlSource

    database = Database(data)
    if database.dialect in PUSHDOWN_DIALECTS:
        return PushdownTable(SqlSource(database), key, examples)
    return MemoryTable(database.read_whole(), key, positional=False)


def _frame_source(data: Any) -> Any:
    from dq_outliers.engines.pushdown import frames

    library = library_of(data)
    if library == "polars" and hasattr(data, "collect"):
        return frames.PolarsSource(data)
    if library == "duckdb" and hasattr(data, "columns"):
        return frames.DuckDBSource(data)
    if library == "pyspark" and hasattr(data, "columns"):
        return frames.SparkSource(data)
    raise InputError(
        f"A {type(data).__module__}.{type(data).__name__} is not a table that can be judged."
        " Pass a pandas, Polars, PyArrow or Spark frame, a DuckDB relation or a `SqlTable`;"
        " `read` opens a file."
    )


def require_extra(module: str, extra: str) -> None:
    """Refuse, with the command that installs it, if an optional library is absent."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'This needs {module}. Install it with: pip install "dq-outliers[{extra}]"'
        )


def open_frame(frame: pd.DataFrame, key: Sequence[str] = ()) -> LocalTable:
    """A pandas frame of our own making as a table."""
    return MemoryTable(frame, key)


def numbers_of(values: Floats, *, is_sorted: bool = False) -> Numbers:
    """The statistics of a plain array. If that is finite and ascending, no search is needed."""
    table = MemoryTable.of_array(values)
    numbers = table.numbers(ARRAY)
    if is_sorted:
        table.values(ARRAY).sorted_values = values
    return numbers
