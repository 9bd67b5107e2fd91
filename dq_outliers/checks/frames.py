"""What pandera hands a check and wants back, for each library of frames."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandera.api.base.checks import CheckResult
from pandera.constants import CHECK_OUTPUT_KEY

from dq_outliers.engines.frames import library_of
from dq_outliers.errors import InputError
from dq_outliers.validation.outcome import Outcome

_MOST_CASES = 100
"""pandera prints every failure case, so more would make a message of megabytes."""


def unwrapped(check_obj: Any) -> Any:
    """The table to judge. pandera makes every Polars frame lazy, but needs its rows in the end."""
    if _is_dask_partition():
        raise InputError(
            "Dask hands a check one partition at a time, which would hide outliers. Compute"
            " the frame first."
        )
    return check_obj.collect() if library_of(check_obj) == "polars" else check_obj


def _is_dask_partition() -> bool:
    frame: Any = sys._getframe() if "dask" in sys.modules else None
    while frame and not frame.f_globals.get("__name__", "").startswith("dask."):
        frame = frame.f_back
    return bool(frame)


def column_of(check_obj: Any, column: Any) -> Any:
    """The label of the column that a check is on, or None for a check on the table."""
    if isinstance(check_obj, pd.Series):
        return "values" if check_obj.name is None else check_obj.name
    return None if column == "*" else column


def check_result(check_obj: Any, failed: Sequence[Outcome], redact: bool) -> CheckResult:
    """What pandera expects of a check, given the outcomes that failed."""
    if library_of(check_obj) == "pyspark":
        return CheckResult(not failed, not failed, check_obj, None)
    if library_of(check_obj) == "polars":
        return _for_polars(check_obj, failed, redact)
    if not failed:
        return CheckResult(None, True, check_obj, None)
    cases = [
        {
            "column": name,
            "index": None if row is None else check_obj.index[row],
            "failure_case": value,
        }
        for outcome in failed
        for name, row, value in _cases(outcome, redact)
    ]
    output = pd.Series(_kept(len(check_obj), failed), index=check_obj.index)
    return CheckResult(output, False, check_obj, pd.DataFrame(cases, dtype=object))


def _kept(length: int, failed: Sequence[Outcome]) -> Any:
    kept = np.ones(length, bool)
    for outcome in failed:
        kept[outcome.result.all_rows()] = False
    return kept


def _cases(outcome: Outcome, redact: bool) -> Iterator[tuple[str | None, int | None, Any]]:
    """A case for each listed row, in the first column at fault. Failing that, one for each column."""
    result, finding, _ = outcome
    if not result.rows or not finding.flags:
        first, *others = result.columns[:_MOST_CASES] or [""]
        yield first or None, None, result.message
        yield from ((name, None, f"as {first}") for name in others)
        return
    for row, names in zip(
        result.rows, finding.columns_at_fault(np.array(result.rows)), strict=True
    ):
        name = names[0] if names else None
        if name is None or redact:
            yield name, row, result.rule
        else:
            yield name, row, finding.flags.source.column(name).cell(row)


def _for_polars(frame: Any, failed: Sequence[Outcome], redact: bool) -> CheckResult:
    import polars as pl

    def case(row: int) -> str:
        result, flags = next(
            (result, finding.flags)
            for result, finding, _ in failed
            if finding.flags and row in finding.flags.rows
        )
        if redact or not result.columns:
            return result.rule
        return str(flags.source.column(result.columns[0]).cell(row))

    kept = _kept(frame.select(pl.len()).collect().item(), failed)
    # pandera pairs the cases with the first failing rows, so they go in row order.
    cases = [case(row) for row in np.flatnonzero(~kept)[:_MOST_CASES].tolist()]
    passed = pl.LazyFrame({CHECK_OUTPUT_KEY: [not failed]})
    if failed and not cases:  # pandera cannot mix a case without a row with the others
        kept, cases = np.zeros(1, bool), [" ".join(one.result.message for one in failed)]
    shown = pl.LazyFrame({"failure_case": cases}, schema={"failure_case": pl.String})
    return CheckResult(pl.LazyFrame({CHECK_OUTPUT_KEY: kept}), passed, frame, shown)
