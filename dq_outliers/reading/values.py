"""From columns of text to numbers, dates and gaps. Each distinct spelling is looked at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers import wording
from dq_outliers.engines.cells import matching
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Bools
from dq_outliers.reading.dates import Dates
from dq_outliers.reading.numbers import Numbers
from dq_outliers.threads import in_threads, threads_for

_MISSING = ["", "na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "(null)", "<na>", "nat", "\\n"]
_MISSING_AMONG_DATA = ["none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "missing"]


class Conventions(NamedTuple):
    decimal: str | None = None
    date_order: str | None = None
    semicolons: bool = False


class _Spellings:
    """A column as its distinct spellings, and what they could be."""

    def __init__(self, column: Any) -> None:
        self.text, self.codes = column.dictionary, np.asarray(column.indices)
        self.counts = np.bincount(self.codes, minlength=len(self.text))
        if not (used := self.counts > 0).all():  # the spellings of blank rows, now dropped
            self.text, self.counts = self.text.filter(used), self.counts[used]
            self.codes = (np.cumsum(used) - 1)[self.codes]
        self.lower = pc.utf8_lower(self.text)
        self.missing, self.maybe_missing = self.among(_MISSING), self.among(_MISSING_AMONG_DATA)
        self._given = ~self.missing & ~self.maybe_missing
        self.numbers = Numbers(self.text, self.counts)
        self.is_number = self.is_mostly(self.numbers.possible) and not self.numbers.are_identifiers
        self.dates = None if self.is_number else Dates(self.text, self.counts)
        self.is_date = self.dates is not None and self.is_mostly(self.dates.possible)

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
        elif values.dtype == "Int64" and not values.hasnans:
            values = values.astype(np.int64)
        elif values.dtype == "Int64" and values.astype(float).abs().max() < 2**53:
            values = values.astype(float)  # as pandas would, wherever that loses nothing
        return pd.Series(values.array.take(self.codes), dtype=values.dtype, copy=False)

    def as_text(self, also_missing: list[str]) -> pd.Series:
        missing = self.missing | self.among(also_missing or [""])
        if self._given.any() and matching(self.text.filter(self._given), "^[A-Z]{2}$").mean() > 0.8:
            missing = missing & ~np.asarray(pc.equal(self.text, "NA"))  # Namibia, or North America
        if missing.all():
            return pd.Series(np.full(len(self.codes), np.nan))
        if self._given.any() and self.among(["true", "false"])[~missing].all():
            return self.with_strays(pd.Series(self.among(["true"]), dtype="boolean").mask(missing))
        return pc.if_else(missing, None, self.text).take(self.codes).to_pandas()


def typed_columns(
    columns: Mapping[str, Any], conventions: Conventions
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns, and what to say of those that stay text because they can be read in two ways."""
    if conventions.decimal not in (None, ".", ",") or conventions.date_order not in (
        None,
        "dmy",
        "mdy",
    ):
        raise InputError("the decimal mark must be `.` or `,`, and the date order `dmy` or `mdy`.")
    texts = [name for name, column in columns.items() if pa.types.is_dictionary(column.type)]
    rows = len(columns[texts[0]]) if texts else 0
    spelt = dict(
        zip(
            texts,
            in_threads(lambda name: _Spellings(columns[name]), texts, threads_for(rows)),
            strict=True,
        )
    )
    # What one column leaves open, the others may settle, if they agree.
    decimal = _agreed([one.numbers.decimal for one in spelt.values() if one.is_number])
    order = _agreed([one.dates.order for one in spelt.values() if one.dates and one.is_date])
    gaps = {
        word
        for one in spelt.values()
        if one.is_number or one.is_date
        for word in one.lower.filter(one.maybe_missing).to_pylist()
    }
    typed, ambiguous = {}, {}
    for name, column in columns.items():
        values = doubt = None
        if (one := spelt.get(name)) is None:
            typed[name] = column.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype()}.get if column.null_count else None
            )
            continue
        if one.is_number:
            mark = conventions.decimal or one.numbers.decimal or decimal
            doubt = None if mark else one.numbers.doubt(conventions.semicolons)
            values = None if doubt else one.numbers.read(mark or ".")
        elif one.dates and one.is_date:
            chosen = conventions.date_order or one.dates.order or order
            doubt = None if chosen else one.dates.doubt()
            values = None if doubt else one.dates.read(chosen or "dmy")
        if doubt:
            ambiguous[name] = f"{wording.named(name)} is ambiguous: {doubt}"
        readable = values is not None and one.is_mostly(values.notna().to_numpy())
        typed[name] = one.with_strays(values) if readable else one.as_text(sorted(gaps))
    return typed, ambiguous


def _agreed(votes: list[str | None]) -> str | None:
    cast = Counter(filter(None, votes))
    return next(iter(cast)) if len(cast) == 1 else None
