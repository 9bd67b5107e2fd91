"""Keeps a command's outputs from replacing its inputs, or each other."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from dq_outliers.addresses import public_name, url_scheme
from dq_outliers.errors import InputError, UsageError
from dq_outliers.files import is_stream, local_path
from dq_outliers.reading.folders import data_files
from dq_outliers.reading.sources import STANDARD_INPUT, local_folder

_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")


def check_no_overwrite(outputs: Sequence[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that is an input, or is given twice. None is ignored."""
    if not any(outputs):  # which spares listing a folder
        return
    taken = {_identity(path) for source in filter(None, inputs) for path in _files_of(source)}
    for output in filter(None, outputs):
        path = local_path(output)
        if is_stream(path) and not path.is_file():
            continue
        if _identity(path) in taken:
            raise UsageError(f"{public_name(output)} is already an input or an output of this run.")
        if not is_stream(path):
            taken.add(_identity(path))


def _files_of(source: str) -> list[Path | int]:
    """The local files behind a path or a URL. Standard input is known by its number."""
    if source == STANDARD_INPUT:
        with suppress(OSError, AttributeError):
            return [sys.stdin.fileno()]
        return []
    source = source.rpartition("::")[2] if url_scheme(source) else source  # the last of a chain
    scheme = url_scheme(source)
    if scheme is None:
        return _file_or_parts(Path(source))
    rest = source.partition("://")[2]
    if scheme.partition("+")[0] == "sqlite":
        name = rest.removeprefix("/").removeprefix("file:").partition("?")[0]
        return [Path(one + suffix) for one in (name, unquote(name)) for suffix in _SQLITE_SUFFIXES]
    return _file_or_parts(Path(rest).expanduser()) if scheme in ("file", "local") else []


def _file_or_parts(path: Path) -> list[Path | int]:
    if path.is_dir():
        with suppress(InputError):  # which the reader will raise again, with the folder's name
            return [Path(file.path) for file in data_files(local_folder(path))]
    return [path]


def _identity(file: Path | int) -> Hashable:
    """The same for every name of one file, links included."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return file if isinstance(file, int) else file.resolve()
    return status.st_dev, status.st_ino
