"""Excel sheets and JSON, whose cells come with types of their own."""

from __future__ import annotations

import datetime as dt
import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from dq_outliers import limits, wording
from dq_outliers.engines.row_names import LINE, SHEET_ROW
from dq_outliers.errors import InputError
from dq_outliers.reading.grid import HEAD_ROWS, find_header, frame_of
from dq_outliers.reading.values import Conventions


def read_sheet(content: bytes, sheet: str | None, conventions: Conventions) -> pd.DataFrame:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        if sheet is None:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False) for name in visible
            }
            # A sheet of one column or one row, beside a wider one, holds notes.
            tables = [name for name, one in sheets.items() if min(one.height, one.width) > 1]
            names = tables or [name for name, one in sheets.items() if one.height]
        else:
            names = [
                name for name in book.sheet_names if wording.folded(name) == wording.folded(sheet)
            ]
        if len(names) != 1 and (names or sheet is not None):
            raise InputError(
                "choose one of its sheets with --sheet:"
                f" {wording.names(names or book.sheet_names, 20)}."
            )
        rows = (
            book.get_sheet_by_name(names[0], load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            if names
            else []
        )
    except CalamineError as error:
        raise InputError(f"it is not a workbook, or is damaged ({error}).") from None
    head = [[_as_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    at = find_header(head)
    columns = [_column([row[place] for row in rows[at + 1 :]]) for place in range(len(head[at]))]
    return frame_of(head[at], columns, np.arange(at + 2, len(rows) + 1), SHEET_ROW, conventions)


def read_json(text: str, conventions: Conventions) -> pd.DataFrame:
    """An array of records, or a record on each line."""
    decoder, found, position, line = json.JSONDecoder(), [], 0, 1
    try:
        while position < len(text):
            if text[position] in " \t\r\n\x1e":
                line, position = line + (text[position] == "\n"), position + 1
                continue
            value, end = decoder.raw_decode(text, position)
            found.append((line, value))
            line, position = line + text.count("\n", position, end), end
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno:,} is not valid JSON ({error.msg.removesuffix(' at')})."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"line {line:,} is nested too deeply, or holds an endless number."
        ) from None
    noun = LINE
    if len(found) == 1 and isinstance(found[0][1], list):
        noun, found = "row", list(enumerate(found[0][1]))
    if wrong := [place for place, record in found if not isinstance(record, dict)]:
        raise InputError(f"{noun} {wrong[0]:,} is not a JSON object.")
    names = list(dict.fromkeys(name for _, record in found for name in record))
    if not names or len(names) > limits.COLUMNS:
        raise InputError(f"its records must have between 1 and {limits.COLUMNS:,} fields.")
    if len(found) == 1 and all(isinstance(value, list | dict) for value in found[0][1].values()):
        raise InputError("it holds one object, not an array of records or a record on each line.")
    columns = [_column([record.get(name) for _, record in found]) for name in names]
    names = [wording.printable(name) for name in names]
    return frame_of(names, columns, np.array([place for place, _ in found]), noun, conventions)


def _column(cells: Sequence[Any]) -> Any:
    """Numbers and durations stay as they are. Anything else is read as a CSV column would be."""
    cells = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and (kinds <= {int, float} or kinds == {dt.timedelta}):
        try:
            column = pa.array(cells)
            # A sheet stores every number as a float.
            return (
                column.cast(pa.int64())
                if float in kinds and all(c is None or c % 1 == 0 for c in cells)
                else column
            )
        except (OverflowError, pa.ArrowInvalid):
            pass
    return pa.array([_as_text(cell).encode(errors="replace") for cell in cells], pa.string())


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        # The exponent marks the point as a decimal one, whatever the text cells use.
        return (
            str(int(cell)) if cell.is_integer() else repr(cell) + "e0" * (repr(cell)[-4:-3] == ".")
        )
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return "" if cell is None else str(cell)
