"""How users name a table or a query in a database."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class SqlTable:
    """A table in a database, or the rows of a query, to be judged where they are.

    Args:
        database: A SQLAlchemy URL or engine.
        table: A name, `schema.name`, or a SQLAlchemy table or select.
        query: A SELECT statement, in place of `table`.
    """

    database: Any = field(repr=False)
    table: Any = None
    query: str | None = None
