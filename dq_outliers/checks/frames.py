"""What pandera hands a check and wants back, for each library of frames."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandera.api.base.checks import CheckResult
from pandera.constants import CHECK_OUTPUT_KEY

from dq_outliers.engines.opening import library_of
from dq_outliers.errors import InputError
from dq_outliers.validation.result import Result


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
    if isinstance(check_obj, pd.Series):
        return "values" if check_obj.name is None else check_obj.name
    return None if column == "*" else column


def check_result(check_obj: Any, failed: Sequence[Result]) -> CheckResult:
    if library_of(check_obj) == "pyspark":
        return CheckResult(not failed, not failed, check_obj, None)
    if library_of(check_obj) == "polars":
        return _for_polars(check_obj, failed)
    if not failed:
        return CheckResult(None, True, check_obj, None)
    cases = [
        {
            "column": name,
            "index": None if row is None else check_obj.index[row],
            "failure_case": value,
        }
        for result in failed
        for name, row, value in _cases(result)
    ]
    output = pd.Series(_kept(len(check_obj), failed), index=check_obj.index)
    return CheckResult(output, False, check_obj, pd.DataFrame(cases, dtype=object))


def _kept(length: int, failed: Sequence[Result]) -> Any:
    kept = np.ones(length, bool)
    for result in failed:
        kept[result.all_rows()] = False
    return kept


def _cases(result: Result) -> list[tuple[str | None, int | None, Any]]:
    """A case for each listed row, in the first column at fault. Failing that, one for each column."""
    origin = result.origin
    if not result.rows or not origin or not origin.finding.flags:
        first, *others = result.columns[:100] or [""]
        return [
            (first or None, None, result.message),
            *((name, None, f"as {first}") for name in others),
        ]
    source, cases = origin.finding.flags.source, []
    for row in result.rows:
        name = next(iter(origin.finding.columns_at_fault(row)), None)
        cases.append(
            (
                name,
                row,
                result.rule if name is None or origin.redact else source.column(name).cell(row),
            )
        )
    return list(cases)


def _for_polars(frame: Any, failed: Sequence[Result]) -> CheckResult:
    import polars as pl

    kept = _kept(frame.select(pl.len()).collect().item(), failed)
    # pandera pairs the cases with the first failing rows, so they go in row order.
    rows = np.flatnonzero(~kept)[:100].tolist()
    flags = [
        (one, one.origin.finding.flags) for one in failed if one.origin and one.origin.finding.flags
    ]
    cases = [
        next(
            result.rule
            if not result.columns or (result.origin and result.origin.redact)
            else str(found.source.column(result.columns[0]).cell(row))
            for result, found in flags
            if row in found.rows
        )
        for row in rows
    ]
    passed = pl.LazyFrame({CHECK_OUTPUT_KEY: [not failed]})
    if failed and not rows:  # pandera cannot mix a case without a row with the others
        kept, cases = np.zeros(1, bool), [" ".join(result.message for result in failed)]
    shown = pl.LazyFrame({"failure_case": cases}, schema={"failure_case": pl.String})
    return CheckResult(pl.LazyFrame({CHECK_OUTPUT_KEY: kept}), passed, frame, shown)
