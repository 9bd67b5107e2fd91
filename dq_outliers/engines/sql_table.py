"""How users name a table or a query in a database."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class SqlTable:
    """A table in a database, or the rows of a query, to be judged where they are.

    That holds for PostgreSQL and SQLite. From any other database the rows are read into memory.

    Args:
        database: A SQLAlchemy URL, engine, connection or session. A connection's transaction is
            used as it stands, uncommitted rows included, and is left open.
        table: A name, `schema.name`, or a SQLAlchemy table or select.
        query: A SELECT statement, in place of `table`.
    """

    database: Any = field(repr=False)
    table: Any = None
    query: str | None = None
