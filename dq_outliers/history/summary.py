"""A batch as the answers to some statistics, which are computed where the data is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from dq_outliers.engines.statistics import Statistic
from dq_outliers.engines.table import Table

_Answer = TypeVar("_Answer")


@dataclass(frozen=True, eq=False)
class BatchSummary:
    """All that is kept of a batch. It is plain data, of a size that is bounded whatever the rows."""

    label: str
    row_count: int
    names: Sequence[str]
    answers: Mapping[Statistic[Any], Any]

    def get(self, statistic: Statistic[_Answer]) -> _Answer:
        """The answer that the batch gave to a statistic."""
        answer: _Answer = self.answers[statistic]
        return answer

    def has(self, statistic: Statistic[Any]) -> bool:
        """Whether the batch was asked for a statistic."""
        return statistic in self.answers


def summarise(
    table: Table, statistics: Sequence[Sequence[Statistic[Any]]], label: str = ""
) -> BatchSummary:
    """Ask a table for statistics. Those of each inner list are best about one column."""
    tasks = [partial(table.each, table.get, some) for some in statistics]
    with table.snapshot():
        found = table.run(tasks)
        answers = dict(zip(chain(*statistics), chain(*found), strict=True))
        return BatchSummary(label, table.row_count, list(table.names), answers)
