"""Tells whether the last row of a table holds totals."""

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
_MIN_ROWS_ABOVE = 2
_MIN_TIMES_THE_LARGEST = 4
"""An unlabelled sum must be so many times its largest term. Lower, small counts add up by chance."""
_SUMMED_COLUMNS = 30
"""Only the first columns are added up. More would slow a wide table, and tell no more."""
_SUM_TOLERANCE = 1e-7
"""The relative error allowed for a sum that was rounded to be written down."""


@dataclass
class _Terms:
    total: float = 0.0
    least: float = math.inf
    largest: float = -math.inf

    def add_up_to(self, value: float) -> bool:
        is_far_above = self.least >= 0 and value >= _MIN_TIMES_THE_LARGEST * self.largest > 0
        return is_far_above and math.isclose(self.total, value, rel_tol=_SUM_TOLERANCE)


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
                    least, largest = pc.min_max(above).as_py().values()
                    terms.total += pc.sum(above).as_py()
                    terms.least, terms.largest = (
                        min(terms.least, least),
                        max(terms.largest, largest),
                    )

    def are_in_last_row(self, columns: Mapping[str, TypedCells]) -> bool:
        """Whether a batch's last row alone has a label such as "Total", or is mostly these sums."""
        if self._row_count < _MIN_ROWS_ABOVE:
            return False
        if _is_labelled(columns):
            return True
        last = {name: columns[name].values[-1].as_py() for name in self._terms}
        sums = [self._terms[name].add_up_to(one) for name, one in last.items() if one is not None]
        return 2 * sum(sums) > len(sums)


def _is_labelled(columns: Mapping[str, TypedCells]) -> bool:
    """Whether the last row's first cell is a label of totals that no other row has."""
    arrays = (array for column in columns.values() for array in column if array is not None)
    cells = next((array for array in arrays if array[-1].is_valid), None)
    if cells is None or cells.type not in (pa.string(), pa.large_string()):
        return False
    label = cells[-1].as_py()
    return bool(_LABEL.fullmatch(label)) and pc.sum(pc.equal(cells, label)).as_py() == 1
