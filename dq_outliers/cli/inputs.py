"""Opens the DATA argument of a command as a table that a suite can validate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dq_outliers.addresses import url_scheme
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.errors import UsageError
from dq_outliers.reading.files import read, read_or_scan, scan
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.sources import STANDARD_INPUT, is_file_url, source_name

Options = Mapping[str, Any]
"""A command's arguments and options, by name."""

_READERS: dict[str, Callable[..., Any]] = {"memory": read, "duckdb": scan, "auto": read_or_scan}
_MAX_NAME_LENGTH = 200
"""How much of a table's or file's name is used as the name of its suite."""


def is_database(data: str) -> bool:
    """Whether the argument is a database's URL, and not a file's path or URL."""
    return url_scheme(data) is not None and not is_file_url(data)


def opened(data: str, options: Options, in_suite: ReadOptions | None = None) -> Any:
    """Open a database table or query, a file left on disk for DuckDB, or a file read into memory.

    The reader's options on the command line take the place of those `in_suite`.
    """
    table, query = options.get("table"), options.get("query")
    if is_database(data):
        if (table is None) == (query is None):
            raise UsageError("A database URL needs either --table or --query.")
        return SqlTable(data, table, query)
    if table or query:
        raise UsageError("--table and --query go with a database URL.")
    reader = _READERS[options["engine"]]
    return reader(data, **(in_suite or ReadOptions()).overridden(_read_options(options)).given())


def _read_options(options: Options) -> dict[str, Any]:
    given = {
        name: value
        for name, value in options.items()
        if name in ReadOptions.model_fields and value not in (None, (), [])
    }
    if "names" in given:
        given["names"] = [name.strip() for name in given["names"].split(",")]
    if "types" in given:
        if not all("=" in one for one in given["types"]):
            raise UsageError("--type takes COLUMN=TYPE, such as zip=text.")
        given["types"] = dict(one.rsplit("=", 1) for one in given["types"])
    return given


def data_name(data: str, options: Options) -> str:
    """A name for the data: its table or its file. A URL is never used, as it may hold a password."""
    if is_database(data):
        return str(options.get("table") or "query")[:_MAX_NAME_LENGTH]
    if data == STANDARD_INPUT:
        return "standard input"
    stem = Path(source_name(data)).resolve().name.partition(".")[0]
    return stem[:_MAX_NAME_LENGTH] or "data"
