"""Bytes to text, and text to files that are never left half written."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from dq_outliers.errors import InputError

FilePath = str | os.PathLike[str]


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """UTF-8, UTF-16 or Windows-1252, unless another encoding is named."""
    from charset_normalizer import from_bytes

    order = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    fits = from_bytes(content, cp_isolation=order, threshold=100, preemptive_behaviour=False)
    # Valid UTF-8 is UTF-8, whichever reading the library finds prettier.
    match = min(fits, key=lambda fit: "utf_8" not in fit.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}.")
    return text


def write_whole(path: FilePath, text: str) -> None:
    """Replace the file in one step, creating its folder if need be."""
    target = Path(path)
    content = text.encode("utf-8", "backslashreplace")
    if target.exists() and not target.is_file():  # a pipe or /dev/stdout cannot be replaced
        target.write_bytes(content)
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
