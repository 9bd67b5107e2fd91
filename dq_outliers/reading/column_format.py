"""Decides from the survey of a whole column what it holds, and how its cells are written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.types import MISMATCHES_A_VALUE
from dq_outliers.reading.numbers import OTHER_MARK
from dq_outliers.reading.options import DeclaredType, ReadOptions
from dq_outliers.reading.survey import DateSurvey, NumberSurvey, Survey

_MAJORITY_SHARE = 0.5
"""A column takes a type that more than this share of its values have.

Lower would type columns of mixed codes; higher would leave badly damaged columns as text.
"""
_MIN_DISTINCT_VALUES, _MIN_DISTINCT_SHARE = 10, 0.8
"""Where a few words fill most cells, a type needs so many of the distinct strings, and this share.

Lower would take labels with a few numeric ones for numbers; higher would take measurements that
are mostly "pending" for text.
"""
_CODE_SHARE = 0.1
"""Whole numbers are codes if several of them, and more than this share, are written as no count is.

Lower would let a few odd cells take a column out of judgement; higher would strip codes of zeros.
"""
_FIXED_WIDTH_CODE_SHARE, _MIN_CODE_WIDTH = 0.01, 3
"""Less is needed where all have one length, as postcodes do. Counts seldom have, past two digits."""
_STRAY_SHARE = 0.1
"""Up to this share of cells are strays: they neither settle how others are read, nor leave it open.

Lower would let a few typing errors scale a column by 1,000; higher would ask for more options.
"""
_COUNTRY_CODE_SHARE = 0.8
"""`NA` is a value if more than this share of the other values are two capital letters.

