"""A rule as a GX Expectation. Its fields are the rule's own, so no class repeats them."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import is_suite_parameter
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.model_field_types import ConditionParser
from great_expectations.expectations.row_conditions import RowConditionType
from pydantic import ValidationError

from dq_outliers.engines.header import header_of
from dq_outliers.engines.table import Table
from dq_outliers.expectations import host
from dq_outliers.expectations.formats import result_in_format
from dq_outliers.expectations.listing import id_columns
from dq_outliers.expectations.renderers import Renderers
from dq_outliers.rules.base import RowRule, Rule
from dq_outliers.status import ALARMS, worst
from dq_outliers.validation.details import detailed_results, profiles_for
from dq_outliers.validation.mistakes import explain_mistake
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import Part, evaluate, table_for, validating
from dq_outliers.validation.settings import Settings
from dq_outliers.validation.strict_json import jsonable

META = "dq_outliers"
"""Our key in the `meta` of an expectation or a result, and in a result format."""
CLASSES: dict[str, type[RuleExpectation]] = {}
"""The expectation of each rule, by the rule's name."""
_SHARE_DIGITS = 15
"""1 minus a share is rounded to these digits, so that 0.95 turns into 0.05 and back."""


class _WithRuleFields(host.MetaExpectation):
    def __new__(cls, name: str, bases: tuple[type, ...], attrs: dict[str, Any]) -> Any:
        if rule := attrs.get("rule"):
            own = [one for one in rule.model_fields if one not in ("columns", "severity")]
            renamed = attrs.setdefault(
                "renamed", {"max_fraction": "mostly"} if issubclass(rule, RowRule) else {}
            )
            fields = {renamed.get(one, one): rule.model_fields[one] for one in own}
            # The rule checks the values, and until then any of them may be a suite parameter.
            attrs["__annotations__"] = dict.fromkeys(fields, Any)
            attrs.update(
                {
                    one: host.pydantic.Field(None, description=f.description)
                    for one, f in fields.items()
                }
            )
            if "mostly" in fields:
                attrs["mostly"] = host.pydantic.Field(
                    1, description="The share of rows that must not be flagged."
                )
            attrs["success_keys"] = (*fields, *getattr(bases[0], "success_keys", ()))
            attrs["__doc__"] = rule.summary()
        made = super().__new__(cls, name, bases, attrs)  # type: ignore[no-untyped-call]
        if rule:
            CLASSES[rule.name] = made
        return made


