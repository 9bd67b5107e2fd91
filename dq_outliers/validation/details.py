"""What the data docs show of a result beyond its message: the worst rows and a chart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dq_outliers import wording
from dq_outliers.status import ALARMS
from dq_outliers.validation.result import Origin, Result
from dq_outliers.validation.runner import extras
from dq_outliers.validation.strict_json import jsonable

_ROWS = 8
_COLUMNS = 6
_CHARTS = 24


def details_of(results: Sequence[Result], first: Sequence[int] = ()) -> list[dict[str, Any]]:
    """One entry a result. Only so many get a chart, beginning with the places in `first`."""
    shown = [
        place
        for place, one in enumerate(results)
        if one.origin and (one.status in ALARMS or one.accepted)
    ]
    charted = set(
        list(dict.fromkeys(place for place in [*first, *shown] if place in shown))[:_CHARTS]
    )
    details: list[dict[str, Any]] = [{} for _ in results]
    for place, result in enumerate(results):
        if not (origin := result.origin):
            continue
        if origin.rule.assumes_normality and result.evaluated:
            details[place]["assumes_normality"] = True
        if place in charted:
            details[place]["chart"] = chart_of(result)
            details[place]["examples"] = _examples(origin)
    return details


def chart_of(result: Result) -> Any:
    origin = result.origin
    return (
        jsonable(extras(origin.table, [origin.finding.chart])[0])
        if origin and not origin.redact
        else None
    )


def _examples(origin: Origin) -> dict[str, Any] | None:
    """Only the key and the columns at fault, never whole records."""
    finding, flags = origin.finding, origin.finding.flags
    if not flags or not len(flags.rows):
        return None
    source, rows = flags.source, flags.rows[flags.worst(_ROWS)].tolist()
    at_fault = [finding.columns_at_fault(row) for row in rows]
    blamed = {name for names in at_fault for name in names}
    columns = [name for name in source.names if name in blamed and not origin.redact][:_COLUMNS]
    key = [name for name in source.row_names.key if name not in columns]
    return {
        "noun": source.row_names.noun if source.positional else None,
        "key": jsonable(key),
        "columns": jsonable(columns),
        "rows": [
            {
                "place": source.row_names.place(row),
                "key": source.row_names.keys(row, key),
                "cells": [wording.plain(source.column(name).cell(row), 10) for name in columns],
                "bad": [name in names for name in columns],
            }
            for row, names in zip(rows, at_fault, strict=True)
        ],
    }