Lower would keep real missing values as text; higher would lose Namibia from an untidy column.
"""


@dataclass(frozen=True)
class ColumnFormat:
    """What a column holds, and how it is written."""

    kind: Literal["number", "date", "boolean", "text", "empty"]
    decimal: str | None = "."
    """None if nothing shows it, and the few cells that need it are mismatches. So for `date_order`."""
    sign: str = ""
    """The currency or percent sign of its numbers."""
    is_whole: bool = False
    """Whether none of its numbers has a decimal mark."""
    date_order: str | None = "dmy"
    has_zone: bool = False
    keeps_na: bool = False
    """Whether `NA` is a value of its text."""
    holds_codes: bool = False
    """Whether it is text although it looks like numbers."""
    ambiguity: Ambiguity | None = None
    """Why it stays text, if it can be read in two ways."""


@dataclass(frozen=True)
class Conventions:
    """How a file writes numbers and dates. The user's word comes first, and a column's own next."""

    given: ReadOptions
    decimal: str | None
    """The mark on which all the columns that prove one agree."""
    date_order: str | None
    favours_decimal_comma: bool

    @classmethod
    def of(
        cls, surveys: Sequence[Survey], given: ReadOptions, favours_decimal_comma: bool
    ) -> Conventions:
        """What one column leaves open, the others may settle."""
        numbers = [one.numbers for one in surveys if _holds_numbers(one)]
        marks = (_proven_mark(one, dict.fromkeys(".,", one.cells)) for one in numbers)
        dates = [one.dates for one in surveys if _holds_dates(one, given.date_order)]
        orders = (_winner(one.only_with) for one in dates if not _may_be_versions(one))
        return cls(given, _unanimous(marks), _unanimous(orders), favours_decimal_comma)


def column_format(
    survey: Survey, declared: DeclaredType | None, conventions: Conventions
) -> ColumnFormat:
    """The format of a column. One that is `declared` a type that hardly any cell has is text."""
    if not survey.values and (not survey.weak_markers or declared in ("number", "date")):
        return ColumnFormat("empty")
    found = None
    if declared == "number" or (declared is None and _holds_numbers(survey)):
        found = _number_format(survey, conventions, is_declared=declared is not None)
    elif declared == "date" or (
        declared is None and _holds_dates(survey, conventions.given.date_order)
    ):
        found = _date_format(survey, conventions, is_declared=declared is not None)
    elif declared != "text" and survey.booleans == survey.values + survey.weak_markers:
        found = ColumnFormat("boolean")
    return found or ColumnFormat(
        "text",
        keeps_na=survey.country_codes > _COUNTRY_CODE_SHARE * survey.values,
        holds_codes=declared is None and _is_mostly_numbers(survey) and _are_codes(survey.numbers),
    )


def _number_format(
    survey: Survey, conventions: Conventions, is_declared: bool
) -> ColumnFormat | None:
    numbers = survey.numbers
    proven = _proven_mark(numbers, numbers.ambiguous)
    decimal = conventions.given.decimal or proven or conventions.decimal
    if not decimal:
        # 1,234 is always ambiguous. So is 1.234 among semicolons, which go with decimal commas.
        marks = ",." if conventions.favours_decimal_comma else ","
        doubted = max(marks, key=numbers.ambiguous.__getitem__)
        if numbers.ambiguous[doubted] > _STRAY_SHARE * numbers.cells:
            return ColumnFormat("text", ambiguity=Ambiguity("decimal", numbers.examples[doubted]))
        has_points = numbers.ambiguous["."] > numbers.ambiguous[doubted]
        decimal = "." if has_points or not numbers.ambiguous[doubted] else None
    sign = _winner(numbers.signs) or ""
    is_whole = not (is_declared or numbers.examples or numbers.only_with.total())
    invalid = (
        numbers.only_with.total() - numbers.only_with[decimal or ""],
        numbers.signs.total() - numbers.signs[sign],
        numbers.code_like if is_whole else 0,
    )
    # Numbers that are written in two ways are still numbers, so only few valid ones make it text.
    valid = numbers.cells - sum(invalid)
    if not _is_enough(valid, survey):
        return None
    return ColumnFormat("number", decimal=decimal, sign=sign, is_whole=is_whole)


def _proven_mark(numbers: NumberSurvey, at_stake: Mapping[str, int]) -> str | None:
    """The decimal mark that a column shows, with so many cells `at_stake` for each mark.

    One 1.234,5 shows that points separate thousands. One 2,5 does not, as it may be a stray.
    """
    mark = _winner(numbers.only_with)
    if mark is None or numbers.grouped[mark]:
        return mark
    return mark if numbers.only_with[mark] > _STRAY_SHARE * at_stake[OTHER_MARK[mark]] else None


def _date_format(
    survey: Survey, conventions: Conventions, is_declared: bool
) -> ColumnFormat | None:
    dates, order = survey.dates, conventions.given.date_order
    if order or is_declared or not _may_be_versions(dates):
        found = order or _winner(dates.only_with) or conventions.date_order
    else:
        found = None
    valid = dates.valid[found or "dmy"]
    if not found and dates.ambiguous > _STRAY_SHARE * valid:
        return ColumnFormat("text", ambiguity=Ambiguity("date_order", dates.examples["ambiguous"]))
    if not _is_enough(valid, survey):
        return None
    return ColumnFormat("date", date_order=found, has_zone=2 * dates.with_zone > valid)


def _may_be_versions(dates: DateSurvey) -> bool:
    return dates.version_like >= max(dates.valid.values(), default=0)


def _holds_numbers(survey: Survey) -> bool:
    return _is_mostly_numbers(survey) and not _are_codes(survey.numbers)


def _is_mostly_numbers(survey: Survey) -> bool:
    return _is_most(survey.numbers.cells, survey.numbers.most_distinct, survey)


def _holds_dates(survey: Survey, given_order: str | None) -> bool:
    dates = survey.dates
    # The year is never guessed to come first, as any 45-03-12 would then be a date.
    valid = max(dates.valid[order] for order in ([given_order] if given_order else ["dmy", "mdy"]))
    # Dates in both orders are still dates, though only those in the commoner one are valid.
    in_another_order = min(dates.only_with["dmy"], dates.only_with["mdy"])
    return _is_most(valid + min(in_another_order, valid), dates.most_distinct, survey)


def _is_most(cells: int, distinct: int, survey: Survey) -> bool:
    """Whether most cells match or, where a few words fill most cells, most distinct strings."""
    if cells > _MAJORITY_SHARE * survey.values:
        return True
    distinct_needed = max(_MIN_DISTINCT_VALUES, _MIN_DISTINCT_SHARE * survey.most_distinct)
    return _is_enough(cells, survey) and distinct > distinct_needed


def _is_enough(valid: int, survey: Survey) -> bool:
    """Whether a table would still know the column by its valid cells."""
    return valid * MISMATCHES_A_VALUE > survey.values - valid


def _are_codes(numbers: NumberSurvey) -> bool:
    """Whether they are postcodes, part numbers, long identifiers or IP addresses."""
    if numbers.addresses > _MAJORITY_SHARE * numbers.cells:
        return True
    if numbers.only_with.total():
        return False
    unlike_counts = numbers.zero_padded + numbers.code_like
    share = unlike_counts / numbers.cells
    has_fixed_width = len(numbers.lengths) == 1 and min(numbers.lengths) >= _MIN_CODE_WIDTH
    if unlike_counts > 1:
        return share > (_FIXED_WIDTH_CODE_SHARE if has_fixed_width else _CODE_SHARE)
    # One cell is evidence only among very few.
    return share >= _MAJORITY_SHARE or (has_fixed_width and share > _CODE_SHARE)


def _winner(votes: Counter[str]) -> str | None:
    """The choice with the most votes, if any has one. Of equals, the first in alphabetical order."""
    return max(sorted(+votes), key=votes.__getitem__, default=None)


def _unanimous(votes: Iterable[str | None]) -> str | None:
    choices = set(votes) - {None}
    return choices.pop() if len(choices) == 1 else None