class RuleExpectation(Renderers, BatchExpectation, metaclass=_WithRuleFields):  # type: ignore[misc]
    """An expectation that runs one of our rules. A subclass only names its `rule`."""

    rule: ClassVar[type[Rule]]
    renamed: ClassVar[dict[str, str]]
    """Options that go by GX's name here."""
    subject: ClassVar[str]
    """The field that names the columns."""

    row_condition: RowConditionType = None
    condition_parser: ConditionParser | None = None
    catch_exceptions: bool = True

    domain_keys: ClassVar[tuple[str, ...]] = ("batch_id", "row_condition", "condition_parser")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not any(is_suite_parameter(value) for value in vars(self).values()):
            self._hold_as_json(self.as_rule())

    def _hold_as_json(self, rule: Rule) -> None:
        """GX takes a suite for stale unless its options come back from the store unchanged."""
        for own in type(rule).model_fields.keys() - {"columns", "severity"}:
            name = self.renamed.get(own, own)
            if not _survives_json(value := getattr(self, name)):
                as_json = rule.options().get(own) if name == own else None
                setattr(self, name, jsonable(value) if as_json is None else as_json)

    def register_save_callback(self, save_callback: Any) -> None:
        """GX calls this as the expectation joins a suite, whose `redact` it then takes on."""
        super().register_save_callback(save_callback)
        if any(is_redacted(one.meta) for one in host.expectations_beside(save_callback)):
            stored = (self.meta or {}).get(META, {})
            settings = {**stored.get("suite", {}), "redact": True}
            self.meta = {**(self.meta or {}), META: {**stored, "suite": settings}}

    @classmethod
    def is_abstract(cls) -> bool:
        """GX registers only the classes that name a rule."""
        return not hasattr(cls, "rule")

    @classmethod
    def of(cls, rule: Rule, **more: Any) -> RuleExpectation:
        """The expectation for a rule. `more` are GX's own fields, such as `meta`."""
        options = {cls.renamed.get(name, name): value for name, value in rule.options().items()}
        if "mostly" in options:
            options["mostly"] = round(1 - options["mostly"], _SHARE_DIGITS)
        if columns := options.pop("columns", None):
            options[cls.subject] = columns[0] if cls.subject == "column" else columns
        options["severity"] = "warning" if rule.severity == "warn" else "critical"
        return cls(**options, **more)

    def as_rule(self) -> Rule:
        """The rule with this expectation's options. Raises `ValueError` if one is wrong."""
        names = {own: self.renamed.get(own, own) for own in self.rule.model_fields} | {
            "columns": self.subject
        }
        options = {
            own: value for own, name in names.items() if (value := getattr(self, name)) is not None
        }
        if columns := getattr(self, "columns", None):
            options["columns"] = columns
        options["severity"] = "fail" if self.severity == FailureSeverity.CRITICAL else "warn"
        if names.get("max_fraction") == "mostly":
            mostly = options.pop("max_fraction", 1)
            if not isinstance(mostly, int | float) or not 0 <= mostly <= 1:
                raise ValueError("`mostly` must be a number from 0 to 1.")
            options["max_fraction"] = round(1 - mostly, _SHARE_DIGITS)
        try:
            return self.rule.model_validate(options)
        except ValidationError as error:
            raise ValueError(explain_mistake(error)[1]) from None

    def get_validation_dependencies(
        self, execution_engine: Any = None, runtime_configuration: Any = None
    ) -> Any:
        """None: the rule gets its statistics from our engines, in fewer passes."""
        return host.no_metrics(
            (runtime_configuration or {}).get("result_format", self.result_format)
        )

    def metrics_validate(
        self,
        metrics: Any,
        runtime_configuration: Any = None,
        execution_engine: Any = None,
        **kwargs: Any,
    ) -> Any:
        """GX's entry point, where we learn which validation this is."""
        host.begin(execution_engine, metrics)
        return super().metrics_validate(metrics, runtime_configuration, execution_engine, **kwargs)

    def _validate(
        self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None
    ) -> Any:
        rule, stored = self.as_rule(), (self.meta or {}).get(META, {})
        settings = Settings.model_validate(stored.get("suite", {}))
        domain = self._get_domain_kwargs() if self.row_condition else {"batch_id": self.batch_id}
        records = host.records_of(execution_engine, domain)
        shared, form = host.shared_in(execution_engine), runtime_configuration["result_format"]
        if not isinstance(records.data, pd.DataFrame):  # an engine sends a row's key with it
            key = [*(settings.key or ()), *id_columns(form)]
            settings = settings.model_copy(update={"key": list(dict.fromkeys(key))})
        whole = table = _table(records.data, rule, settings, shared)
        if records.rows is not None and whole.local:
            table = whole.local.take(records.rows)
        keep = form.get(META, ())
        with validating(whole, settings):
            outcomes = evaluate([rule], table, settings, Part(**stored.get("part", {})))
            if self.row_condition and not table.row_count:
                outcomes = list(map(_without_rows, outcomes))
            results = detailed_results(outcomes, settings, keep)
            # The expectations of one validation share their batch's profiles.
            batch = "profiles", id(records.data) if whole.local else repr(domain), settings.redact
            if batch not in shared:
                shared[batch] = profiles_for(whole, results, settings, keep)
            run = Run(settings.name, whole.row_count, results, shared[batch], whole.notes.remarks)
            status = worst(result.status for result in results)
            success = status in ("pass", "skip")
            shown = result_in_format(records.data, outcomes, form, success, settings.redact)
        # Stored beside the result, since GX strips the result itself under BOOLEAN_ONLY.
        kept = [result.to_dict() for result in results]
        for entry, result in zip(kept, results, strict=True):
            if result.status in ALARMS and result.details.chart:
                entry["chart"] = jsonable(result.details.chart)
        return _carrying(
            **shown,
            meta={META: {"status": status, "row_count": run.row_count, "results": kept}},
            run=run,
        )

    def _build_evr(self, raw_response: Any, **kwargs: Any) -> ExpectationValidationResult:
        result: ExpectationValidationResult = raw_response
        result.expectation_config = self.configuration
        status = result.meta[META]["status"]
        if status == "fail" or (status == "warn" and self.severity == FailureSeverity.CRITICAL):
            severity = FailureSeverity.CRITICAL if status == "fail" else FailureSeverity.WARNING
            result.expectation_config.severity = severity
        return result


