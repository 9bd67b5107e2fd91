"""What a column holds in PostgreSQL and in SQLite, and how its cells become numbers there."""

from __future__ import annotations

import datetime as dt
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from dq_outliers.engines.pushdown.database import Database, named_column
from dq_outliers.engines.pushdown.restoring import INFINITE_MICROSECONDS
from dq_outliers.engines.pushdown.source import Expr, Form
from dq_outliers.engines.types import FLOAT32, MICROSECONDS, ColumnType, Kind, prevailing_kind

_INTEGER = ColumnType("number", integer=True)
_POSTGRESQL_TYPES = {
    **dict.fromkeys(["int2", "int4", "int8"], _INTEGER),
    **dict.fromkeys(["float8", "numeric", "money"], ColumnType("number")),
    **dict.fromkeys(["date", "timestamp"], ColumnType("date")),
    **dict.fromkeys(["uuid", "time", "timetz", "char"], ColumnType("text")),
    "float4": FLOAT32,
    "timestamptz": ColumnType("date", zone=dt.UTC),
    "interval": ColumnType("duration"),
    "bool": ColumnType("boolean"),
}
_POSTGRESQL_TYPES_WITH_NAN = ("float4", "float8", "numeric")
_POSTGRESQL_TEXT_CATEGORIES = ("S", "E")
"""Strings and enumerations, in `pg_type`."""
_SQLITE_SURVEYED_COLUMNS = 200
"""Columns whose cells are counted in one scan. SQLite allows a result 2,000 columns."""
_ISO_DATE_GLOB = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"
_WHOLE_SECONDS_LENGTH = len("2026-03-25 10:30:00")


class Dialect(ABC):
    """The columns of one table or query. Both are typed in the same way, so they agree."""

    types: dict[str, ColumnType]

    @abstractmethod
    def in_form(self, name: str, form: Form) -> Expr:
        """A column, read in one of the forms of `Source.project`."""


class PostgreSQL(Dialect):
    """Types are those that the server reports to the driver, where a domain is its base type."""

    def __init__(self, database: Database) -> None:
        ids = [column[1] for column in database.description]
        catalog = sa.table(
            "pg_type", *map(sa.column, ["oid", "typname", "typcategory"]), schema="pg_catalog"
        )
        wanted = sa.select(catalog).where(sa.cast(catalog.c.oid, sa.BigInteger).in_(set(ids)))
        found = {type_id: rest for type_id, *rest in database.execute(wanted)}
        self.types, self._type_names = {}, {}
        for name, (_, type_id, *_, scale, _) in zip(
            database.names, database.description, strict=True
        ):
            type_name, category = found[type_id]
            kind: Kind = "text" if category in _POSTGRESQL_TEXT_CATEGORIES else "other"
            is_whole = type_name == "numeric" and scale == 0
            self.types[name] = (
                _INTEGER if is_whole else _POSTGRESQL_TYPES.get(type_name, ColumnType(kind))
            )
            self._type_names[name] = type_name

    def in_form(self, name: str, form: Form) -> Expr:
        """A date is always read as a number, since the driver refuses an infinite or far one."""
        cell, column_type = named_column(name), self.types[name]
        if column_type.kind in ("text", "other"):
            return sa.cast(cell, sa.Text)
        if self._type_names[name] == "money":
            cell = sa.cast(cell, sa.Numeric)
        if self._type_names[name] in _POSTGRESQL_TYPES_WITH_NAN and form != "unchecked":
            cell = sa.func.nullif(cell, sa.literal_column("'NaN'"))
        if column_type.kind in ("date", "duration"):
            seconds = sa.extract("epoch", cell)
            return _as_microseconds(seconds) if form == "cell" else sa.cast(seconds, sa.Double)
        if form in ("cell", "integer"):
            return cell
        return sa.cast(
            sa.cast(cell, sa.Integer) if column_type.kind == "boolean" else cell, sa.Double
        )


def _as_microseconds(seconds: Expr) -> Expr:
    ticks = sa.cast(seconds, sa.Numeric) * int(MICROSECONDS)
    far: Expr = sa.literal_column(str(INFINITE_MICROSECONDS))
    return sa.cast(sa.case((ticks > far, far), (ticks < -far, -far), else_=ticks), sa.BigInteger)


