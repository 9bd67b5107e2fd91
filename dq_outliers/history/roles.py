"""Tells columns that measure something from those that only look like numbers."""

from __future__ import annotations

from enum import StrEnum

import numpy as np

from dq_outliers.engines.numbers import Numbers

_FEWEST_VALUES = 20
"""Fewer whole numbers look like codes or identifiers by chance."""
_PROBE_LEVELS = np.linspace(0.02, 0.98, 25)
"""Where the step to the next value is looked at. More probes would take a few ties for a count."""
_CONSECUTIVE_SHARE = 0.7
"""Identifiers are counted off, so most are one apart. The rest allows for deleted rows."""
_SMALLEST_CODE, _SMALLEST_LONG_IDENTIFIER = 100, 1e8
"""Numbers of one width may be codes from three digits on, and identifiers from nine. Shorter ones
are more often measurements."""
_MOST_CODES, _CODE_SPACING = 8, 20
"""Codes, such as HTTP statuses, are few and lie far apart. Small counts do not."""


class Role(StrEnum):
    """What a column of whole numbers is, if it is no measurement."""

    IDENTIFIER = "an identifier"
    FLAG = "a flag"
    CODE = "a code"


def role_of(values: Numbers) -> Role | None:
    """The role of a column without groups, going by its values and never by its name."""
    (count,), _, (low,), (high,) = values.extent()
    if values.units.type.kind != "number" or count < _FEWEST_VALUES or low == high:
        return None
    if values.count_fractions()[0]:
        return None
    least, greatest = int(low) + values.units.origin, int(high) + values.units.origin
    if (least, greatest) == (0, 1):
        return Role.FLAG
    ranks = (_PROBE_LEVELS * (count - 1)).astype(int)
    found = values.order_statistics(np.concatenate([ranks, ranks + 1])[:, None])[:, 0]
    probes, following = np.split(found, 2)
    steps, has_one_width = following - probes, len(str(least)) == len(str(greatest))
    if steps.min() >= 1:
        is_counted_off = np.mean(steps == 1) > _CONSECUTIVE_SHARE
        is_long = has_one_width and least >= _SMALLEST_LONG_IDENTIFIER
        return Role.IDENTIFIER if is_counted_off or is_long else None
    if steps.any() or not has_one_width or least < _SMALLEST_CODE:
        return None
    distinct = np.unique(probes)
    are_few = 1 < len(distinct) <= _MOST_CODES
    return Role.CODE if are_few and np.diff(distinct).max() > _CODE_SPACING else None