def is_redacted(meta: dict[str, Any] | None) -> bool:
    """Whether an expectation with this `meta` belongs to a suite with `redact`."""
    return bool((meta or {}).get(META, {}).get("suite", {}).get("redact"))


def _table(data: Any, rule: Rule, settings: Settings, opened: dict[Any, Any]) -> Table:
    """Expectations share a frame's table, and so its statistics, unless a name needs respelling."""
    key = id(data), *(settings.key or ()), settings.redact
    table: Table | None = opened.get(key)
    if table is None or not all(map(table.has, rule.named_columns())):
        table = table_for(data, [rule], settings)
        if isinstance(data, pd.DataFrame):
            is_as_given = list(table.names) == list(header_of(data.columns).names)
            opened[key] = table if is_as_given else None
    return table


def _survives_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except TypeError:
        return False


def _without_rows(outcome: Outcome) -> Outcome:
    """The table has rows for all we know, so its message would mislead."""
    if outcome.result.status not in ALARMS:
        return outcome
    message = "No row meets the row condition."
    details = replace(outcome.result.details, headline=message)
    return outcome._replace(result=replace(outcome.result, message=message, details=details))


def _carrying(run: Run, **parts: Any) -> ExpectationValidationResult:
    result = ExpectationValidationResult(**parts)
    result.dq_run = run  # type: ignore[attr-defined]
    return result


class ColumnExpectation(RuleExpectation):
    """For a rule that judges each column by itself."""

    subject = "column"
    column: Any = host.pydantic.Field(
        None, description="The column. Default: every one that suits the rule."
    )
    columns: Any = host.pydantic.Field(None, description="Several columns, in place of `column`.")
    success_keys: ClassVar[tuple[str, ...]] = ("column", "columns")
    args_keys: ClassVar[tuple[str, ...]] = ("column",)

    def __init__(self, **options: Any) -> None:
        if options.get("column") is not None and options.get("columns") is not None:
            raise ValueError("Give `column` or `columns`, not both.")
        # GX's own Data Docs put `column` in a heading unescaped, so markup goes by the other name.
        if isinstance(column := options.get("column"), str) and set(column) & set('<"'):
            options["columns"] = [options.pop("column")]
        super().__init__(**options)


class MulticolumnExpectation(RuleExpectation):
    """For a rule that flags rows by several columns together."""

    subject = "column_list"
    column_list: Any = host.pydantic.Field(
        None, description="The columns. Default: all that suit the rule."
    )
    success_keys: ClassVar[tuple[str, ...]] = ("column_list",)
    args_keys: ClassVar[tuple[str, ...]] = ("column_list",)


class TableExpectation(RuleExpectation):
    """For an audit of the table."""

    subject = "columns"
    columns: Any = host.pydantic.Field(
        None, description="The columns. Default: all that suit the rule."
    )
    success_keys: ClassVar[tuple[str, ...]] = ("columns",)
