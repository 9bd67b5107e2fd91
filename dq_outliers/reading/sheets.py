"""One sheet of an Excel workbook."""

from __future__ import annotations

import datetime as dt
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from dq_outliers import limits, wording
from dq_outliers.engines.row_names import SHEET_ROW
from dq_outliers.errors import InputError
from dq_outliers.reading.batches import Batch, Emptiness, Records
from dq_outliers.reading.fields import empty_rows
from dq_outliers.reading.header import HEAD_ROWS, find_layout
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.python_cells import arrow_column, as_csv_text
from dq_outliers.reading.sources import ZIP_SIGNATURE, Content

_MAX_LISTED_SHEETS = 20
"""How many sheets a message names. More would bury the advice."""
_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)>""")
_FAR_CELL = re.compile(rb"""r=["'][A-Z](?:[A-Z]|\d{7})""")
"""Past column Z or the millionth row. A sheet without one is small enough, and quicker to search."""
_SCANNED_BYTES, _OVERLAP_BYTES = 1 << 22, 1 << 10
"""The blocks in which a sheet's XML is searched, and their overlap, which outlasts any cell's tag."""
_LETTERS = 26


class SheetRecords(Records):
    """The rows below the header, as one batch. The library reads no less than a whole sheet."""

    place_name = SHEET_ROW

    def __init__(self, content: Content, options: ReadOptions) -> None:
        rows = _rows_of_sheet(content, options.sheet)
        above = options.header if isinstance(options.header, int) else 0
        head = [[as_csv_text(cell) for cell in row] for row in rows[: above + HEAD_ROWS]]
        layout = find_layout(head, range(1, len(head) + 1), SHEET_ROW, options)
        self.labels = layout.labels + [""] * (len(head[0]) - len(layout.labels))
        self.remarks, self.is_headerless = layout.remarks, layout.is_headerless
        body = rows[layout.first_row :]
        cells, typed = {}, {}
        for position in range(len(self.labels)):
            column = [None if row[position] == "" else row[position] for row in body]
            if set(map(type, column)) - {type(None)} == {dt.timedelta}:
                typed[position] = pa.chunked_array([pa.array(column)])
            else:
                cells[position] = arrow_column(column)
        emptiness = np.zeros(len(body), np.int8)
        emptiness[empty_rows([*cells.values(), *typed.values()], len(body))] = Emptiness.BLANK
        places = np.arange(layout.first_row, len(rows)) + 1
        self._batch = Batch(len(body), cells, typed, places, emptiness)

    def batches(self, *, with_typed: bool = True) -> Iterator[Batch]:
        """The one batch."""
        yield self._batch


def _rows_of_sheet(content: Content, wanted: str | None) -> Sequence[Sequence[Any]]:
    if content.start().startswith(ZIP_SIGNATURE):
        _check_size(zipfile.ZipFile(content.file))
    content.file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content.file)
        if (name := _choose_sheet(book, wanted)) is None:
            return []
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        if isinstance(error, PasswordError) or _is_encrypted(content):
            raise InputError("it is an encrypted workbook. Save it without a password.") from None
        raise InputError(f"it is not a workbook, or is damaged ({error}).") from None


def _is_encrypted(content: Content) -> bool:
    """Excel keeps an encrypted workbook in a stream of this name."""
    return "EncryptedPackage".encode("utf-16-le") in content.start(limits.TEXT_BYTES)


def _check_size(archive: zipfile.ZipFile) -> None:
    """One far cell makes the library lay out every cell before it, so the XML is searched first."""
    if sum(member.file_size for member in archive.infolist()) > limits.TEXT_BYTES:
        raise InputError(f"it unpacks to more than a workbook's {limits.TEXT_BYTES:,} bytes.")
    for name in archive.namelist():
        if "worksheets/" in name and name.endswith(".xml"):
            if not any(map(_FAR_CELL.search, _blocks(archive, name))):
                continue
            rows, columns = _last_row_and_column(_blocks(archive, name))
            if rows * columns > limits.SHEET_CELLS:
                raise InputError(
                    f"a sheet reaches over {rows:,} rows and {columns:,} columns, past the limit"
                    f" of {limits.SHEET_CELLS:,} cells."
                )


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    block = b""
    with archive.open(name) as xml:
        while more := xml.read(_SCANNED_BYTES):
            yield (block := block[-_OVERLAP_BYTES:] + more)


def _last_row_and_column(blocks: Iterator[bytes]) -> tuple[int, int]:
    last_row, letters = 0, set[bytes]()
    for block in blocks:
        if cells := _FILLED_CELL.findall(block):
            columns, rows = zip(*cells, strict=True)
            letters.update(columns)
            last_row = max(last_row, *map(int, set(rows)))
    return last_row, max(map(_column_number, letters), default=0)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * _LETTERS + letter - ord("A") + 1, letters, 0)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str | None:
    """The name of the sheet to read, or None if none was asked for and all are empty."""
    if wanted is None:
        visible = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
        # A sheet of one column or one row holds notes, if a wider one has more cells.
        cells = {name: sheet.height * sheet.width for name, sheet in visible.items()}
        tables = [name for name, sheet in visible.items() if min(sheet.height, sheet.width) > 1]
        most = max((cells[name] for name in tables), default=0)
        names = [name for name in visible if name in tables or cells[name] > most]
        if not names:
            return None
    else:
        names = [
            name for name in book.sheet_names if wording.folded(name) == wording.folded(wanted)
        ]
    if len(names) != 1:
        choices = wording.names(names or book.sheet_names, _MAX_LISTED_SHEETS)
        raise InputError(f"choose one of its sheets with --sheet: {choices}.")
    return names[0]
