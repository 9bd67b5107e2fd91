"""Every rule by name, and rules made from plain data."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import Any

from dq_outliers import wording
from dq_outliers.rules import audits, detectors, learned
from dq_outliers.rules.base import DEFINED, Rule

FAMILIES = {"Detectors": detectors, "Audits": audits, "Learned rules": learned}


@cache
def _load() -> None:
    for family in FAMILIES.values():
        for module in pkgutil.iter_modules(family.__path__):
            importlib.import_module(f"{family.__name__}.{module.name}")


def catalog() -> dict[str, type[Rule]]:
    _load()
    return dict(sorted(DEFINED.items()))


def rule_class(name: Any) -> type[Rule]:
    if isinstance(name, str) and (
        found := DEFINED.get(name) or catalog().get(wording.folded(name))
    ):
        return found
    hint = wording.did_you_mean(str(name), catalog(), 0.3)
    raise ValueError(f"there is no rule {wording.named(str(name)[:80])}.{hint}")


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
