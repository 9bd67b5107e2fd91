"""The flagged rows, listed as GX lists those of its own expectations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.table import Flags, Table
from dq_outliers.expectations import host
from dq_outliers.validation.strict_json import jsonable

ResultFormat = dict[str, Any]


def listed_rows(
    data: Any, table: Table, flags: Flags | None, names: Sequence[str], form: ResultFormat
) -> dict[str, Any]:
    """The lists that `format_map_output` takes, for the columns `names` of a batch.

    Rows come in their order in the batch. Whatever the format would not show is not worked out.
    """
    if isinstance(data, pd.DataFrame):
        rows = np.sort(flags.rows) if flags else np.zeros(0, int)
        labels = [data.columns[list(table.names).index(name)] for name in names]
        return _of_frame(data, rows, labels, form)
    return _of_engine(table, flags, names, form)


def id_columns(form: ResultFormat) -> list[str]:
    """The columns by which a result format wants rows to be named."""
    return list(form.get("unexpected_index_column_names") or ())


def _is_complete(form: ResultFormat) -> bool:
    return bool(form["result_format"] == "COMPLETE")


def _wants_query(form: ResultFormat) -> bool:
    return bool(form.get("return_unexpected_index_query", _is_complete(form)))


def _most_values(form: ResultFormat) -> int:
    most: int = host.MAX_RESULT_RECORDS
    return most if _is_complete(form) else min(form["partial_unexpected_count"], most)


def _records(columns: dict[Any, list[Any]]) -> list[dict[Any, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _values(records: list[dict[Any, Any]], names: Sequence[Any]) -> list[Any]:
    if len(names) == 1:
        return [record[names[0]] for record in records]
    return [{name: record[name] for name in names} for record in records]


def _of_frame(
    frame: pd.DataFrame, rows: Any, labels: Sequence[Any], form: ResultFormat
) -> dict[str, Any]:
    first = frame.iloc[rows[: _most_values(form)]]
    columns = {label: first[label].tolist() for label in labels if first[label].ndim == 1}
    listed: dict[str, Any] = {"unexpected_list": _values(_records(columns), list(columns))}
    if form["include_unexpected_rows"]:
        listed["unexpected_rows"] = first
    if _wants_query(form):
        listed["unexpected_index_query"] = f"df.filter(items={frame.index[rows].tolist()}, axis=0)"
    if form["result_format"] in ("SUMMARY", "COMPLETE"):
        # Without their values, GX gives all the rows as one entry, however many were asked for.
        lists_all = _is_complete(form) or form.get("exclude_unexpected_values")
        flagged = frame.iloc[rows if lists_all else rows[: form["partial_unexpected_count"]]]
        listed["unexpected_index_list"] = host.pandas_index_list(flagged, list(columns), form)
    return listed


def _of_engine(
    table: Table, flags: Flags | None, names: Sequence[str], form: ResultFormat
) -> dict[str, Any]:
    ids = id_columns(form)
    if absent := [name for name in ids if not table.has(name)]:
        raise ValueError(f"`unexpected_index_column_names` has {absent}, which the batch lacks.")
    named = list(dict.fromkeys([*ids, *names]))
    wanted = list(table.names) if form["include_unexpected_rows"] else named
    most = max(_most_values(form), form["partial_unexpected_count"] if ids else 0)
    records = _first_records(flags, wanted, most) if flags and flags.count else []
    listed: dict[str, Any] = {"unexpected_list": _values(records[: _most_values(form)], names)}
    if form["include_unexpected_rows"]:
        listed["unexpected_rows"] = records[: _most_values(form)]
    if flags and _wants_query(form):
        listed["unexpected_index_query"] = flags.table.flagged_query(flags.predicate, named)
    if "unexpected_index_column_names" in form:
        # In SQL GX lists no more than these, even for the complete format.
        first = records[: form["partial_unexpected_count"]]
        if form.get("exclude_unexpected_values") and first and ids:
            listed["unexpected_index_list"] = [{name: _values(first, [name]) for name in ids}]
        else:
            listed["unexpected_index_list"] = [{name: one[name] for name in named} for one in first]
    return listed


def _first_records(flags: Flags, names: Sequence[str], most: int) -> list[dict[str, Any]]:
    """A rule that fetched its rows knows only the columns that it fetched."""
    if (cells := flags.table.first_flagged(flags.predicate, names, most)) is not None:
        return list(cells.to_dict("records"))
    source, rows = flags.source, np.sort(flags.rows)[:most]
    columns = {
        name: jsonable(source.column(name).cells(rows)) for name in names if source.has(name)
    }
    return _records(columns)
