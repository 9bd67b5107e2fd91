"""Recognises the values that people and programs write when they mean "unknown"."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from dq_outliers.engines.memory.blocks import BLOCK, map_blocks, positions_where
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.text import NUMBER_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED, to_python
from dq_outliers.numerics.arrays import Floats, Ints, sample_positions, sorted_value_counts
from dq_outliers.numerics.chunks import chunks

_ALWAYS = (
    r"(?i)^(|n/a|n\.a\.?|#n/a|null|\(null\)|<null>|nan|nat|<na>|\\n|undefined|unknown|missing|"
    r"not available|not specified|\(blank\)|tbd|[?.]+|-{1,}|#value!|#ref!|#div/0!|-9{3,}(\.0+)?|"
    r"1900-01-01.*|9999-12-31.*|0001-01-01.*|0000-00-00.*)$"
)
_AMONG_FREE_TEXT = (
    r"(?i)^(na|none|nil|unk|x{3,}|z{3,}|[0 ()-]{5,}|[9 ()-]{5,}|1970-01-01( 00:00:00)?)$"
)
"""Real values in some vocabularies: Namibia's code, no garage. Suspect only in other company."""
_NUMBERS = re.compile(
    r"-(1|9+|9+\.9+|9+8|[78]{2,})|9{2,}(\.9+)?|9{2,}[78]|255|-?3276[78]|65535|-?214748364[78]|4294967295"
)
_DATES = {
    *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01"),
    *("1969-12-31", "1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"),
}
_COMPANY = 20_000


class Suspect(NamedTuple):
    value: Any
    sure: bool
    """False for a zero that is a code only if other columns bear that out."""


def suspects_in(column: Column) -> list[Suspect]:
    if column.type.kind == "text":
        return _in_text(column)
    if column.type.kind not in ORDERED:
        return []
    values, counts = sorted_value_counts(column.sorted_finite())
    found = []

    def as_written(value: float) -> Any:
        rows = positions_where(lambda block: column.floats(block) == value, len(column))
        return column.cell(int(rows[0]))

    def is_code(sign: int, skipped: int) -> bool | None:
        inward = values[::sign][skipped:]
        customary = _is_customary(column.units.restore(inward[0]))
        return _is_apart(inward, counts[::sign][skipped:], sign, customary, column.type.kind)

    unchanged = 0
    for sign in (1, -1, 1, -1, 1):  # a second code may lie just inside the first
        if len(values) < 4 or unchanged == 2:
            break
        sure = is_code(sign, 0)
        outermost = (column.units.restore(value) for value in values[::sign][:2])
        if sure is None and len(values) > 4 and all(map(_is_customary, outermost)):
            sure = is_code(sign, 1)
        unchanged = unchanged + 1 if sure is None else 0
        if sure is not None:
            found.append(Suspect(as_written(values[::sign][0]), sure))
            values, counts = values[::sign][1:][::sign], counts[::sign][1:][::sign]
    if (filled := _filled(values, counts)) is not None:
        found.append(Suspect(as_written(filled), True))
    return found


def _is_customary(value: Any) -> bool:
    if isinstance(value, float | int):
        return bool(_NUMBERS.fullmatch(f"{value:.10g}"))
    return str(value)[:10] in _DATES


