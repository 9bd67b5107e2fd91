"""What a rule has to say, before severity turns it into a status."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dq_outliers.engines.table import Flags
from dq_outliers.numerics.arrays import Floats, Ints

Status = Literal["pass", "warn", "fail", "error", "skip"]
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
    worst = np.full(parts[0].source.row_count, np.nan)
    for part in parts:
        worst[part.rows] = np.fmax(worst[part.rows], part.badness)
    rows = np.flatnonzero(~np.isnan(worst))
    return Flags(len(rows), parts[0].source, rows, worst[rows])


def blaming(parts: dict[str, Flags]) -> Callable[[int], list[str]]:
    """`at_fault` for rows flagged column by column. Each part's rows must ascend."""

    def at_fault(row: int) -> list[str]:
        places = {name: np.searchsorted(part.rows, row) for name, part in parts.items()}
        return [name for name, at in places.items() if row in parts[name].rows[at : at + 1]]

    return at_fault
