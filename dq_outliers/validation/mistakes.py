"""A pydantic error as one sentence that names the nearest valid word."""

from __future__ import annotations

import re

from pydantic import ValidationError

from dq_outliers import wording
from dq_outliers.rules.base import DEFINED
from dq_outliers.rules.options import Between
from dq_outliers.validation.settings import Accepted, Settings

Place = tuple[str | int, ...]


def describe(error: ValidationError) -> tuple[Place, str]:
    """Where the first mistake is, and what it is. A misspelt option comes before its absence."""
    first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    place, message = first["loc"], first["msg"].removeprefix("Value error, ").rstrip(".")
    rule = next((one for one in DEFINED.values() if one.__name__ == error.title), None)
    owner = f"`{rule.name}`" if rule else "a suite"
    if first["type"] == "extra_forbidden":
        valid = [*rule.model_fields] if rule else ["version", "rules", *Settings.model_fields]
        if len(place) > 1 and place[0] in ("where", "accept"):
            owner, valid = (
                f"`{place[0]}`",
                [*(Between if place[0] == "where" else Accepted).model_fields],
            )
        hint = (
            wording.did_you_mean(str(place[-1]), valid, 0.5)
            or f" It has {wording.names(valid, 20)}."
        )
        return place, f"{owner} has no option {wording.named(str(place[-1]))}.{hint}"
    if first["type"] == "missing":
        return (
            place,
            f"{owner if len(place) == 1 else wording.named(str(place[0]))} needs"
            f" {wording.named(str(place[-1]))}.",
        )
    hint = ""
    if first["type"] == "literal_error":
        hint = wording.did_you_mean(str(first["input"]), re.findall(r"'(.*?)'", message), 0.4)
    subject = f"{wording.named(str(place[0]))} of {owner}" if place else owner
    message = message[0].lower() + message[1:] + ("" if message.endswith("?") else ".")
    return place, f"{subject}: {wording.printable(message)}{hint}"
