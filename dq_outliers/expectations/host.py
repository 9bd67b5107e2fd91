"""Everything that leans on GX's internals. tests/test_gx.py fails if a release changes them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from great_expectations.compatibility import pydantic as pydantic
from great_expectations.constants import MAX_RESULT_RECORDS as MAX_RESULT_RECORDS
from great_expectations.core.suite_parameters import SuiteParameterParser
from great_expectations.data_context.store import ExpectationsStore as ExpectationsStore
from great_expectations.expectations.expectation import MetaExpectation as MetaExpectation
from great_expectations.expectations.expectation import _format_map_output
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.expectations.metrics.util import compute_unexpected_pandas_indices
from great_expectations.validator.v1_validator import Validator as Validator
from great_expectations.validator.validator import ValidationDependencies

from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.numerics.arrays import Ints

_POSITION = "dq_outliers position"

format_map_output = _format_map_output


def define_suite_function(name: str, function: Callable[..., Any]) -> None:
    """Let suite parameters call a function."""
    SuiteParameterParser.fn[name] = function


def filter_saved_suites(on_save: Callable[[Any, str], str], on_load: Callable[[str], str]) -> None:
    """Pass the JSON of each suite through a function on its way into a store, and another out."""
    stores: Any = ExpectationsStore
    serialize, deserialize = stores.serialize, stores.deserialize

    def saving(store: Any, value: Any) -> Any:
        saved = serialize(store, value)
        return on_save(value, saved) if isinstance(saved, str) else saved

    def loading(store: Any, value: Any) -> Any:
        return deserialize(store, on_load(value) if isinstance(value, str) else value)

    stores.serialize, stores.deserialize = saving, loading


def expectations_beside(save_callback: Any) -> list[Any]:
    """Those of the suite that gave an expectation this callback, which is its own method."""
    return list(getattr(getattr(save_callback, "__self__", None), "expectations", ()))


def pandas_index_list(flagged: pd.DataFrame, columns: list[Any], form: dict[str, Any]) -> Any:
    """GX's own `unexpected_index_list` for some rows."""
    ids = form.get("unexpected_index_column_names")
    # GX refuses to name rows by columns if the index has a name, as a file's lines have.
    if ids and all(name in flagged for name in ids):
        flagged = flagged.reset_index(drop=True)
    elif not columns:
        return flagged.index.tolist()
    metrics = {"table.columns": list(flagged.columns)}
    return compute_unexpected_pandas_indices(flagged, columns, form, None, metrics)  # type: ignore[arg-type]


def no_metrics(result_format: Any) -> ValidationDependencies:
    """The dependencies of an expectation that needs none of GX's metrics."""
    return ValidationDependencies({}, parse_result_format(result_format))


_validations: WeakKeyDictionary[Any, tuple[Any, dict[Any, Any]]] = WeakKeyDictionary()


def begin(engine: Any, metrics: Any) -> None:
    """Note the start of an expectation. GX hands all those of one validation the same `metrics`."""
    if engine not in _validations or _validations[engine][0] is not metrics:
        _validations[engine] = metrics, {}


def shared_in(engine: Any) -> dict[Any, Any]:
    """A place for what the expectations of the current validation have in common."""
    return _validations[engine][1]


class Records(NamedTuple):
    """A batch, and for a pandas one the positions of the rows that meet the row condition."""

    data: Any
    rows: Ints | None = None


def records_of(engine: Any, domain: dict[str, Any]) -> Records:
    """The rows that an expectation is about, as something that a suite can judge."""
    whole = engine.get_domain_records({"batch_id": domain.get("batch_id")})
    if isinstance(whole, pd.DataFrame):
        if not domain.get("row_condition"):
            return Records(whole)
        numbered = whole.copy(deep=False)  # with its index, which a condition may name
        numbered[_POSITION] = np.arange(len(whole))
        kept = engine._apply_row_condition_filter(numbered, domain["row_condition"], domain)
        return Records(whole, kept[_POSITION].to_numpy())
    selected = engine.get_domain_records(domain)
    if not hasattr(engine, "get_connection"):
        return Records(selected)
    return Records(SqlTable(engine.engine, selected))
