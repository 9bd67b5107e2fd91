import os
from functools import reduce
from typing import Annotated, Any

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

_OFFSETS = [offset for size in range(1, 11) for offset in (size, -size)]


def _stored(reference: Any) -> Any:
    """A table becomes plain lists, so that the rule can be saved."""
    if (frame := as_pandas(reference)) is None:
        return os.fspath(reference) if isinstance(reference, os.PathLike) else reference
    cells = frame.astype(object).where(frame.notna(), None)
    return {str(name): [as_scalar(cell) for cell in column] for name, column in cells.items()}


class KeyMismatch(RowRule, TableRule):
    """Flags rows in which a key has other attributes than it should.

    Within one table, each key must keep its commonest attributes; if none is commonest, all its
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
    reference: Annotated[str | dict[str, list[Scalar | None]] | None, BeforeValidator(_stored)] = (
        Field(
            default=None,
            description="A second table: a frame, or a file's path from the suite's folder.",
        )
    )

    def helper_columns(self) -> list[str]:
        return self.key

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.fetch([*self.key, *names])
        keyed = ~reduce(np.logical_or, (rows.column(name).missing() for name in self.key))
        if self.reference is None:
            wrong, notes, offset = self._within(rows, names), [], None
        else:
            wrong, known, offset = self._against(rows, names)
            unknown = int((keyed & ~known).sum())
            lacks = f"The reference lacks the key of {wording.counted(unknown, 'row')}."
            notes = [lacks] if unknown else []
            keyed &= known
        if not (evaluated := int(keyed.sum())):
            raise TooFew("".join(notes) or "No row has a key.")
        parts = {
            n: mask for n, mask in wrong.items() if np.logical_and(mask, keyed, out=mask).any()
        }
        source = "the reference" if self.reference else "other rows"
        if not parts:
            message = (
                f"All {evaluated:,} rows agree with {source} for their {wording.names(self.key)}."
            )
            return Finding("counted", list(wrong), message, evaluated, caveats=notes)
        flags = rows.flag_rows(true_positions(reduce(np.logical_or, parts.values())))
        by_column = {name: rows.flag_rows(true_positions(mask)) for name, mask in parts.items()}
        message = (
            f"{flags.count:,} of {evaluated:,} rows"
            f" {wording.agreeing(flags.count, 'disagrees', 'disagree')} with {source} on"
            f" {wording.names(parts)} for their {wording.names(self.key)}; the first is"
            f" {flags.source.row_name(int(flags.rows[0]))}."
        )
        return Finding(
            "counted",
            list(parts),
            message,
            evaluated,
            flags,
            {"offset": offset.offset if offset else None},
            notes,
            cause=offset,
            blame=BlameByRows.of_columns(by_column, always=self.key),
        )

    def _within(self, table: LocalTable, names: list[str]) -> dict[str, Bools]:
        differs = table.get(DiffersFromKeyMode(tuple(self.key), tuple(names)))
        return dict(zip(names, differs, strict=True))

    def _against(
        self, table: LocalTable, names: list[str]
    ) -> tuple[dict[str, Bools], Bools, ValueOffset | RowOffset | None]:
        truth = self._reference(names)
        names = self.columns or [name for name in names if name in truth.names]
        if absent := unavailable(truth, [*self.key, *names]):
            raise PreconditionFailed(f"The reference lacks {wording.names(absent)}.", *absent)
        if not names:
            raise PreconditionFailed("The reference shares no attribute with the table.", *self.key)
        size = truth.row_count
        stacked = {
            name: _stacked(truth.column(name), table.column(name)) for name in [*self.key, *names]
        }
        both = open_frame(pd.DataFrame(stacked, copy=False))
        keys = both.get(RowCodes(tuple(self.key)))
        codes = {name: both.column(name).codes().codes for name in names}
        place = np.full(keys.max() + 1, -1)
        place[keys[:size][::-1]] = np.arange(size)[::-1]
        if any((code[:size] != code[place[keys[:size]]]).any() for code in codes.values()):
            raise PreconditionFailed(
                "The reference itself gives one key different attributes.", *self.key
            )
        match = place[keys[size:]]
        wrong = {name: (code[size:] != code[match]) & (match >= 0) for name, code in codes.items()}
        name = max(wrong, key=lambda one: wrong[one].sum())
        rows = np.flatnonzero(wrong[name])
        return (
            wrong,
            match >= 0,
            _offset(name, both.column(name), codes[name], rows + size, match[rows], size),
        )

    def _reference(self, names: list[str]) -> LocalTable:
        if isinstance(self.reference, str):
            from dq_outliers.reading.files import read  # few suites need the reader

            return open_frame(respelled(read(self.reference), [*self.key, *names]))
        return open_frame(pd.DataFrame(self.reference))


def _stacked(truth: Column, found: Column) -> pd.Series:
    """Both columns as one. A saved reference holds its dates as text."""
    known = truth.series
    if found.type.kind == "date" and truth.type.kind == "text":
        known = pd.to_datetime(known, format="ISO8601", utc=found.type.zone is not None)
    cells = [known, found.series]
    if known.dtype != found.series.dtype:
        cells = [part.astype(object).where(part.notna(), None) for part in cells]
    return pd.concat(cells, ignore_index=True)


def _offset(
    name: str, column: Column, codes: Ints, found: Ints, true: Ints, size: int
) -> ValueOffset | RowOffset | None:
    """A constant difference in value, or in place within the reference, that explains most rows."""
    if len(found) < 2:
        return None
    if column.type.kind == "number":
        values = column.floats()
        differences, counts = np.unique((values[found] - values[true]).round(9), return_counts=True)
        if counts.max() >= 0.8 * len(found) and np.isfinite(
            offset := float(differences[counts.argmax()])
        ):
            return ValueOffset(name, offset, int(counts.max()))
    hits = {o: int((codes[found] == codes[(true + o) % size]).sum()) for o in _OFFSETS}
    best = max(hits, key=lambda one: hits[one])
    if hits[best] < 0.8 * len(found):
        return None
    return RowOffset(name, best, hits[best])
