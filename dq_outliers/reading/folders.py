"""Lists the data files of a folder that Hive, Spark or Arrow wrote."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from dq_outliers.errors import InputError
from dq_outliers.reading.sources import Folder

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_FOLDER_MARKER = "$folder$"
"""The end of the name of an empty file that stands for a folder on an object store."""
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
"""Folders that say which files are current. The others hold rows that have been deleted."""


class DataFile(NamedTuple):
    """One file of a folder."""

    path: str
    name: str
    """Its path within the folder."""
    size: int
    partition: dict[str, str]
    """The values in its path, such as {"day": "1"} for `day=1/`. A null one is empty."""


def data_files(folder: Folder) -> list[DataFile]:
    """Every file in order of its path, whatever its suffix, unless it is hidden."""
    from pyarrow.fs import FileSelector

    files = []
    for entry in folder.filesystem.get_file_info(FileSelector(folder.path, recursive=True)):
        within = PurePosixPath(entry.path).relative_to(folder.path)
        if product := next(filter(None, map(_TABLE_LOGS.get, within.parts)), None):
            raise InputError(
                f"it is a {product} table, whose files hold deleted rows too. Open it with Polars,"
                " DuckDB or Spark, and pass that to `validate`."
            )
        if entry.is_file and not any(map(_is_hidden, within.parts)):
            files.append(DataFile(entry.path, str(within), entry.size, _partition(within)))
    if not files:
        raise InputError("it holds no Parquet data.")
    return sorted(files)


def _is_hidden(part: str) -> bool:
    """As `_temporary`, `_SUCCESS` and `.crc` are. A partition's column may start with `_`."""
    is_private = part.startswith("_") and "=" not in part
    return is_private or part.startswith(".") or part.endswith(_FOLDER_MARKER)


def _partition(path: PurePosixPath) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in path.parts[:-1] if "=" in part)
    return {
        unquote(key): "" if value == _NULL_PARTITION else unquote(value) for key, value in pairs
    }
