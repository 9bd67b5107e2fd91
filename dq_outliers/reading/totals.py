"""Tells whether a table ends with a row of totals, and any notes below that."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.reading.cells import TypedCells

_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_TEXT_TYPES = (pa.string(), pa.large_string())
_MIN_ROWS_ABOVE = 2
_MIN_TIMES_THE_LARGEST = 4
"""An unlabelled sum must be so many times its largest term. Lower, small counts add up by chance."""
_MOST_NOTES = 5
"""How many lines of notes may follow the totals. More would find a subtotal in a sparse table."""
_SUMMED_COLUMNS = 30
"""Only the first columns are added up. More would slow a wide table, and tell no more."""
_SUM_TOLERANCE = 1e-7
"""The relative error allowed for a sum that was rounded to be written down."""


@dataclass
class _Terms:
    total: float = 0.0
    largest: float = 0.0
    """In absolute value."""

    def add_up_to(self, value: float) -> bool:
        is_far_out = abs(value) >= _MIN_TIMES_THE_LARGEST * self.largest > 0
        return is_far_out and math.isclose(self.total, value, rel_tol=_SUM_TOLERANCE)


class RunningTotals:
    """The sum of each column of numbers, over the rows seen so far."""

    def __init__(self) -> None:
        self._terms: dict[str, _Terms] = defaultdict(_Terms)
        self._row_count = 0

    def add(self, columns: Mapping[str, TypedCells], row_count: int) -> None:
        """Count in the first `row_count` rows of a batch."""
        self._row_count += row_count
        for name, (values, _) in islice(columns.items(), _SUMMED_COLUMNS):
            if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
                terms, above = self._terms[name], values[:row_count]
                if above.null_count < row_count:
                    least, greatest = pc.min_max(above).as_py().values()
                    terms.total += pc.sum(above).as_py()
                    terms.largest = max(terms.largest, -least, greatest)

    def are_in_last_row(self, columns: Mapping[str, TypedCells]) -> bool:
        """Whether a batch's last row alone has a label such as "Total", or is mostly these sums."""
        if self._row_count < _MIN_ROWS_ABOVE:
            return False
        if _is_labelled(columns):
            return True
        last = {name: columns[name].values[-1].as_py() for name in self._terms}
        sums = [self._terms[name].add_up_to(one) for name, one in last.items() if one is not None]
        return 2 * sum(sums) > len(sums)


def notes_at_the_end(columns: Mapping[str, TypedCells], row_count: int) -> int:
    """How many of a batch's last rows hold one text and nothing else, and are no label of totals."""
    arrays = [array for column in columns.values() for array in column if array is not None]
    for count in range(min(_MOST_NOTES, row_count - 1)):
        filled = (array[-1 - count] for array in arrays if array[-1 - count].is_valid)
        cells = list(islice(filled, 2))
        is_text = len(cells) == 1 and cells[0].type in _TEXT_TYPES
        if len(columns) == 1 or not is_text or _LABEL.fullmatch(cells[0].as_py()):
            return count
    return 0


def _is_labelled(columns: Mapping[str, TypedCells]) -> bool:
    """Whether the last row's first cell is a label of totals that no other row has."""
    arrays = (array for column in columns.values() for array in column if array is not None)
    cells = next((array for array in arrays if array[-1].is_valid), None)
    if cells is None or cells.type not in _TEXT_TYPES:
        return False
    label = cells[-1].as_py()
    return bool(_LABEL.fullmatch(label)) and pc.sum(pc.equal(cells, label)).as_py() == 1
