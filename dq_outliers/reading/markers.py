"""What stands for a missing value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
    """These may be real values in text, so they count only in a column of numbers or dates."""
    ignores_case: bool = False
    """If so, all are given in lower case."""

    @classmethod
    def of(cls, given: Sequence[str] | None) -> Markers:
        """Those that a user gave, or else the usual ones."""
        return USUAL_MARKERS if given is None else cls(["", *map(str.strip, given)])

    @cached_property
    def common_spellings(self) -> frozenset[str]:
        """`anywhere` as programs write them, which is quicker to look for than every case."""
        others = ["NaN", "NaT", *map(str.upper, self.anywhere)] if self.ignores_case else []
        return frozenset([*self.anywhere, *others])

    def covers(self, cell: str) -> bool:
        """Whether a trimmed cell is a marker of either kind."""
        cell = cell.lower() if self.ignores_case else cell
        return cell in self.anywhere or cell in self.among_numbers

    def find(self, strings: Any) -> tuple[Bools, Bools]:
        """Which of some trimmed Arrow strings are in `anywhere`, and which in `among_numbers`."""
        strings = pc.utf8_lower(strings) if self.ignores_case else strings
        anywhere, among_numbers = (
            np.asarray(pc.is_in(strings, pa.array(markers, pa.string())))
            for markers in (self.anywhere, self.among_numbers)
        )
        return anywhere, among_numbers


USUAL_MARKERS = Markers(
    ("", "na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "(null)", "<na>", "nat", "\\n"),
    ("none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "missing"),
    ignores_case=True,
)
