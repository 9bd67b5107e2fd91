"""Which class each rule name stands for. YAML, pandera and GX all go by these names."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache
from typing import Any

from dq_outliers.errors import SuiteError

FAMILIES = {
    "Detectors": "dq_outliers.rules.detectors",
    "Audits": "dq_outliers.rules.audits",
    "Learned rules": "dq_outliers.rules.learned",
}
"""The packages of our own rules, by their title in the reference."""

_classes: dict[str, Any] = {}


def register(rule: Any) -> None:
    """Give a rule class its name, unless another rule has it.

    A class may replace an earlier run of its own definition, as in a notebook.
    """
    if not rule.__module__.startswith(tuple(FAMILIES.values())):
        _load_built_in()  # they load on first use, and must have their names before anyone else
    other = _classes.get(rule.name, rule)
    if _full_name(other) != _full_name(rule):
        raise SuiteError(
            f"There is already a rule `{rule.name}`: {_full_name(other)}."
            f" Give {_full_name(rule)} another class name."
        )
    _classes[rule.name] = rule


def find(name: str) -> Any:
    """The class of a rule, or None. Only a name that is not yet known loads all the rules."""
    return _classes.get(name) or every_rule().get(name)


def every_rule() -> dict[str, Any]:
    """Our rules and the user's, in order of their names."""
    _load_built_in()
    return dict(sorted(_classes.items()))


@cache
def _load_built_in() -> None:
    for package in FAMILIES.values():
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")


def _full_name(rule: Any) -> str:
    return f"{rule.__module__}.{rule.__qualname__}"
