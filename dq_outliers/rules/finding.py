"""What a rule has to say, before severity turns it into a status."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Floats, Ints, true_positions

Verdict = Literal["clean", "counted", "doubtful", "breach", "unjudged", "skip", "error"]
"""`counted` leaves it to the rule's `max_fraction`; `doubtful` warns whatever the severity."""
Chart = dict[str, Any]


def _nothing(*_: Any) -> None:
    return None


@dataclass
class Finding:
    """The callables are only run when something needs their answer."""

    verdict: Verdict
    columns: Sequence[str]
    message: str
    evaluated: int = 0
    flags: Flags | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    """What could not be judged, although the rest was. Any caveat makes at least a warning."""
    cause: Callable[[], str | None] = _nothing
    chart: Callable[[], Chart | None] = _nothing
    at_fault: Callable[[int], Sequence[str] | None] = _nothing
    """Which of `columns` are at fault in a flagged row, if not all."""
    scores: Callable[[], tuple[Ints, Floats] | None] = _nothing
    """Positions and how outlying each is."""

    def columns_at_fault(self, row: int) -> Sequence[str]:
        with np.errstate(all="ignore"):
            names = self.at_fault(row)
        return self.columns if names is None else names

    @property
    def flagged(self) -> int:
        return self.flags.count if self.flags else 0


def united(parts: Sequence[Flags]) -> Flags | None:
    """The rows that any of the parts flags, each once and at its worst."""
    if len(parts) < 2:
        return parts[0] if parts else None
    if any(part.source is not parts[0].source for part in parts):
        return max(parts, key=lambda part: part.count)  # an engine's examples cannot be matched up
    is_flagged = np.zeros(parts[0].source.row_count, bool)
    for part in parts:
        is_flagged[part.rows] = True
    rows = true_positions(is_flagged)
    if not any(part.badness[:].any() for part in parts):
        return parts[0].source.root.flags(rows)
    worst = np.full(len(is_flagged), -np.inf)
    for part in parts:
        worst[part.rows] = np.fmax(worst[part.rows], part.badness[:])
    return Flags(len(rows), parts[0].source, rows, worst[rows])


def blaming(parts: Mapping[str, Ints]) -> Callable[[int], list[str]]:
    """`at_fault` for rows flagged column by column. Each part's rows must ascend."""

    def holds(rows: Ints, row: int) -> bool:
        at = int(np.searchsorted(rows, rows.dtype.type(row)))  # any other type would copy the rows
        return at < len(rows) and bool(rows[at] == row)

    return lambda row: [name for name, rows in parts.items() if holds(rows, row)]
