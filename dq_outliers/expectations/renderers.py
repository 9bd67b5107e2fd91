"""How the expectations read in GX's own Data Docs.

GX escapes a template's parameters and little else, so all that comes from users goes in those.
"""

from __future__ import annotations

import base64
from typing import Any

from great_expectations.render import (
    LegacyDiagnosticRendererType,
    LegacyRendererType,
    RenderedStringTemplateContent,
)
from great_expectations.render.renderer.renderer import renderer
from great_expectations.render.renderer_configuration import RendererValueType

from dq_outliers import wording
from dq_outliers.status import ALARMS

_GX_OWN = ("batch_id", "result_format", "catch_exceptions", "condition_parser")
_LONGEST_OPTION, _MOST_PASSES = 120, 5
"""Characters of an option, and results that passed, that fit in a cell of GX's table."""


def _text(template: str, **params: str) -> RenderedStringTemplateContent:
    return RenderedStringTemplateContent(
        content_block_type="string_template",
        string_template={"template": template, "params": params, "tag": "span"},
    )


def _description(expectation: Any, kwargs: dict[str, Any]) -> str:
    options = ", ".join(
        f"{name}={value}"[:_LONGEST_OPTION] for name, value in kwargs.items() if name not in _GX_OWN
    )
    return f"{expectation.rule.name}({options}): {expectation.rule.summary()}".replace("`", "")


class Renderers:
    """The renderers that all our expectations share."""

    @classmethod
    def _prescriptive_template(cls, renderer_configuration: Any) -> Any:
        description = _description(cls, renderer_configuration.kwargs)
        renderer_configuration.add_param(
            name="rule", param_type=RendererValueType.STRING, value=description
        )
        renderer_configuration.template_str = "$rule"
        return renderer_configuration

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(cls, configuration: Any = None, result: Any = None, **_: Any) -> Any:
        configuration = configuration or result.expectation_config
        return [
            _text(
                "$rule On a breach: $severity.",
                rule=_description(cls, configuration.kwargs),
                severity=configuration.severity.value,
            )
        ]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.OBSERVED_VALUE)
    def _diagnostic_observed_value_renderer(cls, result: Any = None, **_: Any) -> Any:
        """The message, unless there are several alarms, and every column at fault."""
        stored = result.meta.get("dq_outliers", {})
        alarms = _alarms(result)
        results = (alarms or stored.get("results", []))[:_MOST_PASSES] if len(alarms) < 2 else []
        told = " ".join(one["message"] for one in results)
        columns = dict.fromkeys(name for one in alarms for name in one["columns"])
        if not all(wording.named(name) in told for name in columns):
            told += f" Columns: {wording.names(columns, len(columns))}."
        status = stored.get("status", "error").upper()
        return _text("$status $told", status=status, told=told.replace("`", ""))

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_STATEMENT)
    def _diagnostic_unexpected_statement_renderer(cls, result: Any = None, **_: Any) -> Any:
        """Each alarm's chart and, if there are several, its message."""
        alarms, blocks = _alarms(result), []
        for one in alarms:
            if len(alarms) > 1:
                message = one["message"].replace("`", "")
                template = '<span class="d-block mt-3"><b>$status</b> $message</span>'
                blocks.append(_text(template, status=one["status"].upper(), message=message))
            if image := _image(one.get("chart")):
                blocks.append(_text(image))
        return blocks

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(cls, **_: Any) -> None:
        """None, because GX's own would show cell values unescaped."""


def _alarms(result: Any) -> list[dict[str, Any]]:
    stored = result.meta.get("dq_outliers", {}).get("results", [])
    return [one for one in stored if one["status"] in ALARMS]


def _image(chart: dict[str, Any] | None) -> str | None:
    """A chart as an image, so that nothing in it can be taken for markup."""
    from dq_outliers.report.drawing import chart_document

    if not (svg := chart and chart_document(chart)):
        return None
    source = base64.b64encode(svg.encode()).decode()
    return (
        '<img alt="Chart of the finding" class="d-block mt-2 rounded" style="max-width:100%"'
        f' src="data:image/svg+xml;base64,{source}">'
    )
