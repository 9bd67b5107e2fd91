"""Numbers, names and cell values as people read them.

Whatever comes from a cell enters a sentence through `cell`, `span` or `quoting`. Within
`redacting(True)` those give "[hidden]", so the value never becomes text.
"""

from __future__ import annotations

import datetime as dt
import difflib
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any

HIDDEN = "[hidden]"
_is_redacting = ContextVar("is_redacting", default=False)

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL = 60
"""Characters of a cell that are shown. More would crowd out the rest of the sentence."""
_SMALLEST_IN_FULL, _LARGEST_IN_FULL = 1e-5, 1e15
"""Numbers outside this range have too many zeros to count, and are written with an exponent."""
_FIRST_YEAR, _LAST_YEAR = 1900, 2100
"""Whole numbers in this range may well be years, and get no thousands separator."""
_CELL_DIGITS = 7
"""Significant digits of a cell: all that a 32-bit float has."""
_BOUND_DIGITS, _MOST_DIGITS = 3, 15
"""Significant digits of two bounds that lie well apart, and all that a 64-bit float has."""
_LONGEST_COMPARED = 200
"""Characters of a word that are compared with others, since that takes quadratic time."""


@contextmanager
def redacting(redact: bool) -> Iterator[None]:
    """Within this block, and in this thread or task only, hide or show cell values."""
    token = _is_redacting.set(redact)
    try:
        yield
    finally:
        _is_redacting.reset(token)


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float, digits: int = 3) -> str:
    """A number to about `digits` significant digits, never rounding its whole part."""
    if not isinstance(value, float) and isinstance(value, numbers.Integral):
        return f"{value:,}"
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if value == 0:
        return "0"
    if not _SMALLEST_IN_FULL <= abs(value) < _LARGEST_IN_FULL:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def plain(value: Any, digits: int = _CELL_DIGITS) -> str:
    """Any cell as short text."""
    if value is None:
        return "missing"
    if isinstance(value, float | int | Decimal) and not isinstance(value, bool):
        if value == value and _FIRST_YEAR <= value <= _LAST_YEAR and value % 1 == 0:
            return str(int(value))
        return number(value if isinstance(value, int) else float(value), digits)
    if isinstance(value, dt.timedelta) and value < dt.timedelta(0):
        return "-" + plain(-value)
    text = str(value)
    if isinstance(value, dt.datetime | dt.timedelta):
        text = text.removesuffix(" 00:00:00").removeprefix("0 days ")
    return printable(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "...")


def quoting(text: str) -> str:
    """Text that may reveal a cell, such as a library's error message."""
    return HIDDEN if _is_redacting.get() else text


def cell(value: Any, digits: int = _CELL_DIGITS) -> str:
    """A cell value, or a statistic that may equal one, inside a sentence."""
    text = plain(value, digits)
    return quoting(f'"{text}"' if isinstance(value, str) else text)


def digits_for(lower: Any, upper: Any) -> int:
    """Enough significant digits to tell two bounds apart."""
    if isinstance(lower, float) and isinstance(upper, float) and 0 < upper - lower < math.inf:
        size = max(abs(lower), abs(upper)) / (upper - lower)
        shared_digits = max(0, math.ceil(math.log10(size / 2)))
        return min(_MOST_DIGITS, _BOUND_DIGITS + shared_digits)
    return _CELL_DIGITS


def span(lower: Any, upper: Any) -> str:
    """Two bounds, as in "12.1 to 88.4"."""
    digits = digits_for(lower, upper)
    return f"{cell(lower, digits)} to {cell(upper, digits)}"


def percent(share: float) -> str:
    """A share as in "12%". Near the whole it gets one more digit."""
    rounds_to_all = share > 0.99
    return f"{number(100.0 * share, 3 if rounds_to_all else 2)}%"


def counted(count: int, noun: str) -> str:
    """As in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def agreeing(count: int, one: str, many: str) -> str:
    """The form of a word that agrees with a count."""
    return one if count == 1 else many


def named(column: str) -> str:
    """A column's name in backticks."""
    return f"`{printable(column)}`"


def listed(items: Sequence[str], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(columns: Iterable[str], most: int = 5) -> str:
    """The names of some columns, as a list in a sentence."""
    return listed([named(column) for column in columns], most)


def clauses(items: Sequence[str], most: int = 4) -> str:
    """Several findings as one sentence."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "; ".join([*items[:most], *more]) + "."


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A question that offers the nearest choice, or nothing."""
    by_case = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold()[:_LONGEST_COMPARED], by_case, 1, cutoff)
    return f" Did you mean {named(by_case[near[0]])}?" if near else ""


def folded(name: str) -> str:
    """A name without its letter case, and with any spacing as one underscore."""
    return re.sub(r"[\s_]+", "_", name.strip()).casefold()


def capitalised(text: str) -> str:
    """A clause as the start of a sentence. Unlike `str.capitalize`, the rest keeps its case."""
    return text[:1].upper() + text[1:]