class SQLite(Dialect):
    """Any column can hold anything, so each takes the type that prevails among all its cells."""

    def __init__(self, database: Database) -> None:
        declared, names = _declared_in_sqlite(database), database.names
        self.types = {}
        for start in range(0, len(names), _SQLITE_SURVEYED_COLUMNS):
            tests = {
                (name, what): test
                for name in names[start : start + _SQLITE_SURVEYED_COLUMNS]
                for what, test in _sqlite_tests(named_column(name)).items()
            }
            counting = sa.select(*(sa.func.count().filter(test) for test in tests.values()))
            found = database.execute(counting.select_from(database.rows)).one()
            counts: dict[str, dict[str, int]] = defaultdict(dict)
            for (name, what), count in zip(tests, found, strict=True):
                counts[name][what] = count
            self.types |= {name: _sqlite_type(one, declared[name]) for name, one in counts.items()}

    def in_form(self, name: str, form: Form) -> Expr:
        """A cell of another type than its column's is no number."""
        cell, kind = named_column(name), self.types[name].kind
        if form == "cell":
            if kind == "other":
                return sa.case((cell.is_not(None), sa.func.quote(cell)))
            return sa.cast(cell, sa.Text) if kind in ("text", "empty") else cell
        if kind == "date":
            number = _sqlite_seconds(cell)
        else:
            number = sa.case((sa.func.typeof(cell).in_(["integer", "real"]), cell))
        if form == "mismatch":
            return cell.is_not(None) & number.is_(None)
        return number if form == "integer" else sa.cast(number, sa.Double)


def _sqlite_tests(cell: Any) -> dict[str, Expr]:
    storage = sa.func.typeof(cell)
    is_date = (storage == "text") & _starts_with_a_date(cell)
    return {
        **{name: storage == name for name in ("integer", "real", "text", "blob")},
        "not 0 or 1": cell.not_in([0, 1]),
        "date": is_date & sa.func.julianday(cell).is_not(None),
        "zoned": is_date & (sa.func.substr(cell, len("2026-03-25 ")).op("GLOB")("*[-+Z]*")),
    }


def _sqlite_type(counts: dict[str, int], declared: set[str]) -> ColumnType:
    kind = prevailing_kind(
        {
            "number": counts["integer"] + counts["real"],
            "date": counts["date"],
            "text": counts["text"] - counts["date"],
            "other": counts["blob"],
        }
    )
    # These two have no trace in the values.
    if declared and declared <= {"BOOL", "BOOLEAN"} and not counts["not 0 or 1"]:
        return ColumnType("boolean")
    if kind == "empty" and declared and all("TEXT" in one or "CHAR" in one for one in declared):
        return ColumnType("text")
    zone = dt.UTC if kind == "date" and counts["zoned"] else None
    return ColumnType(kind, integer=kind == "number" and not counts["real"], zone=zone)


def _declared_in_sqlite(database: Database) -> dict[str, set[str]]:
    """The types declared for each column name, in the tables that the statement mentions.

    The driver does not say which column a query's came from, so its name has to tell.
    """
    statement = str(sa.select(sa.text("*")).select_from(database.rows))
    tables = sa.text("select name from sqlite_master where type in ('table', 'view')")
    columns = sa.text("select name, upper(type) from pragma_table_info(:table)")
    declared = defaultdict(set)
    for table in database.execute(tables).scalars():
        if re.search(rf"(?i)(?<!\w){re.escape(table)}(?!\w)", statement):
            for name, type_name in database.execute(columns.bindparams(table=table)):
                declared[name].add(type_name)
    return declared


def _sqlite_seconds(cell: Any) -> Expr:
    """SQLite's own functions round to milliseconds, so the fraction is read apart."""
    rest = sa.func.substr(cell, _WHOLE_SECONDS_LENGTH + 1, type_=sa.Text)
    has_fraction = sa.func.substr(rest, 1, 1) == "."
    whole = sa.func.substr(cell, 1, _WHOLE_SECONDS_LENGTH, type_=sa.Text).concat(
        sa.case((has_fraction, sa.func.ltrim(rest, ".0123456789")), else_=rest)
    )
    fraction = sa.case((has_fraction, sa.cast(rest, sa.Double)), else_=0)
    seconds = sa.cast(sa.func.strftime("%s", whole), sa.Double)
    microseconds = seconds * MICROSECONDS + sa.func.round(fraction * MICROSECONDS)
    return sa.case((_starts_with_a_date(cell), microseconds / MICROSECONDS))


def _starts_with_a_date(cell: Any) -> Expr:
    """SQLite takes 30 February for a date, which then comes back as one in March."""
    day = sa.func.substr(cell, 1, len("2026-03-25"))
    return cell.op("GLOB", is_comparison=True)(_ISO_DATE_GLOB) & (
        sa.func.date(day, "+0 days") == day
    )
