"""PostgreSQL and SQLite, through SQLAlchemy, which quotes every name and value."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from itertools import count
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from dq_outliers.engines.pushdown.database import Database, named_column
from dq_outliers.engines.pushdown.dialects import PostgreSQL, SQLite
from dq_outliers.engines.pushdown.source import (
    HASH_MODULUS,
    HASH_MULTIPLIER,
    Expr,
    Form,
    Rows,
    Source,
)

_SQL_TYPES: dict[str, Any] = {"f": sa.Double, "i": sa.BigInteger}


class SqlSource(Source):
    """A table or a query in a database."""

    def __init__(self, database: Database) -> None:
        self._database, self._rows, self._execute = database, database.rows, database.execute
        self._sqlite = database.dialect == "sqlite"
        self._local_tables = count()
        with database.reading():
            self._dialect = SQLite(database) if self._sqlite else PostgreSQL(database)
            self._can_sample = not self._sqlite and database.is_base_table()
        self.types = self._dialect.types

    def may_have_mismatches(self, name: str) -> bool:
        """Any column of SQLite's may."""
        return self._sqlite

    def session(self) -> AbstractContextManager[Any]:
        """One connection and one transaction."""
        return self._database.session()

    def explain(self, error: Exception) -> str:
        """The driver's own message, without the password."""
        return self._database.explain(error)

    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """A PostgreSQL table is sampled by TABLESAMPLE, and anything else by row number."""
        picked = [
            (named_column(name) if form == "stored" else self._dialect.in_form(name, form)).label(
                alias
            )
            for alias, (name, form) in columns.items()
        ]
        picked = picked or [sa.literal_column("1").label("counted")]
        if share == 1:
            whole = sa.select(*picked).select_from(self._rows)
            # SQLite's parser allows little nesting, and a WITH clause stands outside it all.
            return whole.cte() if self._sqlite else whole.subquery()
        if self._can_sample:
            some = sa.tablesample(
                self._rows, sa.func.bernoulli(100 * share), seed=sa.literal_column("0")
            )
            return sa.select(*picked).select_from(some).subquery()
        drawn = sa.func.row_number().over().label("drawn")
        rows = sa.select(*picked, drawn).select_from(self._rows).cte()
        return (
            sa.select(rows)
            .where(
                rows.c.drawn * HASH_MULTIPLIER % sa.literal(HASH_MODULUS, sa.BigInteger)
                < sa.literal(int(share * HASH_MODULUS), sa.BigInteger)
            )
            .subquery()
        )

    def column(self, name: str) -> Expr:
        """An unqualified column."""
        return sa.column(name)

    def literal(self, value: Any) -> Expr:
        """Mostly a bound parameter. Floats are cast, since a driver may send them as decimals."""
        if isinstance(value, float) and math.isfinite(value) and not self._sqlite:
            # A wide Mahalanobis rule has more numbers than PostgreSQL allows parameters.
            return sa.literal_column(f"'{float(value)!r}'::float8", sa.Double)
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
        if not self._sqlite:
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
        if self._sqlite:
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

    def as_sql(self, rows: Rows, names: Sequence[str]) -> str:
        """With every value written out."""
        named = (column.label(name) for column, name in zip(rows.c, names, strict=True))
        return self._database.as_text(sa.select(*named))
