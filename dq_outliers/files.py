"""Decodes text, and writes files atomically."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from dq_outliers.errors import InputError

FilePath = str | os.PathLike[str]
"""A path, as a string or a `pathlib.Path`."""

_DEFAULT_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_MESS_LIMIT = 100
"""Keeps charset-normalizer from refusing text that merely looks odd, as a table of codes does."""


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Decode bytes as UTF-8, UTF-16 or Windows-1252, unless another `encoding` is named.

    Raises:
        InputError: If they are not text in that encoding. The message is a clause, to follow the
            name of the file.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _DEFAULT_ENCODINGS,
        threshold=_NO_MESS_LIMIT,
        preemptive_behaviour=False,
    )
    # Valid UTF-8 is UTF-8, whichever reading the library finds more likely.
    as_utf8 = (match for match in matches if "utf_8" in match.could_be_from_charset)
    match = next(as_utf8, matches.best())
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}.")
    return text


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
