"""Infers the type of each column of text, and converts it. Each distinct string is parsed once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.notes import Ambiguity
from dq_outliers.engines.text import matches_regex
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Bools, sample_positions
from dq_outliers.reading.dates import DateParser
from dq_outliers.reading.numbers import NumberParser
from dq_outliers.reading.plain import MISSING_TOKENS, as_plain

_Parser = TypeVar("_Parser", NumberParser, DateParser)

_WEAK_MISSING_TOKENS = ["none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "missing"]
"""What stands for a missing value among numbers or dates, but may be a real value in text."""
_PILOT_SAMPLE_CELLS = 2000
"""How many cells are inspected before a whole column is. More is surer and slower."""
_MIN_PILOT_VALUES = _PILOT_SAMPLE_CELLS // 4
"""A pilot sample needs more non-missing values than this to rule out a type.

Fewer would spare parsing sparse text, at the risk of overlooking its numbers.
"""
_MIN_CELLS_TO_SKIP_ENCODING = 10 * _PILOT_SAMPLE_CELLS
"""A shorter column is always dictionary-encoded, since sampling it would save too little."""
_MIN_DISTINCT_TO_SKIP_ENCODING = 0.99 * _PILOT_SAMPLE_CELLS
"""With more distinct strings in the pilot sample, too few repeat to repay the cost of hashing."""
_MAJORITY_SHARE = 0.5
"""A column takes a type that more than this share of its values have.

Lower would type columns of mixed codes; higher would leave badly damaged columns as text.
"""
_MINORITY_SHARE, _MIN_DISTINCT_VALUES, _MIN_DISTINCT_SHARE = 0.1, 10, 0.8
"""Where a few words fill most cells, a type needs these shares of cells and of distinct strings.

Lower would take labels with a few numeric ones for numbers; higher would take measurements that
are mostly "pending" for text.
"""
_COUNTRY_CODE_SHARE = 0.8
"""`NA` is a value if more than this share of the other strings are two capital letters.

Lower would keep real missing values as text; higher would lose Namibia from an untidy column.
"""
_EXACT_FLOAT_LIMIT = 2**53
"""A float holds every integer below this exactly."""


class Conventions(NamedTuple):
    """How a file writes numbers and dates, as far as the user or its delimiter has said."""

    decimal: str | None = None
    date_order: str | None = None
    semicolon_delimited: bool = False


class FileColumn(NamedTuple):
    """One column of a file, before the conventions of the whole file are known."""

    cells: Any
    """Typed Arrow values or, if the type is still open, a dictionary array of trimmed strings."""
    non_blank: Bools
    """Which cells hold anything at all, even a token for a missing value."""
    has_decimal_point: bool = False
    """Whether its numbers prove that the decimal mark is a point."""

    def filter(self, rows: Bools) -> FileColumn:
        """The column with only these rows' cells. `non_blank` still covers every row."""
        return self._replace(cells=self.cells.filter(rows))


def prepare_column(conventions: Conventions, cells: Any) -> FileColumn:
    """Type an Arrow column at once if it is plain, or else dictionary-encode it for the parsers."""
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if not pa.types.is_string(cells.type):
        return FileColumn(cells, np.asarray(cells.is_valid()))
    if plain := as_plain(cells, conventions.decimal):
        if plain.values.null_count:
            non_blank = np.asarray(pc.binary_length(cells)) > 0
        else:
            non_blank = np.broadcast_to(True, len(cells))
        return FileColumn(plain.values, non_blank, plain.has_decimal_point)
    if _is_nearly_unique(cells):
        codes, strings = np.arange(len(cells), dtype=np.int32), cells
    else:
        encoded = cells.dictionary_encode().combine_chunks()
        codes, strings = np.asarray(encoded.indices), pa.chunked_array([encoded.dictionary])
    strings = pc.utf8_trim_whitespace(strings).combine_chunks()
    non_blank = (np.asarray(pc.binary_length(strings)) > 0)[codes]
    return FileColumn(pa.DictionaryArray.from_arrays(codes, strings, safe=False), non_blank)


