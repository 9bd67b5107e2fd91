"""Opens a path, a URL or a file object as unpacked bytes that can be read more than once."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from dq_outliers.addresses import public_name, url_scheme, without_user_or_query
from dq_outliers.errors import InputError
from dq_outliers.files import FilePath
from dq_outliers.reading.size import SizeLimits

FileSource = FilePath | IO[bytes] | IO[str]
"""A path, an fsspec URL, "-" for standard input, or an open file."""
STANDARD_INPUT = "-"
ZIP_SIGNATURE = b"PK\x03\x04"

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh.1AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
"""For a pattern that matches the start of a compressed file, how to open it."""
_ZIP_ENCRYPTED_FLAG = 0x1
_SIGNATURE_BYTES = 512
"""Enough of a file's start to tell its format."""
_COPIED_BYTES = 1 << 24
"""How much is copied between checks of the size, and how much of a copy stays in memory.

More takes fewer reads, but overshoots a limit by more.
"""


class Content(NamedTuple):
    """The unpacked bytes of one file."""

    file: IO[bytes]
    size: int
    stored_size: int
    """The size before unpacking."""
    suffixes: list[str]
    """Those of its name, in lower case."""
    path: Path | None = None
    """Where these very bytes are on this machine, if they have a name there."""
    encoding: str | None = None
    """Known if the caller gave text, which was encoded here."""

    def start(self, count: int = _SIGNATURE_BYTES) -> bytes:
        """The first bytes. The file is left at its start."""
        self.file.seek(0)
        found = self.file.read(count)
        self.file.seek(0)
        return found


class Folder(NamedTuple):
    """A folder on one of Arrow's file systems."""

    filesystem: Any
    path: str


def local_folder(path: Path) -> Folder:
    """A folder on this machine."""
    from pyarrow.fs import LocalFileSystem

    return Folder(LocalFileSystem(), path.absolute().as_posix())


def is_file_url(source: str) -> bool:
    """Whether it is a URL of a file system that fsspec knows."""
    if (scheme := url_scheme(source)) is None:
        return False
    import fsspec

    return scheme in fsspec.available_protocols()


def source_name(source: FileSource) -> str:
    """What messages call a source. It never holds a URL's password or query."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None) or getattr(source, "path", None)
        return source_name(name) if isinstance(name, str) else "the open file"
    name = os.fspath(source)
    if name == STANDARD_INPUT:
        return "standard input"
    return public_name(name)


def open_source(source: FileSource, stack: ExitStack, in_memory: bool) -> Content | Folder:
    """Open a source until `stack` closes. A caller's own file is read to its end, and left open."""
    suffixes = [suffix.lower() for suffix in PurePosixPath(source_name(source)).suffixes]
    stream: Any = source
    if isinstance(source, str | os.PathLike) and os.fspath(source) == STANDARD_INPUT:
        stream = sys.stdin.buffer
    elif isinstance(source, str) and url_scheme(source):
        if isinstance(stream := _open_url(source, stack), Folder):
            return stream
    elif isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return local_folder(path)
        stream = stack.enter_context(path.open("rb"))
        if path.is_file():  # and not a pipe
            size = path.stat().st_size
            return _unpacked(Content(stream, size, size, suffixes, path), stack, in_memory)
    elif not hasattr(source, "read"):
        raise InputError(f"a {type(source).__name__} is not a path, a URL or an open file.")
    copy, size = _copied(stream, stack, lambda size: SizeLimits(size, in_memory).check_table(size))
    encoding = "utf-8" if isinstance(stream, io.TextIOBase) else None
    return _unpacked(Content(copy, size, size, suffixes, encoding=encoding), stack, in_memory)


def _open_url(url: str, stack: ExitStack) -> IO[bytes] | Folder:
    import fsspec
    from fsspec.core import OpenFile
    from pyarrow.fs import FSSpecHandler, PyFileSystem

    try:
        filesystem, path = fsspec.url_to_fs(url)
        # A web server has no folders, though fsspec takes any page with links for one.
        if url_scheme(url) not in ("http", "https") and filesystem.isdir(path):
            return Folder(PyFileSystem(FSSpecHandler(filesystem)), path.rstrip("/"))
        file: IO[bytes] = stack.enter_context(OpenFile(filesystem, path, "rb"))
    except FileNotFoundError:
        raise InputError("there is no such file, or it cannot be reached.") from None
    except Exception as error:  # each file system has errors of its own
        reason = without_user_or_query(str(error).partition("\n")[0]).rstrip(".")
        raise InputError(f"{reason or type(error).__name__}.") from None
    return file


def _copied(stream: Any, stack: ExitStack, check: Callable[[int], None]) -> tuple[IO[bytes], int]:
    """A temporary copy of the rest of a stream, and its size, which is checked as it grows."""
    copy = stack.enter_context(tempfile.SpooledTemporaryFile(_COPIED_BYTES))  # noqa: SIM115
    while chunk := stream.read(_COPIED_BYTES):
        copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
        check(copy.tell())
    return copy, copy.tell()


def _unpacked(content: Content, stack: ExitStack, in_memory: bool) -> Content:
    """Unpack a compressed file or a ZIP archive of one file. A workbook, like the rest, stays."""
    start, check = content.start(), SizeLimits(content.size, in_memory).check_text
    packed = next(
        (one(content.file) for sign, one in _DECOMPRESSORS.items() if re.match(sign, start)), None
    )
    if start.startswith(ZIP_SIGNATURE):
        packed = _only_member(zipfile.ZipFile(content.file), check)
    if packed is None:
        return content
    with packed:
        copy, size = _copied(packed, stack, check)
    return Content(copy, size, content.size, content.suffixes)


def _only_member(archive: zipfile.ZipFile, check: Callable[[int], None]) -> IO[bytes] | None:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX")
    ]
    if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in members):
        raise InputError("it is an encrypted ZIP archive. Decrypt it first.")
    check(sum(member.file_size for member in members))
    if len(members) == 1:
        return archive.open(members[0])
    if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError(f"it is a ZIP archive of {len(members):,} files, and not of one.")
    return None
