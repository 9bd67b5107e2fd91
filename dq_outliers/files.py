"""Decodes text, and writes files atomically."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from dq_outliers.errors import InputError

FilePath = str | os.PathLike[str]
"""A path, as a string or a `pathlib.Path`."""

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


def write_atomically(path: FilePath, text: str) -> None:
    """Write text as UTF-8, so that the file is never half written. Its folder is made if need be."""
    target = Path(path)
    content = text.encode("utf-8", "backslashreplace")
    if target.exists() and not target.is_file():  # a pipe or /dev/stdout cannot be replaced
        target.write_bytes(content)
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
