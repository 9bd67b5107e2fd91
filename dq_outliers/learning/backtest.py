"""Replays a suite over past batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dq_outliers.learning.batches import labelled_batches
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.run import Run


def backtest(
    suite: Suite, batches: Any, *, batch_by: str | Sequence[str] | None = None
) -> dict[str, Run]:
    """The run that each batch would have had, by the batch's label."""
    return {label: suite.validate(batch) for label, batch in labelled_batches(batches, batch_by)}
