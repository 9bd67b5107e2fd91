"""Counts of what a column's cells look like. They add up over batches, and decide its type."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self


class _Summable:
    """Counts add up, sets unite, of two examples the first stays, and `most_` is a maximum."""

    def __add__(self, other: Self) -> Self:
        def combined(name: str) -> Any:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, dict) and not isinstance(mine, Counter):
                return theirs | mine
            if name.startswith("most_"):
                return max(mine, theirs)
            return mine | theirs if isinstance(mine, frozenset) else mine + theirs

        return type(self)(**{name: combined(name) for name in vars(self)})


@dataclass(frozen=True)
class NumberSurvey(_Summable):
    """The cells that look like numbers."""

    cells: int = 0
    most_distinct: int = 0
    """The most distinct ones in any one batch."""
    only_with: Counter[str] = field(default_factory=Counter)
    """For each decimal mark, the cells that are numbers with it and not with the other."""
    grouped: Counter[str] = field(default_factory=Counter)
    """Those of `only_with` in which the other mark separates thousands."""
    ambiguous: Counter[str] = field(default_factory=Counter)
    """For each mark, the cells in which it may be decimal or separate thousands."""
    examples: dict[str, str] = field(default_factory=dict)
    """For each mark, one of its `ambiguous` cells."""
    signs: Counter[str] = field(default_factory=Counter)
    """The cells with each currency or percent sign, and under "" with none. Zeros need none."""
    zero_padded: int = 0
    """Whole numbers with a leading zero."""
    lengths: frozenset[int] = frozenset()
    """The least and greatest lengths of the whole numbers in each batch."""
    code_like: int = 0
    """Too long for a 64-bit integer, or digits around an E, as 12E3 is."""
    addresses: int = 0
    """IP addresses, which look like amounts grouped by points."""


@dataclass(frozen=True)
class DateSurvey(_Summable):
    """The cells that look like dates."""

    valid: Counter[str] = field(default_factory=Counter)
    """For each order of day, month and year, the cells that are dates in it."""
    most_distinct: int = 0
    only_with: Counter[str] = field(default_factory=Counter)
    """For each order, the cells that nobody would write in the other."""
    ambiguous: int = 0
    """The cells whose date depends on the order."""
    examples: dict[str, str] = field(default_factory=dict)
    """Under "ambiguous", one of those."""
    version_like: int = 0
    """Those such as 1.2.10, which may be no date at all."""
    with_zone: int = 0


@dataclass(frozen=True)
class Survey(_Summable):
    """The cells of one column."""

    filled: int = 0
    """Those that hold anything, even a marker of a missing value."""
    values: int = 0
    """Those that are no marker of any kind."""
    most_distinct: int = 0
    weak_markers: int = 0
    """Those that are missing among numbers or dates, and values in text."""
    booleans: int = 0
    country_codes: int = 0
    """Values of two capital letters, among which NA is Namibia or North America."""
    numbers: NumberSurvey = NumberSurvey()
    dates: DateSurvey = DateSurvey()
