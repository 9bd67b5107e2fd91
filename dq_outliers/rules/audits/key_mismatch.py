"""The audit that a key determines its attributes, within a table or against a reference table."""

import os
from functools import reduce
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from dq_outliers import wording
from dq_outliers.diagnosis.causes import RowOffset, ValueOffset
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.header import respelled
from dq_outliers.engines.opening import open_frame
from dq_outliers.engines.row_statistics import DiffersFromKeyMode, RowCodes
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import PreconditionFailed, TooFew
from dq_outliers.numerics.arrays import Bools, Ints, true_positions
from dq_outliers.rules.base import Precedence, RowRule, TableRule, unavailable
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Names, Scalar, as_scalar

_MAX_ROW_OFFSET = 10
"""The largest shift tried, in rows of the reference. Higher explains more, and is slower."""
_MIN_EXPLAINED_SHARE = 0.8
"""The share of mismatches that an offset must explain. Lower reports coincidences as causes."""
_OFFSET_DECIMALS = 9
"""Differences are compared to so many decimals. More split by rounding error; fewer merge real ones."""


class _Comparison(NamedTuple):
    """How a table's rows compare with the reference."""

    differs: dict[str, Bools]
    """For each attribute, the rows in which it is not the reference's."""
    is_in_reference: Bools
    offset: ValueOffset | RowOffset | None


def _as_plain_data(reference: Any) -> Any:
    """A table becomes plain lists and a path text, so that the rule can be saved."""
    frame = as_pandas(reference)
    if frame is None:
        return os.fspath(reference) if isinstance(reference, os.PathLike) else reference
    cells = frame.astype(object).where(frame.notna(), None)
    return {str(name): [as_scalar(cell) for cell in column] for name, column in cells.items()}


