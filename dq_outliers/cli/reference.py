"""The `rules` command, which describes the rules from their own docstrings and fields."""

from __future__ import annotations

import inspect
import json
import textwrap

from pydantic.fields import FieldInfo

from dq_outliers.errors import UsageError
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import families, rule_class
from dq_outliers.suite.yaml_form import json_schema

# Widths in characters. The first two fit the longest name of a rule and of an option.
_RULE_WIDTH, _OPTION_WIDTH, _LINE_WIDTH = 21, 17, 100


def options_of(rule: type[Rule]) -> list[tuple[str, str, str]]:
    """The name, default and description of each option of a rule, as text."""
    return [
        (name, _default(field), field.description or "")
        for name, field in rule.model_fields.items()
    ]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.default.name if isinstance(field.default, Rule) else field.default
    return "" if default is None else json.dumps(default).replace('"', "")


def rules_help(name: str | None, schema: bool) -> str:
    """What `rules` prints: a suite's JSON Schema, the help of the named rule, or a list of all."""
    if schema:
        return json.dumps(json_schema(), indent=1)
    if name is None:
        return _rule_list()
    try:
        rule = rule_class(name)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return _rule_help(rule)


def _rule_list() -> str:
    sections = []
    for title, rules in families().items():
        lines = [f"  {rule.name:<{_RULE_WIDTH}} {rule.summary()}" for rule in rules]
        sections.append("\n".join([title, *lines]))
    return "\n\n".join(sections)


def _rule_help(rule: type[Rule]) -> str:
    lines = [f"{rule.name}: {inspect.cleandoc(rule.__doc__ or '')}", "", "Options"]
    hanging_indent = " " * (_OPTION_WIDTH + 3)
    for option, default, description in options_of(rule):
        text = f"{description} [{default}]" if default else description
        label = f"  {option:<{_OPTION_WIDTH}} "
        lines.append(
            textwrap.fill(text, _LINE_WIDTH, initial_indent=label, subsequent_indent=hanging_indent)
        )
    return "\n".join(lines)
