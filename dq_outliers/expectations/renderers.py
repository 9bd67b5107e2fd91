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

_GX_OWN = ("batch_id", "result_format", "catch_exceptions", "condition_parser")
_LONGEST_OPTION, _MOST_MESSAGES = 120, 5
"""Characters of an option, and results of one rule, that fit in a cell of GX's table."""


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
        stored = result.meta.get("dq_outliers", {})
        alarms = [one for one in stored.get("results", []) if one["status"] not in ("pass", "skip")]
        message = " ".join(
            one["message"] for one in (alarms or stored.get("results", []))[:_MOST_MESSAGES]
        )
        return _text(
            "$status $message",
            status=stored.get("status", "error").upper(),
            message=message.replace("`", ""),
        )

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_STATEMENT)
    def _diagnostic_unexpected_statement_renderer(cls, result: Any = None, **_: Any) -> Any:
        """The chart, as an image, so that nothing in it can be taken for markup."""
        from dq_outliers.report.drawing import chart_svg

        svg = next(
            filter(None, (chart_svg(chart, themed=False) for chart in charts_of(result))), None
        )
        source = base64.b64encode((svg or "").encode()).decode()
        return (
            [
                _text(
                    '<br><img alt="Chart of the finding" style="max-width:100%"'
                    f' src="data:image/svg+xml;base64,{source}">'
                )
            ]
            if svg
            else []
        )

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(cls, **_: Any) -> None:
        """None, because GX's own would show cell values unescaped."""


def charts_of(result: Any) -> list[dict[str, Any]]:
    """The chart data that is stored beside a GX result."""
    return [
        one["chart"]
        for one in result.meta.get("dq_outliers", {}).get("results", [])
        if one.get("chart")
    ]
