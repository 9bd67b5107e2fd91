"""Everything that leans on GX's internals. tests/test_gx.py fails if a release changes them."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd
from great_expectations.compatibility import pydantic as pydantic
from great_expectations.core.suite_parameters import SuiteParameterParser
from great_expectations.data_context.store import ExpectationsStore as ExpectationsStore
from great_expectations.expectations.expectation import MetaExpectation as MetaExpectation
from great_expectations.expectations.expectation import _format_map_output
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.validator.v1_validator import Validator as Validator
from great_expectations.validator.validator import ValidationDependencies

from dq_outliers.engines.sql_table import SqlTable
from dq_outliers.numerics.arrays import Ints

GUARD = "import_dq_outliers_expectations_first"
# A suite parameter that calls this can be evaluated only once this plugin is imported.
SuiteParameterParser.fn[GUARD] = lambda *_: 0

format_map_output = _format_map_output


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
        kept = engine._apply_row_condition_filter(
            whole.reset_index(drop=True), domain["row_condition"], domain
        )
        return Records(whole, kept.index.to_numpy())
    selected = engine.get_domain_records(domain)
    if not hasattr(engine, "get_connection"):
        return Records(selected)
    return Records(SqlTable(engine.engine, _with_columns(engine, whole, selected)))


def _with_columns(engine: Any, whole: Any, selected: Any) -> Any:
    """GX selects `*`, which tells SQLAlchemy nothing of the columns. A named table can be reflected."""
    import sqlalchemy as sa

    if isinstance(whole, sa.Table):
        known = sa.Table(
            whole.name, sa.MetaData(), schema=whole.schema, autoload_with=engine.engine
        )
        condition = getattr(selected, "whereclause", None)
        return known if condition is None else sa.select(known).where(condition)
    return selected
