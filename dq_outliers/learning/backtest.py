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
    """Replay a suite over past batches.

    Args:
        suite: The suite to try.
        batches: A table, a list or an iterator of them, or a mapping of them by label.
        batch_by: Columns whose values cut each table into batches.

    Returns:
        The run that each batch would have had, by the batch's label.
    """
    return {label: suite.validate(batch) for label, batch in labelled_batches(batches, batch_by)}