def _is_nearly_unique(cells: Any) -> bool:
    if len(cells) <= _MIN_CELLS_TO_SKIP_ENCODING:
        return False
    pilot_sample = cells[:: len(cells) // _PILOT_SAMPLE_CELLS]
    return len(pilot_sample.unique()) > _MIN_DISTINCT_TO_SKIP_ENCODING


class _TextColumn:
    """A dictionary-encoded column, with the parser that suits its strings, if one does."""

    def __init__(self, column: Any) -> None:
        self._strings, self._codes = column.dictionary, np.asarray(column.indices)
        self._counts = np.bincount(self._codes, minlength=len(self._strings))
        is_used = self._counts > 0
        if not is_used.all():  # the strings of blank rows, which have been dropped
            self._strings, self._counts = self._strings.filter(is_used), self._counts[is_used]
            self._codes = (np.cumsum(is_used) - 1)[self._codes]
        self._lower_case = pc.utf8_lower(self._strings)
        self._is_missing = self._is_in(MISSING_TOKENS)
        self._is_weakly_missing = self._is_in(_WEAK_MISSING_TOKENS)
        self._is_value = ~self._is_missing & ~self._is_weakly_missing
        self.numbers = self._parser_if_suitable(NumberParser)
        if self.numbers and self.numbers.are_identifiers():
            self.numbers = None
        self.dates = None if self.numbers else self._parser_if_suitable(DateParser)

    def weak_missing_tokens(self) -> list[str]:
        """The words such as `none` that this column shows to mean a missing value."""
        if not (self.numbers or self.dates):
            return []
        return list(self._lower_case.filter(self._is_weakly_missing).to_pylist())

    def convert(
        self, given: Conventions, inferred: Conventions, missing_tokens: list[str]
    ) -> tuple[pd.Series, Ambiguity | None]:
        """The typed column, and its ambiguity if that is why it stays text.

        What the user has `given` comes first, then this column's own evidence, and then what is
        `inferred` from the other columns.
        """
        values = ambiguity = None
        if self.numbers:
            decimal = given.decimal or self.numbers.decimal or inferred.decimal
            if not decimal:
                ambiguity = self.numbers.ambiguity(given.semicolon_delimited)
            if not ambiguity:
                values = self.numbers.parse(decimal or ".")
        elif self.dates:
            order = given.date_order or self.dates.order or inferred.date_order
            if not order:
                ambiguity = self.dates.ambiguity()
            if not ambiguity:
                values = self.dates.parse(order or "dmy")
        if values is not None and self._is_mostly(values.notna().to_numpy()):
            return self._with_type_mismatches(values), None
        return self._as_strings_or_booleans(missing_tokens), ambiguity

    def _parser_if_suitable(self, parser_class: type[_Parser]) -> _Parser | None:
        """A parser that matches most of the column. A pilot sample spares trying it on free text."""
        if len(self._strings) > _PILOT_SAMPLE_CELLS:
            sample = self._codes[sample_positions(len(self._codes), _PILOT_SAMPLE_CELLS)]
            sample = sample[self._is_value[sample]]
            if len(sample) > _MIN_PILOT_VALUES:
                pilot = parser_class(self._strings.take(sample), self._counts[sample])
                if not pilot.matches.any():
                    return None
        parser = parser_class(self._strings, self._counts)
        return parser if self._is_mostly(parser.matches) else None

    def _is_in(self, words: list[str]) -> Bools:
        return np.asarray(pc.is_in(self._lower_case, pa.array(words, pa.string())))

    def _is_mostly(self, matches: Bools) -> bool:
        """Whether most cells match or, where a few words fill most cells, most distinct strings."""
        share = self._counts[matches].sum() / max(self._counts[self._is_value].sum(), 1)
        if share > _MAJORITY_SHARE:
            return True
        distinct_needed = max(_MIN_DISTINCT_VALUES, _MIN_DISTINCT_SHARE * self._is_value.sum())
        return bool(share > _MINORITY_SHARE and matches.sum() > distinct_needed)

    def _with_type_mismatches(self, values: pd.Series) -> pd.Series:
        """Expand one value for each string to the column. Strings that did not parse stay text."""
        is_mismatch = values.isna().to_numpy() & self._is_value
        if is_mismatch.any():
            values = values.astype(object).where(values.notna(), None)
            values[is_mismatch] = self._strings.filter(is_mismatch).to_pylist()
        values = _with_numpy_dtype(values)
        return pd.Series(values.array.take(self._codes), dtype=values.dtype, copy=False)

    def _as_strings_or_booleans(self, missing_tokens: list[str]) -> pd.Series:
        is_missing = self._is_missing | self._is_in(missing_tokens)
        has_values = self._is_value.any()
        is_na = np.asarray(pc.equal(self._strings, "NA"))
        if has_values and is_na.any() and self._holds_country_codes():
            is_missing = is_missing & ~is_na  # Namibia, or North America
        if is_missing.all():
            return pd.Series(np.full(len(self._codes), np.nan))
        if has_values and self._is_in(["true", "false"])[~is_missing].all():
            booleans = pd.Series(self._is_in(["true"]), dtype="boolean").mask(is_missing)
            return self._with_type_mismatches(booleans)
        strings = pc.if_else(is_missing, None, self._strings.cast(pa.large_string()))
        return strings.take(self._codes).to_pandas()

    def _holds_country_codes(self) -> bool:
        is_code = matches_regex(self._strings.filter(self._is_value), "^[A-Z]{2}$")
        return bool(is_code.mean() > _COUNTRY_CODE_SHARE)


def typed_columns(
    columns: Mapping[str, FileColumn], conventions: Conventions
) -> tuple[dict[str, pd.Series], dict[str, Ambiguity]]:
    """Convert a file's columns, and tell which stay text because they can be read in two ways."""
    is_valid_decimal = conventions.decimal in (None, ".", ",")
    is_valid_order = conventions.date_order in (None, "dmy", "mdy")
    if not (is_valid_decimal and is_valid_order):
        raise InputError("the decimal mark must be `.` or `,`, and the date order `dmy` or `mdy`.")
    cells = {name: column.cells for name, column in columns.items()}
    untyped = [name for name in cells if pa.types.is_dictionary(cells[name].type)]
    threads = threads_for(max(map(len, cells.values()), default=0))
    texts = map_threads(lambda name: _TextColumn(cells[name]), untyped, threads)
    text_by_name = dict(zip(untyped, texts, strict=True))
    # What one column leaves open, the others may settle, if they agree.
    decimals = [text.numbers.decimal for text in texts if text.numbers]
    decimals += ["." for column in columns.values() if column.has_decimal_point]
    orders = [text.dates.order for text in texts if text.dates]
    inferred = Conventions(_unanimous(decimals), _unanimous(orders))
    missing_tokens = sorted({token for text in texts for token in text.weak_missing_tokens()})

    def convert(name: str) -> tuple[pd.Series, Ambiguity | None]:
        if name in text_by_name:
            return text_by_name[name].convert(conventions, inferred, missing_tokens)
        return _with_numpy_dtype(as_series(cells[name])), None

    converted = dict(zip(cells, map_threads(convert, list(cells), threads), strict=True))
    typed = {name: series for name, (series, _) in converted.items()}
    ambiguities = {name: ambiguity for name, (_, ambiguity) in converted.items() if ambiguity}
    return typed, ambiguities


def as_series(column: Any) -> pd.Series:
    """Convert an Arrow column to a writable Series. Integers with missing values stay exact."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    series = column.to_pandas(
        date_as_object=False, types_mapper=nullable.get if column.null_count else None
    )
    shares_memory = column.num_chunks == 1 and not column.null_count
    return series.copy() if shares_memory or pa.types.is_dictionary(column.type) else series


def _with_numpy_dtype(values: pd.Series) -> pd.Series:
    """Turn nullable integers into int64 or floats, as `read_csv` gives, if that loses nothing."""
    if not isinstance(values.dtype, pd.Int64Dtype):
        return values
    if not values.hasnans:
        return values.astype(np.int64)
    floats = values.astype(float)
    return floats if floats.abs().max() < _EXACT_FLOAT_LIMIT else values


def _unanimous(votes: list[str | None]) -> str | None:
    """The one choice that was voted for, or None if there are several or none."""
    choices = {vote for vote in votes if vote}
    return choices.pop() if len(choices) == 1 else None
