"""Opens a file, detects its format, and hands it to the reader for that format."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from dq_outliers import limits
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.types import label_text
from dq_outliers.errors import InputError
from dq_outliers.files import FilePath, decode_text
from dq_outliers.reading.delimited import read_delimited
from dq_outliers.reading.records import read_json, read_sheet
from dq_outliers.reading.values import Conventions, as_series

STANDARD_INPUT = "-"
"""The path that stands for standard input."""

# The bytes with which each format starts.
_PARQUET, _FEATHER, _ZIP, _OLD_EXCEL = b"PAR1", b"ARROW1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh.1AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
"""For a pattern that matches the start of a compressed file, how to open it."""
_BINARY_SUFFIXES = (".parquet", ".xlsx", ".xls", ".feather")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_DAMAGE_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_JSON_SNIFFED_CHARACTERS = 200
"""How much text is searched for the opening of JSON. It only has to outlast the white space."""
_CHUNK_BYTES = 1 << 24
"""How much of a stream is read between checks of its size.

Larger chunks take fewer reads, but overshoot the limit by more.
"""


def read(
    path: FilePath,
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, JSON, JSON Lines or Excel file into a data frame.

    The format, any compression, the header row and the column types are detected from the content.
    Faults are kept for the rules to find: a ragged row stays in the frame, and a cell that does not
    fit its column's type stays as text. The options are needed only where a file is ambiguous, and
    a message then names the one that settles it.

    Args:
        path: A file, a folder of Parquet files, or `"-"` for standard input.
        sheet: The name of the sheet, if a workbook has several that hold tables.
        delimiter: The character between fields, or `"tab"`.
        decimal: The decimal mark, for numbers such as `1,234`.
        date_order: Whether the day or the month comes first, for dates such as `03/04/2026`.
        encoding: The encoding of the text, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        A pandas data frame. Its index holds each row's line in a text file, or its row in a sheet.
            The rows of Parquet, Feather and a JSON array are numbered from 0.

    Raises:
        InputError: If the file is absent, empty, damaged or past a limit, or an option is invalid.
    """
    conventions = Conventions(decimal, date_order)
    file, is_standard_input = Path(path), str(path) == STANDARD_INPUT
    try:
        if not is_standard_input and (file.is_dir() or (file.is_file() and is_parquet(file))):
            return _read_parquet(path)
        content = _decompressed(_read_bytes(path))
        if content.startswith(_PARQUET):
            return _read_parquet(pa.BufferReader(content))
        if content.startswith(_FEATHER):
            return _from_arrow(pa.ipc.open_file(content).read_all())
        if content.startswith((_ZIP, _OLD_EXCEL)):
            return read_sheet(content, sheet, conventions)
        if not content or content.isspace():
            raise InputError("it is empty.")
        text = decode_text(content, encoding)
        del content  # frees its memory before parsing
        if _is_json(text, file.suffixes):
            return read_json(text, conventions)
        if file.suffix.lower() in _BINARY_SUFFIXES:
            raise InputError(f"it is not a {file.suffix} file, whatever its name says.")
        return read_delimited(text, delimiter, conventions)
    except InputError as error:
        reason = str(error)
    except (*_DAMAGE_ERRORS, OSError) as error:
        if system_message := getattr(error, "strerror", None):
            reason = f"{system_message}."
        else:
            detail = str(error).partition("\n")[0].rstrip(".")
            reason = f"it is damaged or cut short ({detail})."
    source = "standard input" if is_standard_input else path
    raise InputError(f"Cannot read {source}: {reason}")


def is_parquet(path: FilePath) -> bool:
    """Whether a file starts as a Parquet file does, whatever its name."""
    with Path(path).open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


def _is_json(text: str, suffixes: list[str]) -> bool:
    lower_case_suffixes = {suffix.lower() for suffix in suffixes}
    if lower_case_suffixes & _JSON_SUFFIXES:
        return True
    opening = "".join(text[:_JSON_SNIFFED_CHARACTERS].split())
    return opening.startswith(('{"', "[{")) and ".csv" not in lower_case_suffixes


def _read_bytes(path: FilePath) -> bytes:
    if str(path) == STANDARD_INPUT:
        return _read_within_limit(sys.stdin.buffer)
    with Path(path).open("rb") as file:
        size = Path(path).stat().st_size
        _check_size(size)
        return _read_within_limit(file, size)


def _read_within_limit(file: Any, expected_size: int = 0) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(max(expected_size - size, _CHUNK_BYTES)):
        size += len(chunk)
        _check_size(size)
        chunks.append(chunk)
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > limits.TEXT_BYTES:
        raise InputError(
            f"it holds more than {limits.TEXT_BYTES:,} bytes. Validate it with --engine duckdb."
        )


def _decompressed(content: bytes) -> bytes:
    """Unpack a compressed file or a ZIP archive of one file. A workbook, like the rest, stays."""
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, content):
            return _read_within_limit(decompressor(io.BytesIO(content)))
    if content.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(sum(member.file_size for member in archive.infolist()))
        members = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not name.startswith("__MACOSX")
        ]
        if len(members) == 1:
            return _read_within_limit(archive.open(members[0]))
    return content


def _read_parquet(source: Any) -> pd.DataFrame:
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(source)
    if not table.num_columns:
        raise InputError("it holds no Parquet data.")
    return _from_arrow(table)


def _from_arrow(table: Any) -> pd.DataFrame:
    """Convert an Arrow table. A stored pandas index becomes columns if it is named, or is dropped."""
    kept = [
        position
        for position, name in enumerate(table.column_names)
        if not name.startswith("__index_level_")
    ]
    table = table.select(kept)
    columns = map_threads(as_series, table.columns, threads_for(table.num_rows))
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = [label_text(name).strip() for name in table.column_names]
    FileNotes(from_file=True).attach(frame)
    return frame
