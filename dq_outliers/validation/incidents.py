"""Groups the findings that have one cause, under the finding that names it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from dq_outliers.numerics.arrays import Ints, sample_positions
from dq_outliers.rules.base import Rule
from dq_outliers.status import ALARMS, RANK, Status, worst
from dq_outliers.validation.result import Result

_COMPARED_ROWS = 1000
_SAME_ROWS = 0.8


@dataclass(frozen=True)
class Incident:
    """`results` are positions in the run's results. The first names the cause."""

    status: Status
    headline: str
    columns: list[str]
    results: list[int]
    other_rows: int
    """How many rows the other results flag that the first does not explain."""


class _Alarm:
    def __init__(self, place: int, result: Result) -> None:
        self.place, self.result, self.columns = place, result, set(result.columns)
        rule = result.origin.rule if result.origin else Rule
        self.precedence, self._has_exact_rows = rule.precedence, not rule.judges_shares

    @cached_property
    def rows(self) -> Ints:
        return np.sort(self.result.all_rows()) if self._has_exact_rows else np.zeros(0, int)

    @cached_property
    def sample(self) -> Ints:
        return self.rows[sample_positions(len(self.rows), _COMPARED_ROWS)]

    def within(self, other: _Alarm) -> float:
        """The share of this alarm's rows that the other flags too."""
        some = self.sample
        return float(
            np.mean(other.rows.take(np.searchsorted(other.rows, some), mode="clip") == some)
        )

    def explains(self, other: _Alarm) -> bool:
        if "error" in (self.result.status, other.result.status):
            return False
        shares_columns = bool(self.columns & other.columns)
        if not (len(self.rows) and len(other.rows)):
            # A finding about a whole column explains others only if it stays within their subject.
            if (
                self._has_exact_rows
                and 0 < self.result.flagged < max(3, 0.005 * self.result.evaluated)
                and self.precedence
            ):
                return False
            return shares_columns and (other.columns <= self.columns or len(other.columns) <= 2)
        if shares_columns or self.precedence == 0:
            return max(other.within(self), self.within(other)) >= 0.5
        alike = 0.8 < len(self.rows) / len(other.rows) < 1.25
        return alike and len(self.rows) >= 3 and other.within(self) >= _SAME_ROWS


class _Groups:
    """Indexed by column and by row, so that thousands of alarms are not all compared in pairs."""

    def __init__(self) -> None:
        self.all: list[list[_Alarm]] = []
        self._by_column: dict[str, list[int]] = defaultdict(list)
        self._by_row: dict[int, list[int]] = defaultdict(list)
        self._unindexed: list[int] = []

    def start(self, lead: _Alarm) -> None:
        entries = [self._by_column[name] for name in lead.columns]
        if lead.precedence and len(lead.rows) <= _COMPARED_ROWS:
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
    if lead.precedence or not others or not len(lead.rows):
        return 0
    return len(np.setdiff1d(np.concatenate([alarm.rows for alarm in others]), lead.rows))


def incidents_among(results: Sequence[Result]) -> list[Incident]:
    """Worst first. A warning that only says what could not be judged starts no incident."""
    alarms = [
        _Alarm(place, result) for place, result in enumerate(results) if result.status in ALARMS
    ]
    alarms.sort(
        key=lambda a: (
            not a.result.judged,
            min(a.precedence, 2),
            not a.result.cause,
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
            group[0].result.cause
            or re.split(r"(?<=[^A-Z]\.) (?=[A-Z`\d])", group[0].result.message)[0],
            list(dict.fromkeys(name for alarm in group for name in alarm.result.columns)),
            [alarm.place for alarm in group],
            _unexplained(group),
        )
        for group in groups.all
    ]
    return sorted(incidents, key=lambda incident: -RANK[incident.status])
