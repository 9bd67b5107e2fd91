"""The rules described from their own docstrings and fields."""

from __future__ import annotations

import inspect
import json
import textwrap

from pydantic.fields import FieldInfo

from dq_outliers.errors import UsageError
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import FAMILIES, catalog, rule_class
from dq_outliers.suite.yaml_form import json_schema


def families() -> dict[str, list[type[Rule]]]:
    return {
        title: [rule for rule in catalog().values() if rule.__module__.startswith(family.__name__)]
        for title, family in FAMILIES.items()
    }


def options_of(rule: type[Rule]) -> list[tuple[str, str, str]]:
    """Each option's name, default and meaning."""
    return [
        (name, _default(field), field.description or "")
        for name, field in rule.model_fields.items()
    ]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.default.name if isinstance(field.default, Rule) else field.default
    return "" if default is None else json.dumps(default).replace('"', "")


def described(name: str | None, schema: bool) -> str:
    if schema:
        return json.dumps(json_schema(), indent=1)
    if name is None:
        return "\n\n".join(
            "\n".join([title, *(f"  {rule.name:<21} {rule.summary()}" for rule in rules)])
            for title, rules in families().items()
        )
    try:
        rule = rule_class(name)
    except ValueError as error:
        raise UsageError(str(error)) from None
    options = [
        textwrap.fill(
            meaning + f" [{default}]" * bool(default),
            100,
            initial_indent=f"  {option:<17} ",
            subsequent_indent=" " * 20,
        )
        for option, default, meaning in options_of(rule)
    ]
    return "\n".join(
        [f"{rule.name}: {inspect.cleandoc(rule.__doc__ or '')}", "", "Options", *options]
    )
