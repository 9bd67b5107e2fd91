"""Numbers, names and cell values as people read them.

Whatever comes from a cell passes through `cell` or `span`, which mark it, so that redaction can
take it out of a finished sentence.
"""

from __future__ import annotations

import datetime as dt
import difflib
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

HIDDEN = "[hidden]"
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Unicode reserves these for a program's own use
_MARKED = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}")
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0\ufdd1\ufffe\uffff]"
)
_LONGEST_CELL = 60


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
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def plain(value: Any, digits: int = 7) -> str:
    """Any cell as short text."""
    if value is None:
        return "missing"
    if isinstance(value, float | int | Decimal) and not isinstance(value, bool):
        if value == value and 1900 <= value <= 2100 and value % 1 == 0:  # quite likely a year
            return str(int(value))
        return number(value if isinstance(value, int) else float(value), digits)
    if isinstance(value, dt.timedelta) and value < dt.timedelta(0):
        return "-" + plain(-value)
    text = str(value)
    if isinstance(value, dt.datetime | dt.timedelta):
        text = text.removesuffix(" 00:00:00").removeprefix("0 days ")
    return printable(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "...")


def marked(text: str) -> str:
    """Text that reveals a cell."""
    return f"{_OPEN}{text}{_CLOSE}"


def cell(value: Any, digits: int = 7) -> str:
    """A cell value, or a statistic that may equal one, inside a sentence."""
    text = plain(value, digits)
    return marked(f'"{text}"' if isinstance(value, str) else text)


def digits_for(lower: Any, upper: Any) -> int:
    """Enough significant digits to tell two bounds apart."""
    if isinstance(lower, float) and isinstance(upper, float) and 0 < upper - lower < math.inf:
        size = max(abs(lower), abs(upper)) / (upper - lower)
        return min(15, 3 + max(0, math.ceil(math.log10(size) - 0.3)))
    return 7


def span(lower: Any, upper: Any) -> str:
    """Two bounds, as in "12.1 to 88.4"."""
    digits = digits_for(lower, upper)
    return f"{cell(lower, digits)} to {cell(upper, digits)}"


def unmarked(text: str) -> str:
    return _MARKED.sub(r"\1", text)


def finished(text: str, redact: bool = False) -> str:
    """A sentence without its marks, and under redaction without what they marked."""
    return printable(_MARKED.sub(HIDDEN, text) if redact else unmarked(text))


def percent(share: float) -> str:
    return f"{number(100.0 * share, 3 if share > 0.99 else 2)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def agreeing(count: int, one: str, many: str) -> str:
    return one if count == 1 else many


def named(column: str) -> str:
    return f"`{printable(column)}`"


def listed(items: Sequence[str], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(columns: Iterable[str], most: int = 5) -> str:
    return listed([named(column) for column in columns], most)


def clauses(items: Sequence[str], most: int = 4) -> str:
    """Several findings as one sentence."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "; ".join([*items[:most], *more]) + "."


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A question that offers the nearest choice, or nothing."""
    by_case = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold()[:200], by_case, 1, cutoff)
    return f" Did you mean {named(by_case[near[0]])}?" if near else ""


def folded(name: str) -> str:
    """A name without its letter case, and with any spacing as one underscore."""
    return re.sub(r"[\s_]+", "_", name.strip()).casefold()
