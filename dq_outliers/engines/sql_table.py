"""How users name a table or a query in a database."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class SqlTable:
    """A table in a database, or with `query` the rows of a SELECT.

    `database` is a SQLAlchemy URL or engine. `table` is a name, `schema.name`, or a SQLAlchemy
    table or select.
    """

    database: Any = field(repr=False)
    table: Any = None
    query: str | None = None
