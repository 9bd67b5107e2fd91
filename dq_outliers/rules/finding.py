"""What a rule has to say, before severity turns it into a status.

A finding may refer to its table, so it lives only while that is open. A `Result` is what remains.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dq_outliers.diagnosis.causes import Cause
from dq_outliers.diagnosis.inquiry import Inquiry
from dq_outliers.engines.table import Flags, LocalTable
from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.rules.blame import Blame
from dq_outliers.rules.charts import Chart

Verdict = Literal["clean", "counted", "doubtful", "breach", "unjudged", "skip", "error"]
"""`counted` leaves it to the rule's `max_fraction`, and `doubtful` warns whatever the severity."""


class Scores(ABC):
    """How outlying every row is. Only `Detection.scores` asks, so they are computed on demand."""

    @abstractmethod
    def compute(self) -> tuple[Ints, Floats]:
        """Positions in the whole table, and their scores."""


@dataclass(frozen=True)
class KnownScores(Scores):
    """A score for each row of a table, which the rule has found already."""

    table: LocalTable
    values: Floats | Ints

    def compute(self) -> tuple[Ints, Floats]:
        """The scores as they are."""
        return self.table.in_root(np.arange(len(self.values))), self.values.astype(float)


@dataclass
class Finding:
    """A rule's verdict on some columns, with its evidence."""

    verdict: Verdict
    columns: Sequence[str]
    message: str
    """One sentence, which can stand alone as a headline."""
    evaluated: int = 0
    """How many rows or values were judged."""
    flags: Flags | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    """What could not be judged, although the rest was. Any caveat makes at least a warning."""
    notes: list[str] = field(default_factory=list)
    """Sentences that follow the message."""
    cause: Cause | Inquiry | None = None
    """The cause or, since only an alarm needs one, where to look for it."""
    chart: Chart | None = None
    blame: Blame | None = None
    """Which of `columns` are at fault in each flagged row, if not all."""
    flags_are_faults: bool = True
    """False where the breach is that too few rows are flagged."""
    scores: Scores | None = None
    examined: Sequence[str] = ()
    """All the columns that were judged, where `columns` may be only those at fault."""
    skipped_for: Literal["type", "table"] | None = None
    """Whether it was the type of the columns, or the kind of table, that did not suit the rule."""

    @property
    def flagged(self) -> int:
        """How many rows are flagged."""
        return self.flags.count if self.flags else 0

    def columns_at_fault(self, rows: Ints) -> list[list[str]]:
        """For some of the flagged rows, the columns at fault in each, the likeliest first."""
        if self.blame is None:
            return [list(self.columns)] * len(rows)
        with np.errstate(all="ignore"):
            return self.blame.columns_of(rows)
