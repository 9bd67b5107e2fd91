"""One column of one batch: surveys its cells, and converts them. Each distinct string is parsed once."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers.engines.text import matches_regex
from dq_outliers.numerics.arrays import Bools, sample_positions
from dq_outliers.reading.column_format import ColumnFormat
from dq_outliers.reading.dates import DateParser
from dq_outliers.reading.markers import USUAL_MARKERS, Markers
from dq_outliers.reading.numbers import NumberParser
from dq_outliers.reading.plain import PlainCells, as_plain
from dq_outliers.reading.survey import DateSurvey, NumberSurvey, Survey

_Parser = TypeVar("_Parser", NumberParser, DateParser)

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


class TypedCells(NamedTuple):
    """A converted column, as chunked Arrow arrays."""

    values: Any
    mismatches: Any = None
    """The text of each cell that does not fit the column's type, if there are any. Else null."""

    def filter(self, rows: Bools) -> TypedCells:
        """The same for some rows."""
        mismatches = None if self.mismatches is None else self.mismatches.filter(rows)
        has_any = mismatches is not None and mismatches.null_count < len(mismatches)
        return TypedCells(self.values.filter(rows), mismatches if has_any else None)


class Cells:
    """A chunked Arrow array of text, or of the numbers that JSON or a sheet gave."""

    def __init__(self, column: Any, markers: Markers) -> None:
        self._column, self._markers = column, markers
        self._is_text = pa.types.is_string(column.type)

    def survey(self) -> Survey:
        """What the cells look like."""
        return self._plain.survey() if self._plain else self._strings.survey()

    def convert(self, form: ColumnFormat) -> TypedCells:
        """The cells in the format that was decided for the whole column."""
        if form.kind == "empty":
            return TypedCells(pa.chunked_array([pa.nulls(len(self._column), pa.float64())]))
        if form.kind in ("number", "date") and self._plain and self._is_plain_in(form):
            typed = TypedCells(self._plain.values)
        else:
            typed = self._strings.convert(form)
        if form.kind == "number":  # the marker -999 stands for -999.0 too
            return typed._replace(values=without_markers(typed.values, self._markers))
        return typed

    def _is_plain_in(self, form: ColumnFormat) -> bool:
        assert self._plain is not None
        plain_type = self._plain.values.type
        if pa.types.is_timestamp(plain_type):
            return form.kind == "date" and form.has_zone == bool(plain_type.tz)
        fits_mark = form.decimal == "." or not self._plain.with_decimal_point
        return form.kind == "number" and not form.sign and fits_mark

    @cached_property
    def _plain(self) -> PlainCells | None:
        if self._is_text:
            return as_plain(self._column, self._markers)
        return PlainCells(without_markers(self._column, self._markers))

    @cached_property
    def _strings(self) -> _Strings:
        text = self._column if self._is_text else self._column.cast(pa.string()).fill_null("")
        return _Strings(text, self._markers)


class _MixedCells(Cells):
    """Cells of JSON or a sheet, of which some were stored as fractions and need no parsing."""

    def __init__(self, column: Any, markers: Markers) -> None:
        text, fractions = column.flatten()
        super().__init__(text, markers)
        self._others = Cells(pc.if_else(fractions.is_valid(), "", text), markers)
        self._fractions = Cells(fractions, markers)

    def survey(self) -> Survey:
        return self._others.survey() + self._fractions.survey()

    def convert(self, form: ColumnFormat) -> TypedCells:
        if form.kind != "number" or form.sign:
            return super().convert(form)
        others, mismatches = self._others.convert(form)
        fractions = self._fractions.convert(form).values
        return TypedCells(pc.coalesce(fractions, others.cast(pa.float64(), safe=False)), mismatches)


def cells_of(column: Any, markers: Markers) -> Cells:
    """One of `Batch.cells`."""
    return (_MixedCells if pa.types.is_struct(column.type) else Cells)(column, markers)


def without_markers(column: Any, markers: Markers) -> Any:
    """A typed column, with null for each value that is one of a user's own markers."""
    # The usual ones are for cells that have no type, and a marker 0 does not mean false.
    if markers is USUAL_MARKERS or pa.types.is_boolean(column.type):
        return column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_float16(column.type):  # in which Arrow cannot look for values
        column = column.cast(pa.float32())
    values = []
    for marker in markers.anywhere:
        try:
            values.append(pa.scalar(marker).cast(column.type).as_py())
        except pa.ArrowException:  # the column cannot hold it
            continue
    if not values:
        return column
    return pc.if_else(pc.is_in(column, pa.array(values, column.type)), None, column)


