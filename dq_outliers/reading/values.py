"""From columns of text to numbers, dates and gaps. Each distinct spelling is looked at once."""

from __future__ import annotations

from collections import Counter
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
from dq_outliers.reading.dates import Dates
from dq_outliers.reading.numbers import Numbers
from dq_outliers.reading.plain import MISSING, as_plain

_Reading = TypeVar("_Reading", Numbers, Dates)
_GLANCE = 2000
_MISSING_AMONG_DATA = ["none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "missing"]


class Conventions(NamedTuple):
    decimal: str | None = None
    date_order: str | None = None
    semicolons: bool = False


class FileColumn(NamedTuple):
    """Typed values or, where those are still to be settled, a dictionary of trimmed spellings."""

    cells: Any
    filled: Bools
    has_point: bool = False

    def within(self, rows: Bools) -> FileColumn:
        return self._replace(cells=self.cells.filter(rows))


def first_look(conventions: Conventions, cells: Any) -> FileColumn:
    cells = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
    if not pa.types.is_string(cells.type):
        return FileColumn(cells, np.asarray(cells.is_valid()))
    if plain := as_plain(cells, conventions.decimal):
        is_full = np.broadcast_to(True, len(cells))
        filled = np.asarray(pc.binary_length(cells)) > 0 if plain.values.null_count else is_full
        return FileColumn(plain.values, filled, plain.has_point)
    if len(cells) > 10 * _GLANCE and len(cells[:: len(cells) // _GLANCE].unique()) > 0.99 * _GLANCE:
        codes, spellings = np.arange(len(cells), dtype=np.int32), cells  # too few repeat to hash
    else:
        encoded = cells.dictionary_encode().combine_chunks()
        codes, spellings = np.asarray(encoded.indices), pa.chunked_array([encoded.dictionary])
    spellings = pc.utf8_trim_whitespace(spellings).combine_chunks()
    filled = (np.asarray(pc.binary_length(spellings)) > 0)[codes]
    return FileColumn(pa.DictionaryArray.from_arrays(codes, spellings, safe=False), filled)


class _Spellings:
    """A column as its distinct spellings, and what they could be."""

    def __init__(self, column: Any) -> None:
        self.text, self.codes = column.dictionary, np.asarray(column.indices)
        self.counts = np.bincount(self.codes, minlength=len(self.text))
        if not (used := self.counts > 0).all():  # the spellings of blank rows, now dropped
            self.text, self.counts = self.text.filter(used), self.counts[used]
            self.codes = (np.cumsum(used) - 1)[self.codes]
        self.lower = pc.utf8_lower(self.text)
        self.missing, self.maybe_missing = self.among(MISSING), self.among(_MISSING_AMONG_DATA)
        self._given = ~self.missing & ~self.maybe_missing
        self.numbers = self._read_as(Numbers)
        if self.numbers and self.numbers.are_identifiers:
            self.numbers = None
        self.dates = None if self.numbers else self._read_as(Dates)

    def _read_as(self, kind: type[_Reading]) -> _Reading | None:
        """If that suits the column. A sample spares trying it on every cell of plain text."""
        if len(self.text) > _GLANCE:
            sample = self.codes[sample_positions(len(self.codes), _GLANCE)]
            some = sample[self._given[sample]]
            if (
                len(some) > _GLANCE / 4
                and not kind(self.text.take(some), self.counts[some]).possible.any()
            ):
                return None
        reading = kind(self.text, self.counts)
        return reading if self.is_mostly(reading.possible) else None

    def among(self, words: list[str]) -> Bools:
        return np.asarray(pc.is_in(self.lower, pa.array(words)))

    def is_mostly(self, which: Bools) -> bool:
        """Most cells or, where a few words fill most cells, nearly all the spellings."""
        share = self.counts[which].sum() / max(self.counts[self._given].sum(), 1)
        return bool(share > 0.5 or (share > 0.1 and which.sum() > max(10, 0.8 * self._given.sum())))

    def with_strays(self, values: pd.Series) -> pd.Series:
        """The typed column, keeping as text the cells that would not be read."""
        strays = values.isna().to_numpy() & self._given
        if strays.any():
            values = values.astype(object).where(values.notna(), None)
            values[strays] = self.text.filter(strays).to_pylist()
        values = _as_pandas_would(values)
        return pd.Series(values.array.take(self.codes), dtype=values.dtype, copy=False)

    def as_text(self, also_missing: list[str]) -> pd.Series:
        missing = self.missing | self.among(also_missing or [""])
        is_code = np.asarray(pc.equal(self.text, "NA")) & self._given.any()
        if (
            is_code.any()
            and matches_regex(self.text.filter(self._given), "^[A-Z]{2}$").mean() > 0.8
        ):
            missing = missing & ~is_code  # Namibia, or North America
        if missing.all():
            return pd.Series(np.full(len(self.codes), np.nan))
        if self._given.any() and self.among(["true", "false"])[~missing].all():
            return self.with_strays(pd.Series(self.among(["true"]), dtype="boolean").mask(missing))
        return (
            pc.if_else(missing, None, self.text.cast(pa.large_string()))
            .take(self.codes)
            .to_pandas()
        )


def typed_columns(
    columns: Mapping[str, FileColumn], conventions: Conventions
) -> tuple[dict[str, pd.Series], dict[str, Ambiguity]]:
    """The columns, and what to say of those that stay text because they can be read in two ways."""
    if conventions.decimal not in (None, ".", ",") or conventions.date_order not in (
        None,
        "dmy",
        "mdy",
    ):
        raise InputError("the decimal mark must be `.` or `,`, and the date order `dmy` or `mdy`.")
    cells = {name: column.cells for name, column in columns.items()}
    texts = [name for name in cells if pa.types.is_dictionary(cells[name].type)]
    threads = threads_for(max(map(len, cells.values()), default=0))
    spellings = map_threads(lambda name: _Spellings(cells[name]), texts, threads)
    spelt = dict(zip(texts, spellings, strict=True))
    # What one column leaves open, the others may settle, if they agree.
    points = ["." for column in columns.values() if column.has_point]
    decimal = _agreed([*points, *(one.numbers.decimal for one in spellings if one.numbers)])
    order = _agreed([one.dates.order for one in spellings if one.dates])
    gaps = {
        word
        for one in spellings
        if one.numbers or one.dates
        for word in one.lower.filter(one.maybe_missing).to_pylist()
    }

    def typed(name: str) -> tuple[pd.Series, Ambiguity | None]:
        values = doubt = None
        if (one := spelt.get(name)) is None:
            return _as_pandas_would(as_series(cells[name])), None
        if one.numbers:
            mark = conventions.decimal or one.numbers.decimal or decimal
            doubt = None if mark else one.numbers.doubt(conventions.semicolons)
            values = None if doubt else one.numbers.read(mark or ".")
        elif one.dates:
            chosen = conventions.date_order or one.dates.order or order
            doubt = None if chosen else one.dates.doubt()
            values = None if doubt else one.dates.read(chosen or "dmy")
        readable = values is not None and one.is_mostly(values.notna().to_numpy())
        return one.with_strays(values) if readable else one.as_text(sorted(gaps)), doubt

    found = dict(zip(cells, map_threads(typed, list(cells), threads), strict=True))
    doubts = {n: doubt for n, (_, doubt) in found.items() if doubt}
    return {name: series for name, (series, _) in found.items()}, doubts


def as_series(column: Any) -> pd.Series:
    """An Arrow column that users can write to. Integers with gaps stay exact, as floats would not."""
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    series = column.to_pandas(
        date_as_object=False, types_mapper=exact.get if column.null_count else None
    )
    is_shared = column.num_chunks == 1 and not column.null_count
    return series.copy() if is_shared or pa.types.is_dictionary(column.type) else series


def _as_pandas_would(values: pd.Series) -> pd.Series:
    """Integers with gaps become floats, wherever that loses nothing."""
    if not isinstance(values.dtype, pd.Int64Dtype):
        return values
    if not values.hasnans:
        return values.astype(np.int64)
    return floats if (floats := values.astype(float)).abs().max() < 2**53 else values


def _agreed(votes: list[str | None]) -> str | None:
    cast = Counter(filter(None, votes))
    return next(iter(cast)) if len(cast) == 1 else None
