"""Every rule by name, and rules made from plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dq_outliers import wording
from dq_outliers.rules import registry
from dq_outliers.rules.base import Rule

_LONGEST_NAME = 80
"""Characters of an unknown name that a message repeats."""
_LOOSE_MATCH = 0.3
"""How alike a name must be to be offered. Among so few, even a poor match helps."""


def catalog() -> dict[str, type[Rule]]:
    """Every rule's class, by name."""
    return registry.every_rule()


def families() -> dict[str, list[type[Rule]]]:
    """Our own rules, under the title of their family."""
    return {
        title: [rule for rule in catalog().values() if rule.__module__.startswith(package)]
        for title, package in registry.FAMILIES.items()
    }


def rule_class(name: Any) -> type[Rule]:
    """The class of the rule with this name, in any letter case. Raises `ValueError` if none."""
    if isinstance(name, str):
        found: type[Rule] | None = registry.find(name) or registry.find(wording.folded(name))
        if found:
            return found
    hint = wording.did_you_mean(str(name), catalog(), _LOOSE_MATCH)
    raise ValueError(f"there is no rule {wording.named(str(name)[:_LONGEST_NAME])}.{hint}")


def parse_rule(description: Any) -> Any:
    """A rule from its name, or from a mapping of `rule` and its options."""
    if isinstance(description, str):
        description = {"rule": description}
    if isinstance(description, type) and issubclass(description, Rule):
        return description()
    if not isinstance(description, Mapping):
        return description
    options = dict(description)
    if "rule" not in options:
        raise ValueError("each rule needs a `rule:` that names it")
    return rule_class(options.pop("rule")).model_validate(options)
