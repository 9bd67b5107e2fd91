"""From the DATA argument to something that a suite can judge."""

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
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.opening import require_extra
from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.errors import InputError, UsageError
from dq_outliers.files import decode_text
from dq_outliers.reading.delimited import read_delimited
from dq_outliers.reading.files import is_parquet, read
from dq_outliers.reading.values import Conventions
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.suite.suite import Suite

Options = Mapping[str, Any]
_HEAD_BYTES = 1 << 22
_READER_OPTIONS = ("sheet", "delimiter", "decimal", "date_order", "encoding")


def is_url(data: str) -> bool:
    return bool(re.match(r"[\w+]{2,}://", data))


def opened(data: str, options: Options) -> Any:
    table, query = options.get("table"), options.get("query")
    if is_url(data):
        if (table is None) == (query is None):
            raise UsageError("A database URL needs either --table or --query.")
        return SqlTable(data, table, query)
    if table or query:
        raise UsageError("--table and --query go with a database URL.")
    engine = options.get("engine", "memory")
    if engine == "duckdb" or (engine == "auto" and _size(Path(data)) > limits.TEXT_BYTES):
        return _on_disk(Path(data), options)
    return read(data, **{name: options[name] for name in _READER_OPTIONS})


def name_of(data: str, options: Options) -> str:
    """Never from a URL, which may hold a password."""
    if is_url(data):
        return str(options.get("table") or "query")[:200]
    return (
        "standard input"
        if data == "-"
        else Path(data).resolve().name.partition(".")[0][:200] or "data"
    )


def check_apart(outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for output in (Path(path) for path in outputs if path):
        if output.resolve() in taken and (output.is_file() or not output.exists()):
            raise UsageError(f"{output} is already an input or an output of this run.")
        taken.add(output.resolve())


def _size(path: Path) -> int:
    return sum(
        file.stat().st_size
        for file in (path.rglob("*") if path.is_dir() else [path])
        if file.is_file()
    )


@cache
def _spill_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dq-outliers-")


def _on_disk(path: Path, options: Options) -> Any:
    require_extra("duckdb", "duckdb")
    import duckdb

    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory.")
    settings = {
        "memory_limit": "2GB",
        "temp_directory": _spill_folder().name,
        "autoinstall_known_extensions": False,
    }
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    connection.execute("SET enable_progress_bar = false")
    literal = glob.escape(str(path))
    try:
        if path.is_dir():
            return connection.read_parquet(
                f"{literal}/**/*.parquet", hive_partitioning=True, union_by_name=True
            )
        if is_parquet(path):
            return connection.read_parquet(literal)
        return _csv_on_disk(connection, path, options)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


def _csv_on_disk(connection: Any, path: Path, options: Options) -> Any:
    """Our reader settles the layout and the types from the first rows, and DuckDB must keep to them.

    Left to guess, it would take a broken file for one column of text. This way it stops at the line.
    """
    with pa.input_stream(str(path)) as file:
        start = file.read(_HEAD_BYTES)
    text = decode_text(start[: start.rfind(b"\n") + 1] if len(start) == _HEAD_BYTES else start)
    head = read_delimited(
        text, options["delimiter"], Conventions(options["decimal"], options["date_order"])
    )
    table, notes = MemoryTable(head), FileNotes.of(head)
    if notes.has_faults or notes.ambiguities:
        found = Suite([FileStructure()]).validate(head).results[0].message
        raise InputError(
            f"Cannot read {path}: {next(map(notes.explain_ambiguity, notes.ambiguities), found)}"
        )
    kinds = {"number": "DOUBLE", "date": "TIMESTAMP", "boolean": "BOOLEAN"}
    columns = {name: kinds.get(table.type_of(name).kind, "VARCHAR") for name in table.names}
    columns |= {name: "BIGINT" for name in table.names if table.column(name).units.origin}
    columns |= {name: "VARCHAR" for name in table.names if not table.non_null_count(name)[0]}
    return connection.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        header=False,
        skiprows=notes.header_line,
        columns=columns,
        delimiter=notes.delimiter,
        quotechar='"',
        escapechar='"',
        decimal=options["decimal"] or ".",
        na_values=["", "N/A", "NULL", "null"],
    )
