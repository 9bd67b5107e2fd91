"""Tells columns that measure something from those that only look like numbers."""

from __future__ import annotations

import numpy as np

from dq_outliers.engines.numbers import Numbers

IDENTIFIER, FLAG, CODE = "an identifier", "a flag", "a code"
_PROBES = np.linspace(0.02, 0.98, 25)


def role_of(values: Numbers) -> str | None:
    """What an ungrouped column of whole numbers is, going by its values and never by its name."""
    count, _, low, high = (part[0] for part in values.summary())
    if (
        values.units.type.kind != "number"
        or count < 20
        or low == high
        or values.count_fractions()[0]
    ):
        return None
    origin = values.units.origin
    if (low + origin, high + origin) == (0, 1):
        return FLAG
    ranks = (_PROBES * (count - 1)).astype(int)
    probes, following = np.split(
        values.ranked(np.concatenate([ranks, ranks + 1])[:, None])[:, 0], 2
    )
    steps = following - probes
    # Identifiers are counted off: never the same twice, and mostly one apart.
    if steps.min() >= 1 and np.mean(steps == 1) > 0.7:
        return IDENTIFIER
    same_width = low + origin >= 100 and len(str(int(low) + origin)) == len(str(int(high) + origin))
    if same_width and steps.min() >= 1 and low + origin >= 1e8:
        return IDENTIFIER
    distinct = np.unique(probes)
    if same_width and not steps.any() and 1 < len(distinct) <= 8 and np.diff(distinct).max() > 20:
        return CODE
    return None