class _Strings:
    """A column of text as its distinct strings, trimmed, and a code for each cell."""

    def __init__(self, cells: Any, markers: Markers) -> None:
        if _is_nearly_unique(cells):
            self._codes, strings = np.arange(len(cells), dtype=np.int32), cells
        else:
            encoded = cells.dictionary_encode().combine_chunks()
            self._codes = np.asarray(encoded.indices)
            strings = pa.chunked_array([encoded.dictionary])
        self._strings = pc.utf8_trim_whitespace(strings).combine_chunks()
        self._lengths = np.asarray(pc.binary_length(self._strings))
        self._counts = np.bincount(self._codes, minlength=len(self._strings))
        self._has_usual_markers = markers is USUAL_MARKERS
        self._is_missing, self._is_weak_marker = markers.find(self._strings)
        self._is_value = ~self._is_missing & ~self._is_weak_marker

    def survey(self) -> Survey:
        def count(found: Bools) -> int:
            return int(self._counts[found].sum())

        has_numbers = self._may_suit(NumberParser)
        numbers = self._numbers.survey() if has_numbers else NumberSurvey()
        values = count(self._is_value)
        has_dates = numbers.cells < values and self._may_suit(DateParser)
        return Survey(
            filled=count(self._lengths > 0),
            values=values,
            most_distinct=int(self._is_value.sum()),
            weak_markers=count(self._is_weak_marker),
            booleans=count(self._short_matches("(?i)^(true|false)$", len("false"))),
            country_codes=count(self._short_matches("^[A-Z]{2}$", len("NA"))),
            numbers=numbers,
            dates=self._dates.survey() if has_dates else DateSurvey(),
        )

    def convert(self, form: ColumnFormat) -> TypedCells:
        if form.kind == "text":
            is_missing = self._is_missing
            if form.keeps_na and self._has_usual_markers:
                is_missing = is_missing & ~np.asarray(pc.equal(self._strings, "NA"))
            strings = self._strings.cast(pa.large_string())
            return TypedCells(self._for_each_cell(pc.if_else(is_missing, None, strings)))
        if form.kind == "boolean":
            is_true = pc.equal(pc.utf8_lower(self._strings), "true")
            return TypedCells(self._for_each_cell(pc.if_else(self._is_value, is_true, None)))
        if form.kind == "number":
            values = self._numbers.parse(form.decimal, form.sign, form.is_whole)
        else:
            values = self._dates.parse(form.date_order, form.has_zone)
        is_mismatch = self._is_value & np.asarray(values.is_null())
        mismatches = None
        if is_mismatch.any():
            mismatches = self._for_each_cell(pc.if_else(is_mismatch, self._strings, None))
        return TypedCells(self._for_each_cell(values), mismatches)

    @cached_property
    def _values(self) -> Any:
        """The strings, with markers made empty, since a user's own may look like numbers."""
        return pc.if_else(self._is_value, self._strings, "")

    @cached_property
    def _numbers(self) -> NumberParser:
        return NumberParser(self._values, self._counts)

    @cached_property
    def _dates(self) -> DateParser:
        return DateParser(self._values, self._counts)

    def _for_each_cell(self, by_string: Any) -> Any:
        return pa.chunked_array([by_string.take(self._codes)])

    def _short_matches(self, pattern: str, longest: int) -> Bools:
        found: Bools = self._is_value & (self._lengths <= longest)
        if found.any():
            found[found] = matches_regex(self._strings.filter(found), pattern)
        return found

    def _may_suit(self, parser_class: type[_Parser]) -> bool:
        """Whether a parser is worth trying on every string, which in free text it is not."""
        if len(self._strings) <= _PILOT_SAMPLE_CELLS:
            return bool(matches_regex(self._values, r"(?i)\d|inf").any())
        sample = self._codes[sample_positions(len(self._codes), _PILOT_SAMPLE_CELLS)]
        sample = sample[self._is_value[sample]]
        pilot = parser_class(self._strings.take(sample), self._counts[sample])
        return len(sample) <= _MIN_PILOT_VALUES or bool(pilot.matches.any())


def _is_nearly_unique(cells: Any) -> bool:
    if len(cells) <= _MIN_CELLS_TO_SKIP_ENCODING:
        return False
    pilot_sample = cells[:: len(cells) // _PILOT_SAMPLE_CELLS]
    return len(pilot_sample.unique()) > _MIN_DISTINCT_TO_SKIP_ENCODING
