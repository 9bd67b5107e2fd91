"""Opens a file, tells its format, and hands it to the reader for that format."""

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

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh.1AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read(
    path: FilePath,
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet, Feather, JSON, JSON Lines or Excel. `-` is standard input.

    The index holds each row's line in the file, or its row in the sheet. The options are only
    needed where a file is ambiguous, and a message then names the one that settles it.
    """
    conventions = Conventions(decimal, date_order)
    try:
        if str(path) != "-" and (
            Path(path).is_dir() or (Path(path).is_file() and is_parquet(path))
        ):
            return _read_parquet(path)
        content = _unpacked(_content(path))
        if content.startswith(b"PAR1"):
            return _read_parquet(pa.BufferReader(content))
        if content.startswith(b"ARROW1"):
            return _from_arrow(pa.ipc.open_file(content).read_all())
        if content.startswith(_WORKBOOKS):
            return read_sheet(content, sheet, conventions)
        if not content or content.isspace():
            raise InputError("it is empty.")
        text = decode_text(content, encoding)
        del content
        if _is_json(text, Path(path).suffixes):
            return read_json(text, conventions)
        if Path(path).suffix.lower() in (".parquet", ".xlsx", ".xls", ".feather"):
            raise InputError(f"it is not a {Path(path).suffix} file, whatever its name says.")
        return read_delimited(text, delimiter, conventions)
    except InputError as error:
        reason = str(error)
    except (*_DAMAGED, OSError) as error:
        detail = str(error).partition("\n")[0].rstrip(".")
        reason = f"{getattr(error, 'strerror', None) or f'it is damaged or cut short ({detail})'}."
    raise InputError(f"Cannot read {'standard input' if str(path) == '-' else path}: {reason}")


def is_parquet(path: FilePath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(4) == b"PAR1"


def _is_json(text: str, suffixes: list[str]) -> bool:
    named = {suffix.lower() for suffix in suffixes}
    opening = "".join(text[:200].split())[:2]
    return bool(named & {".json", ".jsonl", ".ndjson"}) or (
        opening in ('{"', "[{") and ".csv" not in named
    )


def _content(path: FilePath) -> bytes:
    if str(path) == "-":
        return _bounded(sys.stdin.buffer)
    with Path(path).open("rb") as file:
        _check_size(size := Path(path).stat().st_size)
        return _bounded(file, size)


def _bounded(file: Any, expected: int = 0) -> bytes:
    parts, size = [], 0
    while part := file.read(max(expected - size, 1 << 24)):
        _check_size(size := size + len(part))
        parts.append(part)
    return b"".join(parts)


def _check_size(size: int) -> None:
    if size > limits.TEXT_BYTES:
        raise InputError(
            f"it holds more than {limits.TEXT_BYTES:,} bytes. Validate it with --engine duckdb."
        )


def _unpacked(content: bytes) -> bytes:
    for signature, opener in _COMPRESSED.items():
        if re.match(signature, content):
            return _bounded(opener(io.BytesIO(content)))
    if content.startswith(_WORKBOOKS[0]):
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(sum(member.file_size for member in archive.infolist()))
        members = [
            m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX")
        ]
        if len(members) == 1:
            return _bounded(archive.open(members[0]))
    return content


def _read_parquet(source: Any) -> pd.DataFrame:
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(source)
    if not table.num_columns:
        raise InputError("it holds no Parquet data.")
    return _from_arrow(table)


def _from_arrow(table: Any) -> pd.DataFrame:
    """A stored index becomes columns."""
    kept = [
        at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
    ]
    table = table.select(kept)
    columns = map_threads(as_series, table.columns, threads_for(table.num_rows))
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = [label_text(name).strip() for name in table.column_names]
    FileNotes(from_file=True).attach(frame)
    return frame
