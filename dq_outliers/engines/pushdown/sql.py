"""SQL databases, through SQLAlchemy. It only reads, and the library quotes every name and value."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from dq_outliers import wording
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.pushdown.source import (
    HASH_MODULUS,
    HASH_MULTIPLIER,
    Expr,
    Form,
    Rows,
    Source,
)
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.engines.types import FLOAT32, LARGE_INTEGER, ColumnType, Kind
from dq_outliers.errors import InputError

_SQL_TYPES: dict[str, Any] = {"f": sa.Double, "i": sa.BigInteger}


class SqlSource(Source):
    """A table or a query in a database."""

    def __init__(self, given: SqlTable) -> None:
        if (given.table is None) == (given.query is None):
            raise InputError("Name either a table or a query.")
        self._engine, self._connection = _engine(given.database), None
        self._sqlite = self.has_dynamic_types = self._engine.dialect.name == "sqlite"
        self._local_tables = count()
        try:
            with self.session():
                self._rows = self._relation(given)
                self._declared = {column.name: column.type for column in self._rows.c}
                self.types = self._types()
                self._can_sample = self._is_a_postgresql_table()
        except sa.exc.NoSuchTableError:
            raise InputError(
                f"The database has no table {wording.named(str(given.table))}."
            ) from None
        except sa.exc.SQLAlchemyError as error:
            raise InputError(f"Cannot read from the database: {self.explain(error)}") from None

    def _relation(self, given: SqlTable) -> Any:
        if given.query is not None:
            return (
                sa.text(given.query.strip().rstrip(";").replace(":", r"\:") + "\n")
                .columns()
                .subquery("given")
            )
        if not isinstance(given.table, str):
            return (
                given.table.subquery("given")
                if isinstance(given.table, sa.SelectBase)
                else given.table
            )
        schema, _, name = given.table.rpartition(".")
        if schema and sa.inspect(self._connection).has_table(given.table):
            schema, name = "", given.table
        return sa.Table(
            name,
            sa.MetaData(),
            schema=schema or None,
            autoload_with=self._connection,
            resolve_fks=False,
        )

    def _is_a_postgresql_table(self) -> bool:
        if self._engine.dialect.name != "postgresql" or not isinstance(self._rows, sa.Table):
            return False
        inspector: Any = sa.inspect(self._connection)
        return self._rows.name in inspector.get_table_names(self._rows.schema)

    def _types(self) -> dict[str, ColumnType]:
        """As declared or, for a query's columns, as their first value shows."""
        names = self._execute(sa.select(sa.text("*")).select_from(self._rows).limit(0)).keys()
        if len(set(names)) < len(names):
            raise InputError("The query gives two columns one name.")
        known = {name: _type_of(self._declared.get(name), self._sqlite) for name in names}
        if unknown := [name for name, found in known.items() if found is None]:
            probes = [
                sa.select(cell := _given(name))
                .select_from(self._rows)
                .where(cell.is_not(None))
                .limit(1)
                .scalar_subquery()
                for name in unknown
            ]
            for name, value in zip(unknown, self._execute(sa.select(*probes)).one(), strict=True):
                found = MemoryTable(pd.DataFrame({name: [value]}, dtype=object)).type_of(name)
                if self._sqlite and found.integer and abs(value) <= LARGE_INTEGER:
                    found = ColumnType("number")  # the next value may well be a float
                elif self._sqlite and re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", str(value)):
                    found = ColumnType("date")
                known[name] = found
        return {name: found for name, found in known.items() if found}

    @contextmanager
    def session(self) -> Iterator[None]:
        """One connection and one read transaction. A session within another is the same one."""
        if self._connection is not None:
            yield
            return
        with self._engine.connect() as connection:
            if self._engine.dialect.name == "postgresql":
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
                # Compiling a query of many small aggregates takes longer than running it.
                connection.exec_driver_sql("SET LOCAL jit = off")
            elif self._sqlite and not connection.connection.in_transaction:
                connection.exec_driver_sql("BEGIN")  # its driver starts none for a SELECT
            self._connection = connection
            try:
                yield
            finally:
                self._connection = None

    def _execute(self, statement: Any) -> Any:
        with self.session():
            connection: Any = self._connection
            # A failed query would otherwise spoil the transaction for the other rules.
            with nullcontext() if self._sqlite else connection.begin_nested():
                return connection.execute(statement).freeze()()

    def explain(self, error: Exception) -> str:
        """The driver's own message, without the password."""
        text = super().explain(getattr(error, "orig", None) or error)
        url = self._engine.url
        for secret in filter(None, [url.password, url.query.get("password")]):
            text = text.replace(str(secret), "***").replace(quote(str(secret), safe=""), "***")
        return text

    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """A PostgreSQL table is sampled by TABLESAMPLE, and anything else by row number."""
        picked = [self._in_form(*wanted).label(alias) for alias, wanted in columns.items()]
        picked = picked or [sa.literal_column("1").label("counted")]
        if share == 1:
            return sa.select(*picked).select_from(self._rows).subquery()
        if self._can_sample:
            some = sa.tablesample(
                self._rows, sa.func.bernoulli(100 * share), seed=sa.literal_column("0")
            )
            return sa.select(*picked).select_from(some).subquery()
        drawn = sa.func.row_number().over().label("drawn")
        rows = sa.select(*picked, drawn).select_from(self._rows).subquery()
        return (
            sa.select(rows)
            .where(
                rows.c.drawn * HASH_MULTIPLIER % sa.literal(HASH_MODULUS, sa.BigInteger)
                < sa.literal(int(share * HASH_MODULUS), sa.BigInteger)
            )
            .subquery()
        )

    def _in_form(self, name: str, form: Form) -> Expr:
        cell, column_type = _given(name), self.types[name]
        may_be_nan = column_type.kind == "number" and not (self._sqlite or column_type.integer)
        if may_be_nan and form != "unchecked":
            cell = sa.func.nullif(cell, sa.literal_column("'NaN'"))
        if form == "cell":
            return (
                sa.cast(cell, sa.Text) if column_type.kind in ("text", "other", "empty") else cell
            )
        number = self._as_number(cell, column_type.kind)
        if form == "mismatch":
            return cell.is_not(None) & number.is_(None)
        return sa.cast(number, sa.Double)

    def _as_number(self, cell: Expr, kind: Kind) -> Expr:
        if kind in ("date", "duration"):
            seconds: Expr = sa.extract("epoch", cell)
            if self._sqlite:  # whose epoch has only whole seconds
                fraction = sa.func.strftime("%f", cell, type_=sa.Double) - sa.func.strftime(
                    "%S", cell
                )
                return seconds + fraction
            return seconds
        if self._sqlite:  # any column there can hold anything
            return sa.case((sa.func.typeof(cell).in_(["integer", "real"]), cell))
        if kind == "empty":
            return sa.null()
        return sa.cast(cell, sa.Integer) if kind == "boolean" else cell

    def column(self, name: str) -> Expr:
        """An unqualified column."""
        return sa.column(name)

    def literal(self, value: Any) -> Expr:
        """A bound parameter. Floats are cast, since a driver may send them as decimals."""
        if isinstance(value, float) or value is None:
            return sa.cast(value, sa.Double)
        return sa.literal(value)

    def when(self, cases: Sequence[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr:
        """A CASE expression."""
        return sa.case(*cases, else_=otherwise)

    def call(self, function: str, *arguments: Any) -> Expr:
        """Mostly the SQL function of that name."""
        first = arguments[0]
        if function == "concat":
            return reduce(lambda joined, part: joined.concat(part), arguments)
        if function in ("is_null", "is_in"):
            return first.is_(None) if function == "is_null" else first.in_(arguments[1])
        if function in ("as_float", "as_text"):
            return sa.cast(first, sa.Double if function == "as_float" else sa.Text)
        if function == "floor" and self._sqlite:
            nearest = sa.func.round(first)  # SQLite may be built without a floor of its own
            return self.when([(nearest > first, nearest - 1)], nearest)
        return self.native(*arguments, sql=function, narwhals=function)

    def native(self, *arguments: Any, sql: str, narwhals: str) -> Expr:
        """The SQL function."""
        return getattr(sa.func, sql)(*arguments)

    def select(self, rows: Rows, columns: Mapping[str, Expr]) -> Rows:
        """A subquery."""
        return (
            sa.select(*(value.label(alias) for alias, value in columns.items()))
            .select_from(rows)
            .subquery()
        )

    def where(self, rows: Rows, condition: Expr) -> Rows:
        """A subquery with WHERE."""
        return sa.select(rows).where(condition).subquery()

    def limit(self, rows: Rows, most: int) -> Rows:
        """A subquery with LIMIT."""
        return sa.select(rows).limit(most).subquery()

    def stacked(self, rows: Rows, values: Sequence[str], kept: Sequence[str]) -> Rows:
        """By `unnest` on PostgreSQL, and elsewhere by a cross join with the task numbers."""
        rows = (
            sa.select(rows)
            .where(sa.or_(*(rows.c[name].is_not(None) for name in values)))
            .subquery()
        )
        if self._engine.dialect.name == "postgresql":
            pairs = {
                "task": map(sa.literal_column, map(str, range(len(values)))),
                "value": (rows.c[name] for name in values),
            }
            spread = [
                sa.func.unnest(postgresql.array(list(cells))).label(name)
                for name, cells in pairs.items()
            ]
            rows = sa.select(*(rows.c[name] for name in kept), *spread).subquery()
            return self.where(rows, rows.c.value.is_not(None))
        # The offset keeps the planner from working out each value again for every task.
        rows = self.join(
            sa.select(rows).offset(0).subquery(), pd.DataFrame({"task": range(len(values))}), []
        )
        value = sa.case({task: rows.c[name] for task, name in enumerate(values)}, value=rows.c.task)
        columns = [rows.c[name] for name in [*kept, "task"]]
        return sa.select(*columns, value.label("value")).where(value.is_not(None)).subquery()

    def aggregate(
        self, rows: Rows, keys: Sequence[str], columns: Mapping[str, tuple[str, str]]
    ) -> Rows:
        """A subquery with GROUP BY."""
        outputs = [
            getattr(sa.func, function)(rows.c[name]).label(alias)
            for alias, (function, name) in columns.items()
        ]
        groups = [rows.c[key] for key in keys]
        return sa.select(*groups, *outputs).group_by(*groups).subquery()

    def join(self, rows: Rows, small: pd.DataFrame, on: Sequence[str]) -> Rows:
        """The small table becomes a VALUES clause."""
        types = {
            str(name): _SQL_TYPES.get(dtype.kind, sa.Text) for name, dtype in small.dtypes.items()
        }
        cells = list(
            small.astype(object).where(small.notna(), None).itertuples(index=False, name=None)
        )
        # Written out by the library, because drivers limit the number of bound values.
        values = sa.values(*(sa.column(n, t) for n, t in types.items()), literal_binds=True)
        other = values.data(cells).cte(f"small{next(self._local_tables)}")
        added = [
            sa.cast(other.c[name], kind).label(name)
            for name, kind in types.items()
            if name not in on
        ]
        matches = sa.and_(sa.true(), *(rows.c[key] == other.c[key] for key in on))
        return sa.select(rows, *added).select_from(rows.join(other, matches)).subquery()

    def numbered(self, rows: Rows, within: Sequence[str], order: Sequence[str]) -> Rows:
        """By `row_number()`."""
        window: dict[str, Any] = {
            "partition_by": [rows.c[n] for n in within],
            "order_by": [rows.c[n] for n in order],
        }
        return sa.select(rows, sa.func.row_number().over(**window).label("place")).subquery()

    def discrete_quantiles(
        self, rows: Rows, levels: Mapping[str, Sequence[float]]
    ) -> list[Any] | None:
        """By PostgreSQL's `percentile_disc`."""
        if self._engine.dialect.name != "postgresql":
            return None
        wanted = {
            name: sa.cast(list(some), postgresql.ARRAY(sa.Double)) for name, some in levels.items()
        }
        found = [
            sa.func.percentile_disc(some).within_group(rows.c[name])
            for name, some in wanted.items()
        ]
        return list(
            self._execute(
                sa.select(*(sa.type_coerce(one, sa.types.NullType) for one in found))
            ).one()
        )

    def collect(self, rows: Rows, order: Sequence[str] = ()) -> pd.DataFrame:
        """Cells are as the driver gives them."""
        untyped = (
            sa.type_coerce(column, sa.types.NullType).label(column.name) for column in rows.c
        )
        found = self._execute(
            sa.select(*untyped).order_by(*(rows.c[name].nulls_last() for name in order))
        )
        return pd.DataFrame(found.all(), columns=list(found.keys()), dtype=object)


def _given(name: str) -> Expr:
    return sa.column(sa.quoted_name(name, quote=True))


def _engine(database: Any) -> Any:
    if isinstance(database, sa.Engine | sa.Connection):
        return database.engine
    try:
        url = sa.make_url(database)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if (
            url.get_backend_name() == "sqlite"
            and not Path(url.database or "").is_file()
            and "uri" not in url.query
        ):
            # Connecting would create it.
            raise InputError(f"There is no SQLite file {url.database}.")
        if "@" in f"{url.host}":
            raise ValueError("an unescaped @ would leave part of the password in the host")
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except InputError:
        raise
    except ImportError:
        raise InputError(
            "The database driver is not installed. For PostgreSQL: pip install"
            ' "dq-outliers[postgresql]"'
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "The database URL is not understood. It looks like"
            " postgresql://user:password@host/database, with any @ in the password as %40."
        ) from None


def _type_of(declared: Any, sqlite: bool) -> ColumnType | None:
    if declared is None or isinstance(declared, sa.types.NullType):
        return None
    if isinstance(declared, sa.Integer | sa.Numeric | sa.Float):
        is_single = isinstance(declared, sa.REAL) and not sqlite
        return (
            FLOAT32 if is_single else ColumnType("number", integer=isinstance(declared, sa.Integer))
        )
    if isinstance(declared, sa.Date | sa.DateTime):
        return ColumnType("date", zone=dt.UTC if getattr(declared, "timezone", False) else None)
    if isinstance(declared, sa.Boolean) or type(declared).__name__.upper() == "INTERVAL":
        return ColumnType("boolean" if isinstance(declared, sa.Boolean) else "duration")
    return ColumnType("text" if isinstance(declared, sa.String | sa.Uuid | sa.Time) else "other")
