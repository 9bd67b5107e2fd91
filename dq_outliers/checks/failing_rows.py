"""Which rows one of pandera's own errors is about. Labels may repeat, so they are a last resort."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandera.backends.pandas.error_formatters import reshape_failure_cases
from pandera.constants import CHECK_OUTPUT_KEY

from dq_outliers.checks import frames
from dq_outliers.engines.frames import library_of
from dq_outliers.engines.table import LocalTable
from dq_outliers.engines.types import label_text
from dq_outliers.numerics.arrays import Bools

_UNREPORTED_DUPLICATE = {"exclude_first": "first", "exclude_last": "last", "all": False}
"""For each value of pandera's `report_duplicates`, that of pandas' `keep`."""


def failing_rows(error: Any, column: str | None, frame: Any, table: LocalTable) -> Bools | None:
    """The rows of `frame`, which is open as `table`, or None if the error is about no row."""
    reason, cases = error.reason_code.name, error.failure_cases
    if isinstance(cases, str | bool | np.bool_ | None):
        return None
    if reason == "DUPLICATES":
        return _duplicates(error, _unique_sets(error.schema), table)
    if reason == "SERIES_CONTAINS_DUPLICATES" and column:
        return _duplicates(error, [[column]], table)
    if reason == "SERIES_CONTAINS_NULLS" and column:
        return table.column(column).missing()
    if (rows := _from_output(error, column, frame, table)) is not None:
        return rows
    if not isinstance(frame, pd.DataFrame | pd.Series) or "index" not in getattr(
        cases, "columns", ()
    ):
        return None
    if reason in ("WRONG_DATATYPE", "DATATYPE_COERCION") and column:  # which only the value decides
        cells = frame if frame.ndim == 1 else frame.iloc[:, list(table.names).index(column)]
        return np.asarray(cells.isin(cases["failure_case"]))
    return _from_labels(cases["index"], frame.index)


def _unique_sets(schema: Any) -> list[list[str]]:
    given = schema.unique
    sets = given if any(isinstance(one, list) for one in given) else [given]
    return [list(map(label_text, names)) for names in sets]


def _duplicates(error: Any, sets: list[list[str]], table: LocalTable) -> Bools:
    """In any of the sets of columns, though pandera stops at the first that has some."""
    keep = _UNREPORTED_DUPLICATE[getattr(error.schema, "report_duplicates", "all")]
    found = np.zeros(table.row_count, bool)
    for names in sets:
        codes = {name: table.column(name).codes().codes for name in names if table.has(name)}
        if codes:
            found |= np.asarray(pd.DataFrame(codes).duplicated(keep=keep))
    return found


def _from_output(error: Any, column: str | None, frame: Any, table: LocalTable) -> Bools | None:
    """From the check's answer for each row, or for each row in which its column has a value."""
    passed = _as_booleans(error.check_output, frame)
    if passed is None:
        return None
    ignores_missing = getattr(error.check, "ignore_na", False)
    fails = ~np.asarray(passed.fill_null(ignores_missing))
    is_judged = np.ones(table.row_count, bool)
    if column and ignores_missing and isinstance(frame, pd.DataFrame | pd.Series):
        is_judged = ~table.column(column).missing()
    if len(fails) == table.row_count:
        return np.asarray(fails & is_judged)
    if len(fails) != is_judged.sum():
        return None
    is_judged[is_judged] = fails
    return is_judged


def _as_booleans(output: Any, frame: Any) -> Any | None:
    """A check's output, in any of its forms, as an Arrow array."""
    if isinstance(output, pd.DataFrame):
        output = output.all(axis="columns")
    if isinstance(output, pd.Series):
        return pa.array(output.astype("boolean"), pa.bool_())
    library = library_of(output)
    if library == "narwhals" and hasattr(output, "alias"):
        import narwhals.stable.v1 as nw

        output = nw.from_native(frame).lazy().select(output.alias(CHECK_OUTPUT_KEY))
    elif library == "ibis" and not hasattr(output, "columns"):
        output = output.name(CHECK_OUTPUT_KEY).as_table()
    elif library not in ("narwhals", "ibis", "polars"):
        return None
    passed = frames.to_judge(output, [CHECK_OUTPUT_KEY])[CHECK_OUTPUT_KEY]
    passed = passed.to_arrow() if hasattr(passed, "to_arrow") else passed
    return pa.chunked_array([pa.array(passed)] if isinstance(passed, pd.Series) else passed)


def _from_labels(labels: pd.Series, index: pd.Index) -> Bools | None:
    """None if a label is that of more rows than failed."""
    if isinstance(index, pd.MultiIndex):  # pandera writes these as text
        index = pd.Index(reshape_failure_cases(pd.Series(0, index), ignore_na=False)["index"])
        labels = labels.astype(str)
    found = np.asarray(index.isin(labels))
    return found if index.is_unique or found.sum() == len(labels) else None
