"""Holds a file to the limits on size, in every format, before the memory is spent."""

from __future__ import annotations

from typing import NamedTuple

from dq_outliers import limits
from dq_outliers.errors import InputError, TooLargeForMemory

_BYTES_A_CELL = 8
_ADVICE = "Stream it with --engine duckdb (`scan` in Python)."


class SizeLimits(NamedTuple):
    """The limits for a file of `stored_bytes`, as it is before unpacking."""

    stored_bytes: int
    in_memory: bool

    def check_text(self, size: int) -> None:
        """Refuse text, or a workbook, that unpacks to too many bytes."""
        self._check(size, limits.TEXT_BYTES, f"{size:,} bytes or more")

    def check_table(self, size: int) -> None:
        """Refuse typed values that take too many bytes."""
        self._check(size, limits.TABLE_BYTES, f"values of {size:,} bytes or more")

    def check_shape(self, rows: int, columns: int) -> None:
        """Refuse too many columns or cells. Empty cells count, as they take memory too."""
        check_columns(columns)
        size = rows * columns * _BYTES_A_CELL
        self._check(size, limits.TABLE_BYTES, f"{rows:,} rows or more by {columns:,} columns")

    def _check(self, size: int, most_in_memory: int, what: str) -> None:
        if size > max(limits.TEXT_BYTES, limits.EXPANSION * self.stored_bytes):
            raise InputError(
                f"it unpacks from {self.stored_bytes:,} bytes to {what}, which is past the limit"
                f" of {limits.EXPANSION:,} times its size."
            )
        if size > limits.STREAMED_BYTES:
            raise InputError(f"it holds {what}, past the limit of {limits.STREAMED_BYTES:,} bytes.")
        if self.in_memory and size > most_in_memory:
            raise TooLargeForMemory(
                f"it holds {what}, past the limit of {most_in_memory:,} bytes in memory. {_ADVICE}"
            )


def check_columns(columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > limits.COLUMNS:
        raise InputError(f"it has more than the limit of {limits.COLUMNS:,} columns.")
