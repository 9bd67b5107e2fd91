"""Tells a file's format from its content, and opens its records."""

from __future__ import annotations

import re

from dq_outliers.errors import InputError
from dq_outliers.reading.batches import Records
from dq_outliers.reading.delimited import DelimitedRecords
from dq_outliers.reading.json_records import JsonRecords
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.size import SizeLimits
from dq_outliers.reading.sources import ZIP_SIGNATURE, Content, Folder
from dq_outliers.reading.text import TextFile

_PARQUET, _FEATHER, _OLD_EXCEL = b"PAR1", b"ARROW1", b"\xd0\xcf\x11\xe0"
_UNREADABLE = {
    rb"(?s)PARE.{0,8}[^ -~\s]": "an encrypted Parquet file. Decrypt it first",
    rb"-----BEGIN (PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/|Salted__"
    rb"|(?s:\x85..\x03|[\x84\xc1].\x03|[\x8c\xc3].[\x04-\x06][\x01-\x0d])": (
        "encrypted. Decrypt it first"
    ),
    rb"SQLite format 3": "a SQLite database. Give it as sqlite:///FILE, with --table",
    rb"(?s)ORC.{0,8}[^ -~\s]": "an ORC file, which is not supported",
    rb"Obj\x01": "an Avro file, which is not supported",
    rb"%PDF-": "a PDF document, not a table",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257}ustar[\0 ])": "an archive. Unpack it first",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml)": "HTML or XML, not a table",
}
"""For a pattern that matches the start of a file, what that file is."""
_BINARY_SUFFIXES = {".parquet", ".xlsx", ".xls", ".feather"}
_JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
_JSON_SUFFIXES = {".json", *_JSON_LINES_SUFFIXES}
_OPENING_CHARACTERS = 4096
"""How much text is searched for the opening of JSON at a time."""


def records_of(source: Content | Folder, options: ReadOptions, in_memory: bool) -> Records:
    """The records of a file or a folder, held to the limits of memory or to those of streaming."""
    if isinstance(source, Folder) or source.start().startswith((_PARQUET, _FEATHER)):
        return _columnar(source, options, in_memory)
    start, size_limits = source.start(), SizeLimits(source.stored_size, in_memory)
    for signature, what in _UNREADABLE.items():
        if re.match(signature, start):
            raise InputError(f"it is {what}.")
    size_limits.check_text(source.size)
    if start.startswith((ZIP_SIGNATURE, _OLD_EXCEL)):
        from dq_outliers.reading.sheets import SheetRecords

        return SheetRecords(source, options)
    if source.size and _BINARY_SUFFIXES.intersection(source.suffixes[-1:]):
        raise InputError(f"it is not a {source.suffixes[-1]} file, whatever its name says.")
    text = TextFile(source, options.encoding)
    blocks = text.blocks(_OPENING_CHARACTERS, whole_lines=False)
    opening = next(filter(None, ("".join(block.split()) for block in blocks)), "")
    if not opening:
        raise InputError("it is empty.")
    starts_as_json = opening.startswith(('{"', "[{")) and ".csv" not in source.suffixes
    if starts_as_json or _JSON_SUFFIXES.intersection(source.suffixes):
        is_named_lines = bool(_JSON_LINES_SUFFIXES.intersection(source.suffixes))
        return JsonRecords(text, opening.startswith("["), is_named_lines, size_limits)
    return DelimitedRecords(text, options, size_limits)


def _columnar(source: Content | Folder, options: ReadOptions, in_memory: bool) -> Records:
    from dq_outliers.reading import columnar  # Arrow's Parquet library is slow to load

    if isinstance(source, Folder):
        parts, size = columnar.parquet_folder(source)
    else:
        is_parquet = source.start().startswith(_PARQUET)
        part = columnar.parquet_file(source) if is_parquet else columnar.feather_file(source)
        parts, size = [part], source.stored_size
    return columnar.ColumnarRecords(parts, options, SizeLimits(size, in_memory))
