"""Lazy Polars frames, DuckDB relations and Spark frames, through narwhals."""

from __future__ import annotations

import datetime as dt
import glob
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd
import pyarrow as pa

from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.pushdown.restoring import INFINITE_MICROSECONDS
from dq_outliers.engines.pushdown.source import (
    HASH_MODULUS,
    HASH_MULTIPLIER,
    Expr,
    Form,
    Rows,
    Source,
)
from dq_outliers.engines.types import FLOAT32, MICROSECONDS, TICKS_PER_SECOND, ColumnType

_ONLY_ROWS = "1 as counted"
_NULL_TYPES = ("Null", '"NULL"', "void")
"""What Polars, DuckDB and Spark call the type of a column that has never had a value."""
_PARQUET_PATH = re.compile(
    r"""(?i)(?:parquet_scan|read_parquet|from)[\w.(\[ ]*['"]((?:[^'"]|'')+)"""
)
"""The first path that a DuckDB query gives to each of its readers."""
_SPARK_DURATIONS = ("interval day", "interval hour", "interval minute", "interval second")


class FrameSource(Source):
    """What narwhals can say to all three. Subclasses add sampling, epoch seconds and local tables."""

    def __init__(self, native: Any) -> None:
        self._native = native
        self._dtypes = dict(nw.from_native(native).collect_schema())
        self._places = {name: place for place, name in enumerate(self._dtypes)}
        self.types = {name: _type_of(dtype) for name, dtype in self._dtypes.items()}
        # narwhals has no name for some types, so the engine's own names decide.
        for name, native_type in zip(self._dtypes, self._native_types(), strict=True):
            if native_type in _NULL_TYPES:
                self.types[name] = ColumnType("empty")
            elif native_type.startswith(_SPARK_DURATIONS):
                self.types[name] = ColumnType("duration")
            elif self.types[name].zone and (zone := self._zone_of(name)):
                self.types[name] = ColumnType("date", zone=pd.DatetimeTZDtype(tz=zone).tz)

    def _zone_of(self, name: str) -> str | None:
        """The time zone of a column of instants. If the engine keeps none, it is UTC."""
        return None

    @abstractmethod
    def _native_types(self) -> list[str]:
        """The engine's name for the type of each column."""

    @abstractmethod
    def _picked(self, columns: Mapping[str, tuple[str, bool]], share: float) -> Any:
        """A native frame of some columns under new names, each as seconds if so marked.

        With none it has a column of its own making, so that counting rows reads no column.
        """

    @abstractmethod
    def _local(self, small: pd.DataFrame) -> Any:
        """A small frame as a native one that can be joined with this source."""

    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """Picked natively, and then cleaned of NaN and cast."""
        columns = {
            alias: (name, "cell" if form == "stored" else form)
            for alias, (name, form) in columns.items()
        }
        picked = {
            alias: (name, form != "cell" and self.types[name].kind in ("date", "duration"))
            for alias, (name, form) in columns.items()
        }
        cleaned = {}
        for alias, (name, form) in columns.items():
            kind, column = self.types[name].kind, nw.col(alias)
            if self._dtypes[name].is_float():
                column = nw.when(~column.is_nan()).then(column)
            if form not in ("cell", "integer"):
                column = (column.cast(nw.Int32) if kind == "boolean" else column).cast(nw.Float64)
            elif kind in ("text", "empty"):
                column = column.cast(nw.String)
            cleaned[alias] = column
        rows = nw.from_native(self._picked(picked, share))
        return rows.select(**cleaned) if cleaned else rows

    def column(self, name: str) -> Expr:
        """Narwhals' `col`."""
        return nw.col(name)

    def literal(self, value: Any) -> Expr:
        """Narwhals' `lit`."""
        return nw.lit(value, nw.Float64 if isinstance(value, float) or value is None else None)

    def when(self, cases: Sequence[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr:
        """Nested, since narwhals chains no conditions."""
        for condition, value in reversed(cases):
            then = nw.when(condition).then(value)
            otherwise = then if otherwise is None else then.otherwise(otherwise)
        return otherwise

    def call(self, function: str, *arguments: Any) -> Expr:
        """Mostly the expression's method of that name."""
        if function == "concat":
            return nw.concat_str(arguments)
        if function in ("as_float", "as_text"):
            return arguments[0].cast(nw.Float64 if function == "as_float" else nw.String)
        return self.native(*arguments, sql=function, narwhals=function)

    def native(self, *arguments: Any, sql: str, narwhals: str) -> Expr:
        """The method of the first argument."""
        first, *others = arguments
        return attrgetter(narwhals)(first)(*others)

    def select(self, rows: Rows, columns: Mapping[str, Expr]) -> Rows:
        """Added first, so that a literal is repeated for every row."""
        return rows.with_columns(**columns).select(*columns)

    def where(self, rows: Rows, condition: Expr) -> Rows:
        """Narwhals' `filter`."""
        return rows.filter(condition)

    def limit(self, rows: Rows, most: int) -> Rows:
        """Narwhals' `head`."""
        return rows.head(most)

    def stacked(self, rows: Rows, values: Sequence[str], kept: Sequence[str]) -> Rows:
        """An unpivot of the rows that have any value."""
        rows = rows.filter(
            nw.any_horizontal(*(~nw.col(name).is_null() for name in values), ignore_nulls=True)
        )
        return self._unpivoted(rows, values, kept).filter(~nw.col("value").is_null())

    def _unpivoted(self, rows: Rows, values: Sequence[str], kept: Sequence[str]) -> Rows:
        rows = rows.rename({name: str(task) for task, name in enumerate(values)})
        rows = rows.unpivot(
            [str(task) for task in range(len(values))], index=list(kept), variable_name="task"
        )
        return rows.with_columns(nw.col("task").cast(nw.Int64))

    def aggregate(
        self, rows: Rows, keys: Sequence[str], columns: Mapping[str, tuple[str, str]]
    ) -> Rows:
        """Narwhals' `group_by`, or a `select` without keys."""
        outputs = {
            alias: getattr(nw.col(name), function)() for alias, (function, name) in columns.items()
        }
        return rows.group_by(*keys).agg(**outputs) if keys else rows.select(**outputs)

    def join(self, rows: Rows, small: pd.DataFrame, on: Sequence[str]) -> Rows:
        """The small table is handed to the engine first."""
        other = nw.from_native(self._local(small))
        return rows.join(other, on=list(on)) if on else rows.join(other, how="cross")

    def numbered(self, rows: Rows, within: Sequence[str], order: Sequence[str]) -> Rows:
        """A running count over a window."""
        return rows.with_columns(place=nw.col(within[0]).cum_count().over(*within, order_by=order))

    def collect(self, rows: Rows, order: Sequence[str] = ()) -> pd.DataFrame:
        """Through Arrow."""
        rows = rows.sort(*order, nulls_last=True) if order else rows
        return as_pandas(rows.collect(backend="pyarrow").to_native())


class PolarsSource(FrameSource):
    """A Polars `LazyFrame`."""

    def _native_types(self) -> list[str]:
        return list(map(str, self._native.collect_schema().dtypes()))

    def _zone_of(self, name: str) -> str | None:
        return getattr(self._dtypes[name], "time_zone", None)

    def _picked(self, columns: Mapping[str, tuple[str, bool]], share: float) -> Any:
        import polars as pl

        def pick(name: str, as_seconds: bool) -> Any:
            column, kind = pl.nth(self._places[name]), self.types[name].kind
            if as_seconds:
                ticks, per_second = column.dt.epoch("us"), MICROSECONDS
                if kind == "duration" and getattr(self._dtypes[name], "time_unit", "") == "ns":
                    ticks, per_second = column.dt.total_nanoseconds(), TICKS_PER_SECOND["ns"]
                elif kind == "duration":
                    ticks = column.dt.total_microseconds()
                # Polars multiplies by the reciprocal of a constant divisor, which rounds otherwise.
                return ticks / (ticks * 0 + per_second)
            return column.map_elements(_nested_as_text, pl.String) if kind == "other" else column

        rows = self._native
        if share < 1:
            rows = rows.filter(
                pl.int_range(pl.len(), dtype=pl.Int64) * HASH_MULTIPLIER % HASH_MODULUS
                < int(share * HASH_MODULUS)
            )
        picked = {alias: pick(*wanted) for alias, wanted in columns.items()}
        return rows.select(**picked) if picked else rows.select(row=pl.repeat(True, pl.len()))

    def _local(self, small: pd.DataFrame) -> Any:
        import polars as pl

        return pl.from_arrow(pa.Table.from_pandas(small, preserve_index=False)).lazy()  # type: ignore[union-attr]


class DuckDBSource(FrameSource):
    """A DuckDB relation."""

    def _native_types(self) -> list[str]:
        return list(map(str, self._native.dtypes))

    def _zone_of(self, name: str) -> str | None:
        """DuckDB drops a column's zone, but a local Parquet file that it reads still has it."""
        import pyarrow.parquet

        for pattern in _PARQUET_PATH.findall(self._native.sql_query()):
            for path in islice(glob.iglob(pattern.replace("''", "'"), recursive=True), 1):  # noqa: PTH207
                with suppress(KeyError, OSError, pa.ArrowException):
                    return getattr(pyarrow.parquet.read_schema(path).field(name).type, "tz", None)
        return None

    def _picked(self, columns: Mapping[str, tuple[str, bool]], share: float) -> Any:
        def pick(name: str, as_seconds: bool) -> str:
            column = f"#{self._places[name] + 1}"  # by position, so that no name needs quoting
            dtype, kind = self._dtypes[name], self.types[name].kind
            to_seconds = " / 1e6" if as_seconds else ""
            # Arrow can carry no infinite date, and would get an interval as months and days.
            if kind == "date" and (as_seconds or getattr(dtype, "time_unit", "") != "ns"):
                far = "'inf'::double" if as_seconds else INFINITE_MICROSECONDS
                infinite = f"if({column} > date '1970-01-01', {far}, -{far})"
                return f"if(isinf({column}), {infinite}, epoch_us({column}){to_seconds})"
            if kind == "duration":
                return f"epoch_us({column}){to_seconds}"
            if dtype.is_float():
                # This changes no value, but hides Parquet's statistics. They leave NaN out, from
                # which DuckDB concludes that there is none.
                return f"nextafter({column}, {column})"
            return f"{column}::varchar" if kind == "other" else column

        picked = ", ".join(f"{pick(*wanted)} as {alias}" for alias, wanted in columns.items())
        picked = picked or _ONLY_ROWS
        if share == 1:
            return self._native.project(picked)
        rows = self._native.project(f"{picked}, row_number() over () as drawn")
        return rows.filter(
            f"drawn * {HASH_MULTIPLIER} % {HASH_MODULUS} < {int(share * HASH_MODULUS)}"
        )

    def _unpivoted(self, rows: Rows, values: Sequence[str], kept: Sequence[str]) -> Rows:
        """Narwhals would run this on the default connection, which DuckDB 1 refuses."""
        spread = f"unnest(range({len(values)})) as task, unnest([{', '.join(values)}]) as value"
        return nw.from_native(rows.to_native().project(f"{', '.join(kept)}, {spread}"))

    def _local(self, small: pd.DataFrame) -> Any:
        """Built on the relation itself, since only its own connection can join it."""
        from duckdb import ConstantExpression, FunctionExpression

        columns = [
            FunctionExpression(
                "unnest",
                ConstantExpression(cells.astype(object).where(cells.notna(), None).tolist()),
            ).alias(str(name))
            for name, cells in small.items()
        ]
        return self._native.limit(0).aggregate("count(*)").select(*columns)


class SparkSource(FrameSource):
    """A Spark `DataFrame`."""

    def _native_types(self) -> list[str]:
        return [dtype for _, dtype in self._native.dtypes]

    def _picked(self, columns: Mapping[str, tuple[str, bool]], share: float) -> Any:
        def pick(name: str, as_seconds: bool) -> str:
            column, column_type = f"given{self._places[name]}", self.types[name]
            if not as_seconds:
                return f"cast({column} as string)" if column_type.kind == "other" else column
            if column_type.kind == "duration":
                return f"cast(cast({column} as interval second) as decimal(30, 6))"
            if column_type.zone:
                return f"unix_micros({column}) / 1e6"
            return (
                f"timestampdiff(microsecond, timestamp_ntz'1970-01-01', cast({column} as"
                " timestamp_ntz)) / 1e6"
            )

        rows = self._native.toDF(*(f"given{place}" for place in self._places.values()))
        rows = rows.sample(fraction=share, seed=0) if share < 1 else rows
        picked = [f"{pick(*wanted)} as {alias}" for alias, wanted in columns.items()]
        return rows.selectExpr(*(picked or [_ONLY_ROWS]))

    def _local(self, small: pd.DataFrame) -> Any:
        table = pa.Table.from_pandas(small, preserve_index=False)
        return self._native.sparkSession.createDataFrame(table).hint("broadcast")


def _type_of(dtype: Any) -> ColumnType:
    if dtype.is_numeric():
        is_whole = dtype.is_integer() or (dtype.is_decimal() and getattr(dtype, "scale", None) == 0)
        return FLOAT32 if dtype == nw.Float32 else ColumnType("number", integer=is_whole)
    if dtype in (nw.Date, nw.Datetime):
        return ColumnType("date", zone=dt.UTC if getattr(dtype, "time_zone", None) else None)
    if dtype in (nw.Duration, nw.Boolean):
        return ColumnType("duration" if dtype == nw.Duration else "boolean")
    return ColumnType("text" if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Time) else "other")


def _nested_as_text(cell: Any) -> str:
    return str(cell.to_list() if hasattr(cell, "to_list") else cell)
