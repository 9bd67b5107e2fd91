"""Which columns are at fault in a flagged row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Bools, Ints


class Blame(ABC):
    """Tells the columns at fault, for a finding that is about several."""

    @abstractmethod
    def columns_of(self, rows: Ints) -> list[list[str]]:
        """For each of some flagged rows, its columns at fault, the likeliest first."""


@dataclass(frozen=True)
class BlameByRows(Blame):
    """Some columns are `always` at fault, and others in the ascending rows listed beside them."""

    parts: Sequence[tuple[Sequence[str], Ints]] = ()
    always: Sequence[str] = ()

    @classmethod
    def of_columns(cls, flags: Mapping[str, Flags], always: Sequence[str] = ()) -> BlameByRows:
        """For rows that were flagged column by column."""
        return cls([([name], some.rows) for name, some in flags.items()], always)

    def columns_of(self, rows: Ints) -> list[list[str]]:
        """Looked up in each part."""
        found = [list(self.always) for _ in rows]
        for names, listed in self.parts:
            for at in np.flatnonzero(is_among(rows, listed)):
                found[at] += names
        return found


def is_among(rows: Ints, ascending: Ints) -> Bools:
    """Like `np.isin` for a few rows among many, without a pass over the many."""
    if not len(ascending):
        return np.zeros(len(rows), bool)
    # With another integer type, numpy would copy the long array to search it.
    places = np.searchsorted(ascending, rows.astype(ascending.dtype))
    return np.asarray(ascending.take(places, mode="clip") == rows)
