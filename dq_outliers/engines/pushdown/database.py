"""The connection to a database, and the rows that a `SqlTable` names. It only reads."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import sqlalchemy as sa

from dq_outliers import limits, wording
from dq_outliers.addresses import without_passwords
from dq_outliers.engines.pushdown.source import first_line
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.errors import InputError

PUSHDOWN_DIALECTS = ("postgresql", "sqlite")
"""Those that the tests run on. Elsewhere the same SQL may mean something else, in silence."""


class Database:
    """A table or a query, and how to run statements beside it.

    Attributes:
        rows: The table or the query, to select from.
        description: The driver's description of its columns, as the DB-API gives it.
    """

    def __init__(self, given: SqlTable) -> None:
        if (given.table is None) == (given.query is None):
            raise InputError("Name either a table or a query.")
        self._connection: Any = _callers_connection(given.database)
        self._engine = self._connection.engine if self._connection else _engine(given.database)
        self.dialect: str = self._engine.dialect.name
        with self.reading():
            try:
                self.rows = self._relation(given)
            except sa.exc.NoSuchTableError:
                name = wording.named(str(given.table))
                raise InputError(f"The database has no table {name}.") from None
            with self._statement(self._all_rows().limit(0)) as result:
                self.description = list(result.cursor.description)
                self.names = list(result.keys())
        if len(set(self.names)) < len(self.names):
            raise InputError("The query gives two columns one name.")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A session in which any error of the database means that the table cannot be read."""
        try:
            with self.session():
                yield
        except sa.exc.SQLAlchemyError as error:
            # The error of a statement may quote a cell, and that of a connection cannot.
            reason = self.explain(error)
            reason = wording.quoting(reason) if getattr(error, "statement", None) else reason
            raise InputError(f"Cannot read from the database: {reason}") from None

    @contextmanager
    def session(self) -> Iterator[None]:
        """One connection and one read transaction, unless the caller gave theirs or one is open."""
        if self._connection is not None:
            yield
            return
        with self._engine.connect() as connection:
            if self.dialect == "postgresql":
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
                # Compiling a query of many small aggregates takes longer than running it.
                connection.exec_driver_sql("SET LOCAL jit = off")
            elif self.dialect == "sqlite" and not connection.connection.in_transaction:
                connection.exec_driver_sql("BEGIN")  # its driver starts none for a SELECT
            self._connection = connection
            try:
                yield
            finally:
                self._connection = None

    def execute(self, statement: Any) -> Any:
        """A statement's whole result."""
        with self._statement(statement) as result:
            return result.freeze()()

    def as_text(self, statement: Any) -> str:
        """A statement as a person would send it."""
        dialect = type(self._engine.dialect)(paramstyle="named")  # which leaves a % as it is
        return f"{statement.compile(dialect=dialect, compile_kwargs={'literal_binds': True})};"

    def is_base_table(self) -> bool:
        """Whether the rows are those of a table, and not of a view or a query. Call it in a session."""
        if not isinstance(self.rows, sa.Table):
            return False
        return self.rows.name in sa.inspect(self._connection).get_table_names(self.rows.schema)

    def read_whole(self) -> pd.DataFrame:
        """Every row, with cells as the driver gives them. Refused past the limit on cells."""
        most = limits.FETCHED_CELLS // len(self.names)
        with self.reading():
            some: Any = sa.select(sa.literal_column("1").label("one")).select_from(self.rows)
            counting = sa.select(sa.func.count()).select_from(some.limit(most + 1).subquery())
            if self.execute(counting).scalar() > most:
                raise InputError(
                    f"Rules run inside PostgreSQL and SQLite only. A table in {self.dialect} is read"
                    f" into memory, and this one has more than the limit of"
                    f" {limits.FETCHED_CELLS:,} cells. Narrow it with a query, or export it."
                )
            rows = self.execute(self._all_rows()).all()
        return pd.DataFrame(rows, columns=self.names, dtype=object)

    def explain(self, error: Exception) -> str:
        """The driver's own message, without the password."""
        text, url = first_line(getattr(error, "orig", None) or error), self._engine.url
        for secret in filter(None, [url.password, url.query.get("password")]):
            text = text.replace(str(secret), "***").replace(quote(str(secret), safe=""), "***")
        return without_passwords(text)

    def _all_rows(self) -> Any:
        return sa.select(sa.text("*")).select_from(self.rows)

    @contextmanager
    def _statement(self, statement: Any) -> Iterator[Any]:
        with self.session():
            connection = self._connection
            # A failed query would otherwise spoil PostgreSQL's transaction, which may be the caller's.
            has_transaction = self.dialect == "postgresql" and not connection.connection.autocommit
            with (
                connection.begin_nested() if has_transaction else nullcontext(),
                connection.execute(statement) as result,
            ):
                yield result

    def _relation(self, given: SqlTable) -> Any:
        if given.query is not None:
            query = given.query.strip().rstrip(";").replace(":", r"\:") + "\n"
            return sa.text(query).columns().subquery("given")
        if isinstance(given.table, sa.SelectBase):
            return given.table.subquery("given")
        if not isinstance(given.table, str):
            return given.table
        inspector = sa.inspect(self._connection)
        schema, _, name = given.table.rpartition(".")
        if inspector.has_table(given.table):
            schema, name = "", given.table
        elif not (schema and inspector.has_table(name, schema)):
            raise sa.exc.NoSuchTableError(given.table)
        return sa.Table(name, sa.MetaData(), schema=schema or None)


def named_column(name: str) -> Any:
    """A column of the rows that the user named."""
    return sa.column(sa.quoted_name(name, quote=True))


def _callers_connection(database: Any) -> Any:
    """The connection itself, or that of an ORM session. None for an engine or a URL."""
    if isinstance(database, sa.Connection):
        return database
    return database.connection() if hasattr(database, "get_bind") else None


def _engine(database: Any) -> Any:
    if isinstance(database, sa.Engine):
        return database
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
