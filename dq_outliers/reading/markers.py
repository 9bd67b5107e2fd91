"""What stands for a missing value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.numerics.arrays import Bools


@dataclass(frozen=True)
class Markers:
    """The markers of one column."""

    anywhere: Sequence[str]
    among_numbers: Sequence[str] = ()
    """These may be real values in text, so they count only in a column of numbers or dates.

    They are given in lower case, and match in any.
    """

    @classmethod
    def of(cls, given: Sequence[str] | None) -> Markers:
        """Those that a user gave, or else the usual ones."""
        return USUAL_MARKERS if given is None else cls(["", *map(str.strip, given)])

    def covers(self, cell: str) -> bool:
        """Whether a trimmed cell is a marker of either kind."""
        return cell in self.anywhere or cell.lower() in self.among_numbers

    def find(self, strings: Any) -> tuple[Bools, Bools]:
        """Which of some trimmed Arrow strings are in `anywhere`, and which only in `among_numbers`."""
        anywhere = _is_in(strings, self.anywhere)
        return anywhere, _is_in(pc.ascii_lower(strings), self.among_numbers) & ~anywhere


def _is_in(strings: Any, markers: Sequence[str]) -> Bools:
    return np.asarray(pc.is_in(strings, pa.array(markers, pa.string())))


# In text only these spellings count, since Na is sodium and Nan is a name.
_WRITTEN_BY_PROGRAMS = [
    *("NA", "N/A", "n/a", "N.A.", "n.a.", "#N/A", "<NA>"),
    *("NaN", "nan", "-nan", "NaT", "NULL", "null", "(null)", "\\N"),
]
_WRITTEN_BY_PEOPLE = ["none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "missing"]
USUAL_MARKERS = Markers(
    ["", *_WRITTEN_BY_PROGRAMS], [*map(str.lower, _WRITTEN_BY_PROGRAMS), *_WRITTEN_BY_PEOPLE]
)