class KeyMismatch(RowRule, TableRule):
    """Flags rows in which a key has other attributes than it should.

    Within one table, each key must keep its most frequent attributes; if there is a tie, all its
    rows are flagged. Against a `reference` table, each key must have the attributes given there.
    It gives the offset when one explains the mismatches.

    >>> slide = pd.DataFrame({"gene": list("abcde"), "spot": [1, 2, 3, 4, 5]})
    >>> table = slide.assign(spot=[1, 2, 4, 5, 6])
    >>> Suite([KeyMismatch(key="gene", reference=slide)]).validate(table).results[0].rows
    [2, 3, 4]
    """

    precedence = Precedence.STRUCTURE

    key: Names = Field(
        description="The columns that identify a thing. `columns` are its attributes."
    )
    reference: Annotated[
        str | dict[str, list[Scalar | None]] | None, BeforeValidator(_as_plain_data)
    ] = Field(
        default=None,
        description="A second table: a frame, or a file's path from the suite's folder.",
    )

    def helper_columns(self) -> list[str]:
        """The key, which is not itself judged."""
        return self.key

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Compare each row's attributes with the reference's for its key, or else with the mode."""
        rows = table.fetch([*self.key, *names])
        is_judged = ~reduce(np.logical_or, (rows.column(name).missing() for name in self.key))
        caveats, offset = [], None
        if self.reference is None:
            differs = self._compare_with_modes(rows, names)
        else:
            differs, is_in_reference, offset = self._compare_with_reference(rows, names)
            if unknown := int((is_judged & ~is_in_reference).sum()):
                caveats.append(f"The reference lacks the key of {wording.counted(unknown, 'row')}.")
            is_judged &= is_in_reference
        evaluated = int(is_judged.sum())
        if not evaluated:
            raise TooFew(caveats[0] if caveats else "No row has a key.")
        for mask in differs.values():
            mask &= is_judged
        mismatches = {name: mask for name, mask in differs.items() if mask.any()}
        source = "the reference" if self.reference else "other rows"
        if not mismatches:
            message = (
                f"All {evaluated:,} rows agree with {source} for their {wording.names(self.key)}."
            )
            return Finding("counted", list(differs), message, evaluated, caveats=caveats)
        flags = rows.flag_rows(true_positions(reduce(np.logical_or, mismatches.values())))
        by_column = {
            name: rows.flag_rows(true_positions(mask)) for name, mask in mismatches.items()
        }
        message = (
            f"{flags.count:,} of {evaluated:,} rows"
            f" {wording.agreeing(flags.count, 'disagrees', 'disagree')} with {source} on"
            f" {wording.names(mismatches)} for their {wording.names(self.key)}; the first is"
            f" {flags.source.row_name(int(flags.rows[0]))}."
        )
        return Finding(
            "counted",
            list(mismatches),
            message,
            evaluated,
            flags,
            evidence={"offset": offset.offset if offset else None},
            caveats=caveats,
            cause=offset,
            blame=BlameByRows.of_columns(by_column, always=self.key),
        )

    def _compare_with_modes(self, table: LocalTable, names: list[str]) -> dict[str, Bools]:
        differs = table.get(DiffersFromKeyMode(tuple(self.key), tuple(names)))
        return dict(zip(names, differs, strict=True))

    def _compare_with_reference(self, table: LocalTable, names: list[str]) -> _Comparison:
        reference = self._open_reference(names)
        names = self._shared_attributes(reference, names)
        # With the reference's rows on top of the table's, equal values get equal codes in both.
        size = reference.row_count
        stacked = {
            name: _stack(reference.column(name), table.column(name)) for name in [*self.key, *names]
        }
        both = open_frame(pd.DataFrame(stacked, copy=False))
        keys = both.get(RowCodes(tuple(self.key)))
        codes = {name: both.column(name).codes().codes for name in names}

        first_row_of_key = np.full(keys.max() + 1, -1)
        first_row_of_key[keys[:size][::-1]] = np.arange(size)[::-1]  # the last write wins
        for attribute in codes.values():
            if (attribute[:size] != attribute[first_row_of_key[keys[:size]]]).any():
                raise PreconditionFailed(
                    "The reference itself gives one key different attributes.", *self.key
                )
        reference_rows = first_row_of_key[keys[size:]]
        is_in_reference = reference_rows >= 0
        differs = {
            name: (attribute[size:] != attribute[reference_rows]) & is_in_reference
            for name, attribute in codes.items()
        }

        worst = max(differs, key=lambda name: differs[name].sum())
        mismatched = np.flatnonzero(differs[worst])
        found, expected = mismatched + size, reference_rows[mismatched]
        offset: ValueOffset | RowOffset | None = None
        if len(mismatched) > 1:  # any single mismatch is some offset
            offset = _value_offset(worst, both.column(worst), found, expected)
            if offset is None:
                offset = _row_offset(worst, codes[worst], found, expected, size)
        return _Comparison(differs, is_in_reference, offset)

    def _shared_attributes(self, reference: LocalTable, names: list[str]) -> list[str]:
        """The columns to compare. The reference must have the key, and any that were named."""
        names = self.columns or [name for name in names if name in reference.names]
        if absent := unavailable(reference, [*self.key, *names]):
            raise PreconditionFailed(f"The reference lacks {wording.names(absent)}.", *absent)
        if not names:
            raise PreconditionFailed("The reference shares no attribute with the table.", *self.key)
        return names

    def files_read(self) -> list[str]:
        """The reference, if it is a file."""
        return [self.reference] if isinstance(self.reference, str) else []

    def _open_reference(self, names: list[str]) -> LocalTable:
        if isinstance(self.reference, str):
            from dq_outliers.reading.files import read  # few suites need the reader

            return open_frame(respelled(read(self.reference), [*self.key, *names]))
        return open_frame(pd.DataFrame(self.reference))


def _stack(reference: Column, column: Column) -> pd.Series:
    """The reference's cells, and then the table's. A saved reference holds its dates as text."""
    expected = reference.series
    if column.type.kind == "date" and reference.type.kind == "text":
        expected = pd.to_datetime(expected, format="ISO8601", utc=column.type.zone is not None)
    parts = [expected, column.series]
    if expected.dtype != column.series.dtype:
        parts = [part.astype(object).where(part.notna(), None) for part in parts]
    return pd.concat(parts, ignore_index=True)


def _value_offset(name: str, column: Column, found: Ints, expected: Ints) -> ValueOffset | None:
    """A constant that most values in the rows `found` exceed those in the rows `expected` by."""
    if column.type.kind != "number":
        return None
    values = column.floats()
    differences, counts = np.unique(
        (values[found] - values[expected]).round(_OFFSET_DECIMALS), return_counts=True
    )
    offset, explained = float(differences[counts.argmax()]), int(counts.max())
    if explained < _MIN_EXPLAINED_SHARE * len(found) or not np.isfinite(offset):
        return None
    return ValueOffset(name, offset, explained)


def _row_offset(
    name: str, codes: Ints, found: Ints, expected: Ints, reference_size: int
) -> RowOffset | None:
    """A shift within the reference that makes most rows `expected` match the rows `found`."""
    explained = {
        offset: int((codes[found] == codes[(expected + offset) % reference_size]).sum())
        for distance in range(1, _MAX_ROW_OFFSET + 1)
        for offset in (distance, -distance)
    }
    best = max(explained, key=lambda offset: explained[offset])
    if explained[best] < _MIN_EXPLAINED_SHARE * len(found):
        return None
    return RowOffset(name, best, explained[best])
