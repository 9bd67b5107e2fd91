"""JSON Lines, and JSON arrays of objects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from dq_outliers import limits, wording
from dq_outliers.engines.row_names import LINE
from dq_outliers.errors import InputError
from dq_outliers.reading import batches
from dq_outliers.reading.batches import Batch, Records
from dq_outliers.reading.python_cells import arrow_column
from dq_outliers.reading.size import SizeLimits
from dq_outliers.reading.text import TextFile

_GAP = re.compile(r"[ \t\n\x1e]*")
"""White space, and the record separator of JSON text sequences."""
_OBJECT_BYTES_A_CHARACTER = 4
"""Parsed JSON takes several times the memory of CSV, so its batches are that much shorter."""


class JsonRecords(Records):
    """Records known by their line or, in an array, by their position."""

    def __init__(
        self, text: TextFile, is_array: bool, is_named_lines: bool, size_limits: SizeLimits
    ) -> None:
        """Unless the file `is_named_lines`, a lone object that holds a table is refused."""
        self._may_be_document = not is_array and not is_named_lines
        self._text, self._is_array, self._size_limits = text, is_array, size_limits
        self.place_name = "row" if is_array else LINE
        self._positions: dict[str, int] = {}
        self.labels = []

    def batches(self, *, with_typed: bool = True) -> Iterator[Batch]:
        """A batch for each block of text. An object without values is still a record."""
        row_count = 0
        for numbered in _Parser(self._text).values(self._is_array):
            places, records = zip(*numbered, strict=True)
            for place, record in numbered:
                if not isinstance(record, dict):
                    raise InputError(f"{self.place_name} {place:,} is not a JSON object.")
            keys = dict.fromkeys(key for record in records for key in record)
            for key in keys:
                if self._positions.setdefault(key, len(self.labels)) == len(self.labels):
                    self.labels.append(" ".join(wording.printable(key).split()))
            row_count += len(records)
            self._size_limits.check_shape(row_count, len(self.labels))
            cells = {
                self._positions[key]: arrow_column([record.get(key) for record in records])
                for key in keys
            }
            yield Batch(len(records), cells, {}, np.array(places))
        if not self.labels:
            raise InputError("it holds no record with a field.")
        if row_count == 1 and self._may_be_document and _holds_a_table(records[0]):
            raise InputError(
                "it holds one object, not an array of records or a record on each line."
            )


def _holds_a_table(record: dict[str, Any]) -> bool:
    """Whether its fields are all columns, or one is a list of records or of rows."""
    nested = [one for one in record.values() if isinstance(one, list | dict)]
    return len(nested) == len(record) or any(
        isinstance(one, list) and one and isinstance(one[0], list | dict) for one in nested
    )


class _Parser:
    """Parses one value at a time, so that only a block of the text is held at once."""

    def __init__(self, text: TextFile) -> None:
        block_size = batches.BATCH_BYTES // _OBJECT_BYTES_A_CHARACTER
        self._blocks = text.blocks(block_size, whole_lines=False)
        self._decoder = json.JSONDecoder()
        self._text, self._at, self._line, self._blocks_read = "", 0, 1, 0

    def values(self, is_array: bool) -> Iterator[list[tuple[int, Any]]]:
        """The values of each block, with the position in the array or the line of each."""
        found: list[tuple[int, Any]] = []
        blocks_read = 1
        for value in self._array_items() if is_array else self._top_level_values():
            if self._blocks_read > blocks_read and found:
                yield found
                found = []
            blocks_read = self._blocks_read
            found.append(value)
        if found:
            yield found

    def _top_level_values(self) -> Iterator[tuple[int, Any]]:
        while self._next_character():
            yield self._line, self._value()

    def _array_items(self) -> Iterator[tuple[int, Any]]:
        self._pass("[")
        position = 0
        while self._next_character() != "]":
            if position:
                self._pass(",")
                self._next_character()
            yield position, self._value()
            position += 1
        self._pass("]")
        if self._next_character():
            raise InputError(f"line {self._line:,} goes on after the end of the JSON array.")

    def _pass(self, character: str) -> None:
        if self._next_character() != character:
            raise InputError(f"line {self._line:,} is not valid JSON (Expecting '{character}').")
        self._at += 1

    def _next_character(self) -> str:
        """Move on to it, past any white space. It is empty at the end of the text."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move_to(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # It may only be cut by the end of the block.
                if len(self._text) - self._at <= limits.RECORD_CHARACTERS and self._read_on():
                    continue
                line = self._line + self._text.count("\n", self._at, error.pos)
                reason = error.msg.removesuffix(" at")
                raise InputError(f"line {line:,} is not valid JSON ({reason}).") from None
            except (RecursionError, ValueError):
                raise InputError(
                    f"line {self._line:,} is nested too deeply, or holds an endless number."
                ) from None
            self._move_to(end)
            return value

    def _move_to(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_on(self) -> bool:
        if block := next(self._blocks, ""):
            self._text, self._at = self._text[self._at :] + block, 0
            self._blocks_read += 1
        return bool(block)
