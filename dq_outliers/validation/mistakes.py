"""Explains a mistake in a rule's options or a suite's settings, in one sentence."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from dq_outliers import wording
from dq_outliers.reading.options import ReadOptions
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import catalog
from dq_outliers.rules.options import Between
from dq_outliers.validation.settings import Accepted, Settings

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value in nested options."""

_NESTED_MODELS: dict[str | int, type[BaseModel]] = {
    "where": Between,
    "accept": Accepted,
    "read": ReadOptions,
}
_OPTION_SIMILARITY, _CHOICE_SIMILARITY = 0.5, 0.4
"""How like a valid option or choice a word must be for "Did you mean".

Lower catches worse typos, but suggests unrelated words.
"""
_MAX_LISTED_OPTIONS = 20
"""How many valid options a message names. More would bury the mistake."""


def explain_mistake(error: ValidationError) -> tuple[Place, str]:
    """Where the first mistake in a pydantic error is, and a sentence that says what it is.

    An unknown option comes first, since a misspelling also makes the right option absent.
    """
    mistakes = error.errors()
    mistake = next((one for one in mistakes if one["type"] == "extra_forbidden"), mistakes[0])
    place = mistake["loc"]
    rule = next((one for one in catalog().values() if one.__name__ == error.title), None)
    owner = f"`{rule.name}`" if rule else "a suite"
    if mistake["type"] == "extra_forbidden":
        return place, _unknown_option(place, owner, rule)
    if mistake["type"] == "missing":
        if len(place) > 1:
            owner = wording.named(str(place[0]))
        return place, f"{owner} needs {wording.named(str(place[-1]))}."
    return place, _invalid_value(mistake, owner)


def _unknown_option(place: Place, owner: str, rule: type[Rule] | None) -> str:
    if len(place) > 1 and place[0] in _NESTED_MODELS:
        owner, valid = f"`{place[0]}`", list(_NESTED_MODELS[place[0]].model_fields)
    elif rule:
        valid = list(rule.model_fields)
    else:
        valid = ["version", "rules", *Settings.model_fields]
    option = str(place[-1])
    hint = wording.did_you_mean(option, valid, _OPTION_SIMILARITY)
    if not hint:
        hint = f" It has {wording.names(valid, _MAX_LISTED_OPTIONS)}."
    return f"{owner} has no option {wording.named(option)}.{hint}"


def _invalid_value(mistake: Mapping[str, Any], owner: str) -> str:
    place = mistake["loc"]
    subject = f"{wording.named(str(place[0]))} of {owner}" if place else owner
    message = mistake["msg"].removeprefix("Value error, ").rstrip(".")
    hint = ""
    if mistake["type"] == "literal_error":
        choices = re.findall(r"'(.*?)'", message)
        hint = wording.did_you_mean(str(mistake["input"]), choices, _CHOICE_SIMILARITY)
    message = message[0].lower() + message[1:]
    if not message.endswith("?"):
        message += "."
    return f"{subject}: {wording.printable(message)}{hint}"
