"""Turns the Python values of JSON and of sheets into Arrow columns, for the same typing as CSV."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

EXACT_FLOAT_LIMIT = 2**53
"""A float holds every integer below this exactly."""


def arrow_column(cells: Sequence[Any]) -> Any:
    """Keep a column of numbers typed. Any other becomes text, as in a CSV file.

    Where fractions stand among other cells, it is a struct of that `text` and those `fractions`,
    so that no decimal mark of the text can change their values.
    """
    cells = [None if cell == "" else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types and types <= {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):  # integers past 64 bits, or 53 beside floats
            column = pa.chunked_array([pa.array(cells, from_pandas=True)])
            # A sheet stores every number as a float.
            if float in types and all(cell is None or _is_whole(cell) for cell in cells):
                return column.cast(pa.int64())
            return column
    text = pa.array([as_csv_text(cell).encode(errors="replace") for cell in cells], pa.string())
    if float in types:
        found = [cell if isinstance(cell, float) and cell % 1 > 0 else None for cell in cells]
        if any(found):
            return pa.chunked_array(
                [pc.make_struct(text, pa.array(found), field_names=["text", "fractions"])]
            )
    return pa.chunked_array([text])


def as_csv_text(cell: Any) -> str:
    """Write a typed cell as a CSV file would hold it."""
    if isinstance(cell, float):
        return str(int(cell)) if _is_whole(cell) else repr(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    # A sheet's error cell has its text, such as #DIV/0!, as its value.
    return "" if cell is None else str(getattr(cell, "value", cell))


def _is_whole(number: float) -> bool:
    return number % 1 == 0 and abs(number) < EXACT_FLOAT_LIMIT
