"""What each of pandera's backends wants back from a check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandera.api.base.checks import CheckResult
from pandera.constants import CHECK_OUTPUT_KEY

from dq_outliers.checks import frames
from dq_outliers.engines.frames import library_of
from dq_outliers.numerics.arrays import Bools
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.result import Result, flagged_by

_MOST_CASES = 100
"""Unless `n_failure_cases` says otherwise. pandera prints each, so all might take megabytes."""


def is_mended_by_dropping(result: Result) -> bool:
    """Whether a failure lies in its flagged rows, and not in a column or in the table."""
    return bool(len(result.all_rows())) and not result.details.judges_shares


def kept_rows(failed: Sequence[Outcome]) -> Bools | None:
    """The rows that some failures leave, or None if dropping rows does not mend them all."""
    if not all(is_mended_by_dropping(outcome.result) for outcome in failed):
        return None
    return _unflagged(failed)


def check_result(
    check_obj: Any, failed: Sequence[Outcome], most_cases: int | None, redact: bool
) -> CheckResult:
    """The answer for a frame, given the outcomes that failed."""
    library = library_of(check_obj)
    if library == "pyspark":
        return CheckResult(not failed, not failed, check_obj, None)
    if library not in ("polars", "narwhals", "ibis"):
        return _for_pandas(check_obj, failed, most_cases, redact)
    kept, cases = _in_row_order(failed, most_cases or _MOST_CASES, redact)
    output = pa.table({CHECK_OUTPUT_KEY: kept})
    passed = pa.table({CHECK_OUTPUT_KEY: [not failed]})
    shown = pa.table({"failure_case": pa.array(cases, pa.string())})
    if library == "ibis":
        import ibis

        return CheckResult(
            ibis.memtable(output), ibis.literal(not failed), check_obj, ibis.memtable(shown)
        )
    if library == "polars":
        return CheckResult(
            _lazy_polars(output), _lazy_polars(passed), check_obj, _lazy_polars(shown)
        )
    import narwhals.stable.v1 as nw

    data = frames.native(check_obj)
    # pandera joins the cases of all checks, so they must be of one library.
    if library_of(data) == "polars":
        joinable: Any = nw.from_native(_lazy_polars(shown))
    elif isinstance(data, pd.DataFrame | pa.Table):
        joinable = nw.from_native(shown.to_pandas() if isinstance(data, pd.DataFrame) else shown)
    else:
        joinable = _Sentence(" ".join(one.result.message for one in failed))
    return CheckResult(nw.from_native(output), nw.from_native(passed), check_obj, joinable)


class _Sentence(str):
    """One case as text. In SQL, pandera can join a table of cases only to another of its very types."""

    def collect_schema(self) -> Any:
        """pandera's narwhals backend asks this of any cases."""
        return SimpleNamespace(names=list)


def _lazy_polars(table: Any) -> Any:
    import polars as pl

    return pl.DataFrame(table).lazy()


def _unflagged(failed: Sequence[Outcome]) -> Bools:
    return ~flagged_by((one.result for one in failed), failed[0].table.row_count)


def _for_pandas(
    frame: Any, failed: Sequence[Outcome], most_cases: int | None, redact: bool
) -> CheckResult:
    if not failed:
        return CheckResult(None, True, frame, None)
    labels = pd.RangeIndex(len(frame)) if redact else frame.index  # a label is a value too
    found = (case for outcome in failed for case in _cases(outcome, most_cases, redact))
    cases = [
        {"column": name, "index": None if row is None else labels[row], "failure_case": value}
        for name, row, value in islice(found, most_cases)
    ]
    output = pd.Series(_unflagged(failed), index=frame.index)
    return CheckResult(output, False, frame, pd.DataFrame(cases, dtype=object))


def _cases(
    outcome: Outcome, most: int | None, redact: bool
) -> Iterator[tuple[str | None, int | None, Any]]:
    """A case for each of the worst rows, in the first column at fault, or else for each column."""
    result, finding, _ = outcome
    flags = finding.flags
    rows = flags.rows[flags.worst(most)].tolist() if flags and most else result.rows
    if not rows or not flags:
        first, *others = result.columns[:_MOST_CASES] or [""]
        yield first or None, None, result.message
        yield from ((name, None, f"as {first}") for name in others)
        return
    for row, names in zip(rows, finding.columns_at_fault(np.array(rows)), strict=True):
        name = names[0] if names else None
        yield (
            name,
            row,
            result.rule if name is None or redact else flags.source.column(name).cell(row),
        )


def _in_row_order(failed: Sequence[Outcome], most: int, redact: bool) -> tuple[Bools, list[str]]:
    """The rows that passed, and the cases as text. pandera pairs these with the first failing rows."""

    def case(row: int) -> str:
        result, finding, _ = next(one for one in failed if row in one.result.all_rows())
        names = finding.columns_at_fault(np.array([row]))[0]
        if redact or not names or not finding.flags:
            return result.rule
        return str(finding.flags.source.column(names[0]).cell(row))

    if not failed:
        return np.ones(1, bool), []
    kept = _unflagged(failed)
    if kept.all():  # pandera cannot mix a case without a row with the others
        return np.zeros(1, bool), [" ".join(one.result.message for one in failed)]
    return kept, [case(row) for row in np.flatnonzero(~kept)[:most].tolist()]
