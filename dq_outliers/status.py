"""The statuses that a result or a run can have."""

from collections.abc import Iterable
from typing import Literal

Status = Literal["pass", "warn", "fail", "error", "skip"]

RANK: dict[str, int] = {"skip": 0, "pass": 1, "warn": 2, "fail": 3, "error": 4}
"""Orders the statuses from the mildest to the worst."""
ALARMS = ("warn", "fail", "error")
"""The statuses that need someone's attention."""


def worst(statuses: Iterable[Status]) -> Status:
    """The worst of some statuses, or `skip` if there are none."""
    return max(statuses, key=RANK.__getitem__, default="skip")
