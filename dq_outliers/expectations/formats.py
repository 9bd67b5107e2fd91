"""Our results in GX's result formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dq_outliers.engines.table import union
from dq_outliers.expectations import host
from dq_outliers.expectations.listing import ResultFormat, listed_rows
from dq_outliers.status import ALARMS
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.result import Result

_MOST_COLUMNS = 10
"""Columns whose cells are listed for each flagged row. More would swell a wide table's result."""


def result_in_format(
    data: Any, outcomes: Sequence[Outcome], form: ResultFormat, success: bool, redact: bool
) -> dict[str, Any]:
    """The fields of one GX result for all the outcomes of a rule on a batch, in a result format."""
    results = [outcome.result for outcome in outcomes]
    alarms = [one for one in results if one.status in ALARMS]
    told = alarms or [one for one in results if one.status != "skip"] or results
    findings = [outcome.finding for outcome in outcomes if outcome.result.evaluated]
    counts_rows = any(finding.flags or finding.verdict == "counted" for finding in findings)
    if counts_rows or not outcomes[0].table.row_count:
        shown = _rows_in_format(data, outcomes, told, form, success, redact)
    else:
        shown = {"observed_value": [name for one in alarms for name in one.columns]}
    if "fraction" in told[0].evidence:
        shown["observed_value"] = told[0].evidence["fraction"]
    message = " ".join(one.message for one in alarms or told[:_MOST_COLUMNS])
    shown["details"] = {"message": message, **told[0].evidence}
    crashed = [one.message for one in results if one.status == "error"]
    raised = (
        {"raised_exception": True, "exception_message": crashed[0], "exception_traceback": ""}
        if crashed
        else None
    )
    return {"success": success, "result": shown, "exception_info": raised}


def _rows_in_format(
    data: Any,
    outcomes: Sequence[Outcome],
    told: Sequence[Result],
    form: ResultFormat,
    success: bool,
    redact: bool,
) -> dict[str, Any]:
    table = outcomes[0].table
    flags = union([one.finding.flags for one in outcomes if one.finding.flags])
    flagging = [one.result for one in outcomes if one.result.flagged] or told
    names = dict.fromkeys(name for one in flagging for name in one.columns if table.has(name))
    shows_rows = form["result_format"] != "BOOLEAN_ONLY" or form.get(
        "return_unexpected_index_query"
    )
    listed: dict[str, Any] = {"unexpected_list": []}
    # Labels, keys and the fences in a query are values too.
    if shows_rows and not redact:
        listed = listed_rows(data, table, flags, list(names)[:_MOST_COLUMNS], form)
    formatted = host.format_map_output(
        result_format=form,
        success=success,
        element_count=table.row_count,
        nonnull_count=max(flags.count if flags else 0, *(one.result.evaluated for one in outcomes)),
        unexpected_count=flags.count if flags else 0,
        unexpected_index_column_names=form.get("unexpected_index_column_names"),
        **listed,
    )
    return dict(formatted.get("result", {}))
