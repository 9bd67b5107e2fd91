"""Reads Excel sheets and JSON, whose cells come with types of their own."""

from __future__ import annotations

import datetime as dt
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from dq_outliers import limits, wording
from dq_outliers.engines.row_names import LINE, SHEET_ROW
from dq_outliers.errors import InputError
from dq_outliers.reading.grid import HEAD_ROWS, build_frame, find_header
from dq_outliers.reading.values import Conventions

_MAX_LISTED_SHEETS = 20
"""How many sheets a message names. More would bury the advice."""
_BETWEEN_JSON_VALUES = " \t\r\n\x1e"
"""White space, and the record separator of JSON text sequences."""


def read_sheet(content: bytes, sheet: str | None, conventions: Conventions) -> pd.DataFrame:
    """Read one sheet of a workbook into a frame indexed by sheet row.

    With no `sheet`, the workbook must have only one visible sheet that holds a table.
    """
    rows: Sequence[Sequence[Any]] = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if (name := _choose_sheet(book, sheet)) is not None:
            chosen = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"it is not a workbook, or is damaged ({error}).") from None
    head = [[_cell_to_csv_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    position = find_header(head)
    header, body = head[position], rows[position + 1 :]
    columns = [_arrow_column([row[column] for row in body]) for column in range(len(header))]
    row_numbers = np.arange(position + 2, len(rows) + 1)
    return build_frame(header, columns, row_numbers, SHEET_ROW, conventions)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str | None:
    """The name of the sheet to read, or None if none was asked for and all are empty."""
    if wanted is None:
        visible = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
        # A sheet of one column or one row, beside a wider one, holds notes.
        tables = [name for name, sheet in visible.items() if min(sheet.height, sheet.width) > 1]
        names = tables or [name for name, sheet in visible.items() if sheet.height]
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


def read_json(text: str, conventions: Conventions) -> pd.DataFrame:
    """Read a JSON array of objects, indexed by position, or JSON Lines, indexed by line."""
    numbered, index_name = _json_values(text), LINE
    if len(numbered) == 1 and isinstance(numbered[0][1], list):
        numbered, index_name = list(enumerate(numbered[0][1])), "row"
    for number, record in numbered:
        if not isinstance(record, dict):
            raise InputError(f"{index_name} {number:,} is not a JSON object.")
    records = [record for _, record in numbered]
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names or len(names) > limits.COLUMNS:
        raise InputError(f"its records must have between 1 and {limits.COLUMNS:,} fields.")
    if len(records) == 1 and all(isinstance(value, list | dict) for value in records[0].values()):
        raise InputError("it holds one object, not an array of records or a record on each line.")
    columns = [_arrow_column([record.get(name) for record in records]) for name in names]
    header = [wording.printable(name) for name in names]
    row_numbers = np.array([number for number, _ in numbered])
    return build_frame(header, columns, row_numbers, index_name, conventions)


def _json_values(text: str) -> list[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    decoder = json.JSONDecoder()
    values = []
    position, line = 0, 1
    try:
        while position < len(text):
            if text[position] in _BETWEEN_JSON_VALUES:
                if text[position] == "\n":
                    line += 1
                position += 1
                continue
            value, end = decoder.raw_decode(text, position)
            values.append((line, value))
            line += text.count("\n", position, end)
            position = end
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno:,} is not valid JSON ({error.msg.removesuffix(' at')})."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"line {line:,} is nested too deeply, or holds an endless number."
        ) from None
    return values


def _arrow_column(cells: Sequence[Any]) -> Any:
    """Keep a column of numbers or of durations typed. Any other becomes text, as in a CSV file."""
    cells = [None if cell == "" else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types and (types <= {int, float} or types == {dt.timedelta}):
        with suppress(OverflowError, pa.ArrowInvalid):
            column = pa.array(cells)
            # A sheet stores every number as a float.
            if float in types and all(cell is None or cell % 1 == 0 for cell in cells):
                return column.cast(pa.int64())
            return column
    texts = [_cell_to_csv_text(cell).encode(errors="replace") for cell in cells]
    return pa.array(texts, pa.string())


def _cell_to_csv_text(cell: Any) -> str:
    """Write a typed cell so that the parsers read the same value back."""
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        text = repr(cell)
        # With three decimals, the point could separate thousands. An exponent rules that out.
        has_three_decimals = text[-4:-3] == "."
        return f"{text}e0" if has_three_decimals else text
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return "" if cell is None else str(cell)
