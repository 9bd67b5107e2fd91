"""Groups the findings that have one cause, under the finding that names it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from dq_outliers.numerics.arrays import Ints, sample_positions
from dq_outliers.rules.base import Precedence
from dq_outliers.rules.blame import is_among
from dq_outliers.status import ALARMS, RANK, Status, worst
from dq_outliers.validation.result import Result

_COMPARED_ROWS = 1000
"""The rows of an alarm that are looked for in another's. They give the overlap to about 2%."""
_SAME_ROWS, _SAME_ROWS_AND_COLUMN = 0.8, 0.5
"""Alarms have one cause if they share this much of their rows, or this much and a column. Lower
shares would fold unrelated faults together, and higher ones would tell one fault several times."""
_FEWEST_SHARED_ROWS = 3
"""Fewer rows are extreme in two unrelated columns by chance too often."""
_FEWEST_EXPLAINING, _LEAST_EXPLAINING_SHARE = 3, 0.005
"""Fewer rows than either cannot account for a finding about a whole column."""
_LEADING_COLUMNS = 3


@dataclass(frozen=True)
class Incident:
    """The results that have one cause.

    Attributes:
        status: The worst of their statuses.
        headline: The cause, or else what the first result found.
        columns: The columns of all the results.
        results: Their positions in the run's results. The first names the cause.
        other_rows: How many rows the others flag that the first does not explain.
    """

    status: Status
    headline: str
    columns: list[str]
    results: list[int]
    other_rows: int


class _Alarm:
    def __init__(self, place: int, result: Result) -> None:
        self.place, self.result, self.columns = place, result, set(result.columns)
        self.precedence = result.details.precedence
        self.is_about_alignment = self.precedence == Precedence.ALIGNMENT
        self._has_exact_rows = not result.details.judges_shares

    @cached_property
    def rows(self) -> Ints:
        return np.sort(self.result.all_rows()) if self._has_exact_rows else np.zeros(0, int)

    @cached_property
    def sample(self) -> Ints:
        return self.rows[sample_positions(len(self.rows), _COMPARED_ROWS)]

    def within(self, other: _Alarm) -> float:
        """The share of this alarm's rows that the other flags too."""
        return float(np.mean(is_among(self.sample, other.rows)))

    def explains(self, other: _Alarm) -> bool:
        if "error" in (self.result.status, other.result.status):
            return False
        shares_columns = bool(self.columns & other.columns)
        if not (len(self.rows) and len(other.rows)):
            return shares_columns and self._explains_whole_column(other)
        if shares_columns or self.is_about_alignment:
            return max(other.within(self), self.within(other)) >= _SAME_ROWS_AND_COLUMN
        fewer, more = sorted([len(self.rows), len(other.rows)])
        are_as_many = fewer > _SAME_ROWS * more and len(self.rows) >= _FEWEST_SHARED_ROWS
        return are_as_many and other.within(self) >= _SAME_ROWS

    def _explains_whole_column(self, other: _Alarm) -> bool:
        """Where rows cannot be compared, the other must stay within this one's columns, or be a pair."""
        fewest = max(_FEWEST_EXPLAINING, _LEAST_EXPLAINING_SHARE * self.result.evaluated)
        is_too_small = self._has_exact_rows and 0 < self.result.flagged < fewest
        if is_too_small and not self.is_about_alignment:
            return False
        return other.columns <= self.columns or len(other.columns) <= 2


class _Groups:
    """Indexed by column and by row, so that thousands of alarms are not all compared in pairs."""

    def __init__(self) -> None:
        self.all: list[list[_Alarm]] = []
        self._by_column: dict[str, list[int]] = defaultdict(list)
        self._by_row: dict[int, list[int]] = defaultdict(list)
        self._unindexed: list[int] = []

    def start(self, lead: _Alarm) -> None:
        entries = [self._by_column[name] for name in lead.columns]
        if not lead.is_about_alignment and len(lead.rows) <= _COMPARED_ROWS:
            entries += [self._by_row[row] for row in lead.rows.tolist()]
        else:
            entries.append(self._unindexed)
        for entry in entries:
            entry.append(len(self.all))
        self.all.append([lead])

    def explaining(self, alarm: _Alarm) -> list[_Alarm] | None:
        rows = alarm.sample.tolist()
        shared = Counter(chain.from_iterable(self._by_row.get(row, ()) for row in rows))
        least = int(_SAME_ROWS * len(rows))
        near = {at for at, count in shared.items() if count >= least}
        near.update(self._unindexed, *(self._by_column.get(name, ()) for name in alarm.columns))
        return next((self.all[at] for at in sorted(near) if self.all[at][0].explains(alarm)), None)


def _unexplained(group: list[_Alarm]) -> int:
    """Counted only under a finding that knows exactly which rows it affects."""
    lead, *others = group
    if not lead.is_about_alignment or not others or not len(lead.rows):
        return 0
    return len(np.setdiff1d(np.concatenate([alarm.rows for alarm in others]), lead.rows))


def incidents_among(results: Sequence[Result]) -> list[Incident]:
    """The incidents, worst first. A warning that only says what could not be judged starts none."""
    alarms = [
        _Alarm(place, result) for place, result in enumerate(results) if result.status in ALARMS
    ]
    alarms.sort(
        key=lambda a: (
            not a.result.judged,
            min(a.precedence, Precedence.FREQUENCY),
            not a.result.details.is_explained,
            a.precedence,
            len(a.columns),
        )
    )
    groups = _Groups()
    for alarm in alarms:
        if group := groups.explaining(alarm):
            group.append(alarm)
        elif alarm.result.judged or alarm.result.status == "error":
            groups.start(alarm)
    incidents = [
        Incident(
            worst(alarm.result.status for alarm in group),
            group[0].result.headline,
            list(dict.fromkeys(name for alarm in group for name in alarm.result.columns)),
            [alarm.place for alarm in group],
            _unexplained(group),
        )
        for group in groups.all
    ]
    return sorted(incidents, key=lambda incident: -RANK[incident.status])


def columns_at_fault(incidents: Sequence[Incident]) -> list[str]:
    """The first few columns of each incident, which reports show before the others."""
    return [name for incident in incidents for name in incident.columns[:_LEADING_COLUMNS]]
