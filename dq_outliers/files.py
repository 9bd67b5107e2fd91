"""Decodes text, and writes files so that nothing is lost."""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from dq_outliers.addresses import is_url, public_name
from dq_outliers.errors import InputError

FilePath = str | os.PathLike[str]
"""A path, as a string or a `pathlib.Path`."""

TEMPORARY_FILES = ".dq-outliers-*.tmp"
"""The names of files that are being written, as a pattern."""
_ON_THIS_MACHINE = re.compile(r"file://(localhost)?(?=/)")
_OPEN_FILE = re.compile(r"/dev/(std|fd/)|/proc/\w+/fd/")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """The first of UTF-8, UTF-16 and Windows-1252 in which some bytes are valid.

    Raises:
        InputError: If there is none. The message is a clause, to follow the name of the file.
    """
    from charset_normalizer import from_bytes

    # Shown one character, the library has no say in which valid reading looks more like prose.
    match = from_bytes(
        sample,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252.")
    return match.encoding


def local_path(path: FilePath) -> Path:
    """Where to write. A URL is refused, or it would become a folder of that name."""
    text = os.fspath(path)
    if here := _ON_THIS_MACHINE.match(text):
        return Path(text[here.end() :])
    if is_url(text):
        raise InputError(f"Cannot write to {public_name(text)}: give a path on this machine.")
    return Path(text)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or a file that is open already, and so is only added to."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or bool(_OPEN_FILE.match(str(path))) or _standard_stream(path) is not None


def write_atomically(path: FilePath, text: str) -> None:
    """Write text as UTF-8, so that the file is never half written. Its folder is made if need be.

    A file that is replaced keeps its permissions, and a stream keeps what is in it.
    """
    target, content = local_path(path), text.encode("utf-8", "backslashreplace")
    try:
        (_append if is_stream(target) else _replace)(target, content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _standard_stream(path: Path) -> int | None:
    """The number of standard output or standard error, if it goes to this file."""
    if str(path) == "-":
        return 1
    for number in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def _append(target: Path, content: bytes) -> None:
    # Opened anew, standard output would lose its place, and later lines would overwrite this.
    number = _standard_stream(target)
    if number and sys.stdout:
        sys.stdout.flush()
    with open(number or target, "ab", closefd=not number) as stream:
        stream.write(content)


def _replace(target: Path, content: bytes) -> None:
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(TEMPORARY_FILES.replace("*", uuid.uuid4().hex))
    try:
        with temporary.open("xb") as file:
            if target.is_file():  # before anything is written that others must not read
                with suppress(PermissionError, AttributeError):  # not ours to give, or Windows
                    os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
                shutil.copystat(target, temporary)
            file.write(content)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
