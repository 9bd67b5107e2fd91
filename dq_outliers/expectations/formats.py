"""Our results in GX's result formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_outliers.engines.table import Table
from dq_outliers.engines.types import to_python
from dq_outliers.expectations import host
from dq_outliers.rules.finding import united
from dq_outliers.status import ALARMS
from dq_outliers.validation.result import Result
from dq_outliers.validation.strict_json import jsonable


def result_in_format(
    results: Sequence[Result], table: Table, form: dict[str, Any], success: bool
) -> dict[str, Any]:
    told = (
        [one for one in results if one.status in ALARMS]
        or [one for one in results if one.status != "skip"]
        or results
    )
    origins = [one.origin for one in results if one.origin and one.evaluated]
    flags = united([origin.finding.flags for origin in origins if origin.finding.flags])
    shown: dict[str, Any] = {}
    if any(origin.finding.flags or origin.finding.verdict == "counted" for origin in origins):
        listed = (
            _listed(told[0], flags, form)
            if flags
            else {"unexpected_list": [], "unexpected_index_list": []}
        )
        shown = host.format_map_output(
            result_format=form,
            success=success,
            element_count=table.run([lambda: table.row_count])[0],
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
    shown["details"] = {"message": " ".join(one.message for one in told[:5]), **told[0].evidence}
    crashed = [one.message for one in results if one.status == "error"]
    raised = (
        {"raised_exception": True, "exception_message": crashed[0], "exception_traceback": ""}
        if crashed
        else None
    )
    return {"success": success, "result": shown, "exception_info": raised}


def _listed(result: Result, flags: Any, form: dict[str, Any]) -> dict[str, Any]:
    """GX lists rows in their order in the batch: all under COMPLETE, and otherwise the first few."""
    source, rows = flags.source, np.sort(flags.rows)
    if form["result_format"] != "COMPLETE":
        rows = rows[: form.get("partial_unexpected_count") or 20]
    redact = bool(result.origin and result.origin.redact)
    names = [name for name in result.columns if source.has(name) and not redact][:10]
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
    elif source.positional:
        listed["unexpected_index_list"] = [
            jsonable(to_python(label)) for label in source.frame.index[rows].tolist()
        ]
    if form.get("include_unexpected_rows") and not redact:
        listed["unexpected_rows"] = cells(source.names)
    return listed
