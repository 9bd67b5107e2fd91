"""Opens the DATA argument of a command as a table that a suite can validate."""

from __future__ import annotations

import glob
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from dq_outliers import limits
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.opening import open_frame, require_extra
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.engines.table import LocalTable
from dq_outliers.errors import InputError, UsageError
from dq_outliers.files import decode_text
from dq_outliers.reading.delimited import read_delimited
from dq_outliers.reading.files import STANDARD_INPUT, is_parquet, read
from dq_outliers.reading.values import Conventions
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.suite.suite import Suite

Options = Mapping[str, Any]
"""A command's arguments and options, by name."""

_HEAD_BYTES = 1 << 22
"""How much of a file on disk settles its column types. More is surer, and slower."""
_DUCKDB_MEMORY = "2GB"
"""What DuckDB may hold before it spills to disk. More is faster, but may not fit a CI runner."""
_DUCKDB_TYPES = {"number": "DOUBLE", "date": "TIMESTAMP", "boolean": "BOOLEAN"}
_MAX_NAME_LENGTH = 200
"""How much of a table's or file's name is used as the name of its suite."""
_READER_OPTIONS = ("sheet", "delimiter", "decimal", "date_order", "encoding")


def is_url(data: str) -> bool:
    """Whether the argument is a database URL, and not a path."""
    return bool(re.match(r"[\w+]{2,}://", data))


def opened(data: str, options: Options) -> Any:
    """Open a database table or query, a file left on disk for DuckDB, or a file read into memory."""
    table, query = options.get("table"), options.get("query")
    if is_url(data):
        if (table is None) == (query is None):
            raise UsageError("A database URL needs either --table or --query.")
        return SqlTable(data, table, query)
    if table or query:
        raise UsageError("--table and --query go with a database URL.")
    engine = options.get("engine", "memory")
    if engine == "duckdb" or (engine == "auto" and _size_in_bytes(Path(data)) > limits.TEXT_BYTES):
        return _open_in_duckdb(Path(data), options)
    return read(data, **{name: options[name] for name in _READER_OPTIONS})


def data_name(data: str, options: Options) -> str:
    """A name for the data: its table or its file. A URL is never used, as it may hold a password."""
    if is_url(data):
        return str(options.get("table") or "query")[:_MAX_NAME_LENGTH]
    if data == STANDARD_INPUT:
        return "standard input"
    stem = Path(data).resolve().name.partition(".")[0]
    return stem[:_MAX_NAME_LENGTH] or "data"


def check_no_overwrite(outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
    """Refuse an output path that would overwrite an input or another output. None is ignored."""
    taken = {Path(path).resolve() for path in inputs if path}
    for output in (Path(path) for path in outputs if path):
        if output.resolve() in taken and (output.is_file() or not output.exists()):
            raise UsageError(f"{output} is already an input or an output of this run.")
        taken.add(output.resolve())


def _size_in_bytes(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


@cache
def _spill_folder() -> tempfile.TemporaryDirectory[str]:
    """Where DuckDB spills. The cache keeps the folder until the command ends, and it is removed."""
    return tempfile.TemporaryDirectory(prefix="dq-outliers-")


def _open_in_duckdb(path: Path, options: Options) -> Any:
    require_extra("duckdb", "duckdb")
    import duckdb

    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory.")
    settings = {
        "memory_limit": _DUCKDB_MEMORY,
        "temp_directory": _spill_folder().name,
        "autoinstall_known_extensions": False,
    }
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    connection.execute("SET enable_progress_bar = false")
    escaped_path = glob.escape(str(path))
    try:
        if path.is_dir():
            return connection.read_parquet(
                f"{escaped_path}/**/*.parquet", hive_partitioning=True, union_by_name=True
            )
        if is_parquet(path):
            return connection.read_parquet(escaped_path)
        return _open_csv_in_duckdb(connection, path, options)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


def _open_csv_in_duckdb(connection: Any, path: Path, options: Options) -> Any:
    """Open a CSV file in DuckDB, with the layout and types that our reader finds in its first rows.

    Left to guess, DuckDB would take a broken file for one column of text. This way it stops at the
    broken line.
    """
    with pa.input_stream(str(path)) as file:
        start = file.read(_HEAD_BYTES)
    if len(start) == _HEAD_BYTES:  # the last line may be cut short
        start = start[: start.rfind(b"\n") + 1]
    text = decode_text(start)
    head = read_delimited(
        text, options["delimiter"], Conventions(options["decimal"], options["date_order"])
    )
    table, notes = open_frame(head), FileNotes.of(head)
    if notes.ambiguities:
        first_ambiguous = next(iter(notes.ambiguities))
        raise InputError(f"Cannot read {path}: {notes.explain_ambiguity(first_ambiguous)}")
    if notes.has_faults:
        fault = Suite([FileStructure()]).validate(head).results[0].message
        raise InputError(f"Cannot read {path}: {fault}")
    return connection.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        header=False,
        skiprows=notes.header_line,
        columns={name: _duckdb_type(table, name) for name in table.names},
        delimiter=notes.delimiter,
        quotechar='"',
        escapechar='"',
        decimal=options["decimal"] or ".",
        na_values=["", "N/A", "NULL", "null"],
    )


def _duckdb_type(head: LocalTable, name: str) -> str:
    if not head.non_null_count(name)[0]:
        return "VARCHAR"
    if head.column(name).units.origin:  # integers too large for a float to hold exactly
        return "BIGINT"
    return _DUCKDB_TYPES.get(head.type_of(name).kind, "VARCHAR")
