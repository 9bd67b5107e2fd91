"""Reads a file into memory, or streams it to disk. Both are the same reader."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from dq_outliers import limits, wording
from dq_outliers.addresses import without_passwords
from dq_outliers.engines.opening import require_extra
from dq_outliers.engines.staged_file import StagedFile
from dq_outliers.errors import InputError, TooLargeForMemory
from dq_outliers.reading.folders import data_files
from dq_outliers.reading.formats import records_of
from dq_outliers.reading.frames import as_frame
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.sources import Content, FileSource, Folder, open_source, source_name
from dq_outliers.reading.typed_file import TypedFile

_DAMAGE_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read(path: FileSource, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, JSON, JSON Lines or Excel file into a data frame.

    The format, any compression, the header row and the column types are detected from the content.
    Faults are kept for the rules to find: a ragged row stays in the frame, and a cell that does not
    fit its column's type stays as text. The options are needed only where a file is ambiguous, and
    a message then names the one that settles it.

    Args:
        path: A file, a folder of Parquet files, an fsspec URL of either, an open file, or `"-"`
            for standard input.
        **options: Any of `sheet`, `encoding`, `delimiter`, `quote`, `header`, `names`,
            `empty_rows`, `totals`, `types`, `missing`, `decimal` and `date_order`.

    Returns:
        A pandas data frame. Its index holds each row's line in a text file, or its row in a sheet.
            The rows of Parquet, Feather and a JSON array are numbered from 0.

    Raises:
        InputError: If the file is absent, empty, damaged or past a limit, or an option is invalid.
    """
    given = ReadOptions.checked(options)
    with _opened(path, in_memory=True) as source:
        return _in_memory(source, given)


def scan(path: FileSource, **options: Any) -> StagedFile:
    """Read a file of any size as `read` would, in bounded memory, for DuckDB to judge on disk.

    Args:
        path: As for `read`.
        **options: As for `read`.

    Returns:
        A table to pass to `validate` or `suggest`. Unless the file is plain Parquet, a typed copy
            of it stays in a temporary folder for as long as this is held.

    Raises:
        InputError: As for `read`, and if DuckDB is not installed.
    """
    given = ReadOptions.checked(options)
    require_extra("duckdb", "duckdb")
    with _opened(path, in_memory=False) as source:
        return _on_disk(source, given)


def read_or_scan(path: FileSource, **options: Any) -> pd.DataFrame | StagedFile:
    """`read` a file that is small enough, and `scan` any other."""
    given = ReadOptions.checked(options)
    with _opened(path, in_memory=False) as source:
        files = data_files(source) if isinstance(source, Folder) else [source]
        if sum(file.size for file in files) <= limits.TEXT_BYTES:
            with suppress(TooLargeForMemory):
                return _in_memory(source, given)
        require_extra("duckdb", "duckdb")
        return _on_disk(source, given)


def _in_memory(source: Content | Folder, options: ReadOptions) -> pd.DataFrame:
    records = records_of(source, options, in_memory=True)
    return as_frame(TypedFile(records, options, keeps_batches=True))


def _on_disk(source: Content | Folder, options: ReadOptions) -> StagedFile:
    from dq_outliers.reading.staging import stage

    records = records_of(source, options, in_memory=False)
    return stage(TypedFile(records, options, keeps_batches=False))


@contextmanager
def _opened(path: FileSource, in_memory: bool) -> Iterator[Content | Folder]:
    """Whatever goes wrong within this block becomes one sentence that names the file."""
    try:
        with ExitStack() as stack:
            yield open_source(path, stack, in_memory)
        return
    except InputError as error:
        reason = str(error)
    except (*_DAMAGE_ERRORS, OSError) as error:
        if system_message := getattr(error, "strerror", None):
            reason = f"{system_message}."
        else:
            detail = wording.quoting(without_passwords(str(error).partition("\n")[0].rstrip(".")))
            reason = f"it is damaged or cut short ({detail})."
    raise InputError(f"Cannot read {source_name(path)}: {reason}")
