"""Our results in GX's result formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_outliers.engines.table import Flags, union
from dq_outliers.engines.types import to_python
from dq_outliers.expectations import host
from dq_outliers.status import ALARMS
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.result import Result
from dq_outliers.validation.strict_json import jsonable

_MOST_MESSAGES, _MOST_COLUMNS = 5, 10
"""Results whose messages are quoted, and columns whose cells are listed, in one GX result."""
_PARTIAL_COUNT = 20
"""GX's own default for `partial_unexpected_count`."""


def result_in_format(
    outcomes: Sequence[Outcome], form: dict[str, Any], success: bool, redact: bool
) -> dict[str, Any]:
    """The fields of one GX result for all the outcomes of a rule, in a result format."""
    results = [outcome.result for outcome in outcomes]
    told = (
        [one for one in results if one.status in ALARMS]
        or [one for one in results if one.status != "skip"]
        or results
    )
    findings = [outcome.finding for outcome in outcomes if outcome.result.evaluated]
    flags = union([finding.flags for finding in findings if finding.flags])
    shown: dict[str, Any] = {}
    if any(finding.flags or finding.verdict == "counted" for finding in findings):
        listed = (
            _listed(told[0], flags, form, redact)
            if flags
            else {"unexpected_list": [], "unexpected_index_list": []}
        )
        shown = host.format_map_output(
            result_format=form,
            success=success,
            element_count=outcomes[0].table.row_count,
            nonnull_count=max(one.evaluated for one in results),
            unexpected_count=flags.count if flags else 0,
            unexpected_index_column_names=form.get("unexpected_index_column_names"),
            **listed,
        ).get("result", {})
        if "unexpected_rows" in shown and shown["unexpected_rows"] is None:
            shown["unexpected_rows"] = []
    else:
        shown["observed_value"] = [
            name for one in told if one.status in ALARMS for name in one.columns
        ]
    if "fraction" in told[0].evidence:
        shown["observed_value"] = told[0].evidence["fraction"]
    shown["details"] = {
        "message": " ".join(one.message for one in told[:_MOST_MESSAGES]),
        **told[0].evidence,
    }
    crashed = [one.message for one in results if one.status == "error"]
    raised = (
        {"raised_exception": True, "exception_message": crashed[0], "exception_traceback": ""}
        if crashed
        else None
    )
    return {"success": success, "result": shown, "exception_info": raised}


def _listed(result: Result, flags: Flags, form: dict[str, Any], redact: bool) -> dict[str, Any]:
    """GX lists rows in their order in the batch: all under COMPLETE, and otherwise the first few."""
    source, rows = flags.source, np.sort(flags.rows)
    if form["result_format"] != "COMPLETE":
        rows = rows[: form.get("partial_unexpected_count") or _PARTIAL_COUNT]
    names = [name for name in result.columns if source.has(name) and not redact][:_MOST_COLUMNS]
    id_names = [
        name for name in form.get("unexpected_index_column_names") or () if source.has(name)
    ]

    def cells(wanted: Sequence[str]) -> list[dict[str, Any]]:
        columns = [jsonable(source.column(name).cells(rows)) for name in wanted]
        return [dict(zip(wanted, row, strict=True)) for row in zip(*columns, strict=True)]

    values = cells(names)
    listed = {"unexpected_list": [row[names[0]] for row in values] if len(names) == 1 else values}
    if id_names:
        listed["unexpected_index_list"] = cells([*names, *id_names])
    elif flags.has_positions:
        listed["unexpected_index_list"] = [
            jsonable(to_python(label)) for label in source.row_names.index[rows].tolist()
        ]
    if form.get("include_unexpected_rows") and not redact:
        listed["unexpected_rows"] = cells(source.names)
    return listed