def _is_apart(values: Floats, counts: Ints, sign: int, customary: bool, kind: str) -> bool | None:
    """Whether the first of these values is a code. None means no, and False perhaps.

    With a `sign` of -1 they descend, and are judged as their mirror image.
    """
    end, count, others = sign * values[0], counts[0], len(values) - 1
    if count < 3 and not customary:
        return None
    rest = sign * values[1:13]
    below = np.cumsum(counts[1:], dtype=counts.dtype)
    ranks = np.ceil(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * below[-1]).astype(below.dtype)
    p05, p25, p50, p75, p95 = sign * values[1:][np.searchsorted(below, ranks)]
    gap, step = rest[0] - end, np.median(np.diff(rest))
    body = max(p75 - p25, (p95 - p05) / 3, step)
    if kind == "number" and sign == 1 and end == 0:
        if count < 3 or others < 10 or gap < 3.5 * step or count > below[-1] * 1.5:
            return None
        skew = (p95 + p05 - 2 * p50) / max(p95 - p05, step)
        return (
            True
            if gap > 0.5 * p50 or (gap > 0.15 * p50 and skew < 0.3)
            else (False if gap > 0.05 * p50 else None)
        )
    # The only negative value, below others that are bounded by zero or keep clear of it.
    piles_up = rest[0] > 0 or (rest[0] == 0 and counts[1] >= 0.7 * counts[2] and others > 3)
    if kind == "number" and sign == 1 and end < 0 <= rest[0]:
        if customary and (gap > 3 * step or (piles_up and count >= 3 and others > 3)):
            return True
        if count >= 5 and others >= 10 and gap > 10 * step:
            return True
    if end * sign in (1, 100):  # the top of a share, where values pile up
        return None
    if others < 10 and gap < 10 * body:  # so few values leave wide gaps anyway
        return None
    fringe = sign * values[min(max(5, others // 100) + 1, others)] - rest[0]
    if (
        customary
        and gap > (body if count > 1 else 3 * body)
        and gap > 3 * step
        and (count > 2 or gap > fringe)
    ):
        return True
    return True if count >= 4 and others >= 10 and gap > max(3 * body, 2 * fringe) else None


def _filled(values: Floats, counts: Ints) -> float | None:
    """A spike at the mean or median of the other values, where those hardly repeat."""
    if len(values) < 30:
        return None
    if counts.max() < max(10, 0.01 * counts.sum()):
        return None
    top = int(counts.argmax())
    nearby = max([*counts[max(0, top - 10) : top], *counts[top + 1 : top + 11]])
    if counts[top] < 8 * int(nearby) or values[top] == 0:
        return None
    below, above = int(counts[:top].sum()), int(counts[top + 1 :].sum())
    shift, square = (
        sum(
            float(counts[some] @ (values[some] - values[top]) ** power)
            for some in chunks(len(values))
        )
        / (below + above)
        for power in (1, 2)
    )
    doubt = np.sqrt((square - shift * shift) / (below + above))
    at_median = abs(below - above) <= 2 * int(nearby)
    return float(values[top]) if at_median or abs(shift) < 1.5 * doubt else None


def _in_text(column: Column) -> list[Suspect]:
    def candidates(block: slice) -> list[Any]:
        values = column.take(block).codes().values
        text = pc.utf8_trim_whitespace(arrow_strings(values))
        return list(values[matches_regex(text, f"{_ALWAYS}|{_AMONG_FREE_TEXT}")])

    seen = list(dict.fromkeys(chain.from_iterable(map_blocks(candidates, len(column)))))
    if not seen:
        return []
    # Whether a doubtful word is a code depends on its company, which a sample shows well enough.
    company = column.take(sample_positions(len(column), BLOCK)).codes().values[:_COMPANY]
    values = np.array(list(dict.fromkeys([*seen, *np.asarray(company, object)])), object)
    text = pc.utf8_trim_whitespace(arrow_strings(values))
    found = matches_regex(text, _ALWAYS)
    if (doubtful := matches_regex(text, _AMONG_FREE_TEXT)).any():
        lengths = np.asarray(pc.utf8_length(text))
        others = ~doubtful & ~found
        is_data = (
            others.any()
            and matches_regex(text, NUMBER_PATTERN + r"|^\d{4}-\d\d")[others].mean() > 0.9
        )
        is_code = matches_regex(text, "^[A-Z]{2,3}$") & (np.mean(lengths <= 3) > 0.5)
        is_word = matches_regex(text, r"(?i)^(none|nil)$") & (len(text) < 50)
        found = found | (doubtful & (is_data | ~(is_code | is_word)))
    return [Suspect(to_python(values[at]), True) for at in np.flatnonzero(found)]
