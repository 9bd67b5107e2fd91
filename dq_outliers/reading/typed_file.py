"""Types a file's records in two passes: a survey of every batch, and then their conversion."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dq_outliers import limits, wording
from dq_outliers.engines.header import distinct_names
from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.engines.notes import FileNotes
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.reading.batches import Batch, Records
from dq_outliers.reading.cells import Cells, TypedCells, cells_of, without_markers
from dq_outliers.reading.column_format import ColumnFormat, Conventions, column_format
from dq_outliers.reading.empty_rows import kept_rows, remarks_on_empty_rows
from dq_outliers.reading.markers import Markers
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.survey import Survey
from dq_outliers.reading.totals import RunningTotals, notes_at_the_end


class TypedBatch(NamedTuple):
    """Consecutive rows, with every column converted."""

    row_count: int
    columns: dict[str, TypedCells]
    places: Ints | None

    def filter(self, rows: Bools) -> TypedBatch:
        """Some of the rows."""
        columns = {name: cells.filter(rows) for name, cells in self.columns.items()}
        places = None if self.places is None else self.places[rows]
        return TypedBatch(int(rows.sum()), columns, places)

    def first(self, count: int) -> TypedBatch:
        """The first rows."""
        return self if count == self.row_count else self.filter(np.arange(self.row_count) < count)


class TypedFile:
    """A file whose column types are known. Making one is the first pass.

    Attributes:
        notes: What was found. A row of totals is known only once `batches` has been read.
    """

    def __init__(self, records: Records, options: ReadOptions, keeps_batches: bool) -> None:
        """Unless it `keeps_batches` in memory between the passes, it reads the records twice."""
        self.records, self._options = records, options
        self._kept: deque[tuple[Batch, dict[int, Cells]]] | None = (
            deque() if keeps_batches else None
        )
        self._surveys: dict[int, Survey] = {}
        shapes, ragged = [], list[Sequence[int]]()
        for batch in records.batches(with_typed=keeps_batches):
            self._survey(batch)
            shapes.append((batch.row_count, batch.emptiness))
            ragged += batch.ragged
            if len(ragged) > limits.RAGGED_ROWS:
                raise InputError(
                    f"more than the limit of {limits.RAGGED_ROWS:,} rows do not match its header,"
                    f" from line {ragged[0][0]:,} on."
                )
        self._masks = kept_rows(shapes, options.empty_rows, len(records.labels))
        left_out = sum(len(mask) - int(mask.sum()) for mask in self._masks.values())
        self._row_count = sum(count for count, _ in shapes) - left_out
        empty = sum(int(np.count_nonzero(one)) for _, one in shapes if one is not None)
        remarks = [] if options.empty_rows else remarks_on_empty_rows(empty - left_out, left_out)
        labels = {
            position: self._label(position)
            for position, label in enumerate(records.labels)
            if label or position not in self._surveys or self._surveys[position].filled
        }
        self._names = dict(zip(labels, distinct_names(list(labels.values())), strict=True))
        self._formats = self._decide_formats()
        self.notes = self._first_notes(Counter(labels.values()), ragged, remarks)

    @property
    def names(self) -> list[str]:
        """The columns. One that has neither a name nor any content is left out."""
        return list(self._names.values())

    def batches(self) -> Iterator[TypedBatch]:
        """The second pass, which can be made once."""
        totals, remaining = RunningTotals(), self._row_count
        may_have_totals = not self.records.has_declared_types and self._options.totals is not False
        for number, (batch, cells) in enumerate(self._again()):
            typed = self._converted(batch, cells)
            typed = typed.filter(self._masks[number]) if number in self._masks else typed
            remaining -= typed.row_count
            if may_have_totals and remaining:
                totals.add(typed.columns, typed.row_count)
            elif may_have_totals and typed.row_count:
                typed = self._without_totals(typed, totals)
            yield typed

    def _label(self, position: int) -> str:
        return self.records.labels[position] or f"column {position + 1}"

    def _markers(self, position: int) -> Markers:
        return Markers.of(self._options.missing_in(self._label(position)))

    def _cells(self, batch: Batch) -> dict[int, Cells]:
        return {at: cells_of(column, self._markers(at)) for at, column in batch.cells.items()}

    def _survey(self, batch: Batch) -> None:
        cells, threads = self._cells(batch), threads_for(batch.row_count)
        surveys = map_threads(lambda one: one.survey(), list(cells.values()), threads)
        for position, survey in zip(cells, surveys, strict=True):
            earlier = self._surveys.get(position)
            self._surveys[position] = survey if earlier is None else earlier + survey
        if self._kept is not None:
            self._kept.append((batch, cells))

    def _decide_formats(self) -> dict[int, ColumnFormat]:
        surveys, options = self._surveys, self._options
        conventions = Conventions.of(
            list(surveys.values()), options, self.records.favours_decimal_comma
        )
        return {
            position: column_format(surveys[position], options.type_of(name), conventions)
            for position, name in self._names.items()
            if position in surveys
        }

    def _again(self) -> Iterator[tuple[Batch, dict[int, Cells]]]:
        if self._kept is None:
            yield from ((batch, self._cells(batch)) for batch in self.records.batches())
        while self._kept:
            yield self._kept.popleft()

    def _converted(self, batch: Batch, cells: dict[int, Cells]) -> TypedBatch:
        def convert(position: int) -> TypedCells:
            markers = self._markers(position)
            if position in batch.typed:
                return TypedCells(without_markers(batch.typed[position], markers))
            column = cells.get(position)
            if column is None:  # a field of JSON that only later records have
                column = Cells(pa.chunked_array([pa.repeat("", batch.row_count)]), markers)
            return column.convert(self._formats[position])

        columns = map_threads(convert, list(self._names), threads_for(batch.row_count))
        return TypedBatch(
            batch.row_count, dict(zip(self.names, columns, strict=True)), batch.places
        )

    def _without_totals(self, last: TypedBatch, totals: RunningTotals) -> TypedBatch:
        note_count = notes_at_the_end(last.columns, last.row_count)
        above, remarks = last.row_count - note_count - 1, list(self.notes.remarks)
        totals.add(last.columns, above)
        if self._options.totals:
            remarks.append("The last row was left out, as it holds totals.")
        elif last.places is not None and totals.are_in_last_row(last.first(above + 1).columns):
            self.notes = replace(self.notes, totals=int(last.places[above]))
        else:
            return last
        if note_count:
            remarks.append("What is below the totals was taken for notes.")
        end = math.inf if last.places is None else last.places[above]
        ragged = [one for one in self.notes.ragged if one[0] < end]
        self.notes = replace(self.notes, remarks=remarks, ragged=ragged)
        return last.first(above)

    def _first_notes(
        self, labels: Counter[str], ragged: list[Sequence[int]], remarks: list[str]
    ) -> FileNotes:
        formats = {self._names[position]: form for position, form in self._formats.items()}
        remarks = [*self.records.remarks, *remarks]
        if padded := self._zero_padded_numbers():
            remarks.append(f"Leading zeros were dropped from numbers in {wording.names(padded)}.")
        if codes := [name for name, form in formats.items() if form.holds_codes]:
            remarks.append(f"Numbers in {wording.names(codes)} look like codes, and stay text.")
        if absent := self._options.absent_columns(self.names):
            remarks.append(f"The file lacks {wording.names(absent)}, of `types` or `missing`.")
        return FileNotes(
            from_file=True,
            place_name=self.records.place_name or "row",
            width=len(self.records.labels),
            ragged=ragged,
            repeated={label: count for label, count in labels.items() if count > 1},
            ambiguities={name: one.ambiguity for name, one in formats.items() if one.ambiguity},
            signs={name: form.sign for name, form in formats.items() if form.sign},
            remarks=remarks,
            options=self._guesses().overridden(self._options.given()).given(),
        )

    def _zero_padded_numbers(self) -> list[str]:
        return [
            self._names[position]
            for position, form in self._formats.items()
            if form.is_whole and self._surveys[position].numbers.zero_padded
        ]

    def _guesses(self) -> ReadOptions:
        """The guesses that the next file of this kind may have too little evidence for."""
        found: dict[str, set[Any]] = {"decimal": set(), "date_order": set()}
        types = dict.fromkeys(self._zero_padded_numbers(), "number")
        for position, form in self._formats.items():
            numbers, dates = self._surveys[position].numbers, self._surveys[position].dates
            if form.holds_codes:
                types[self._names[position]] = "text"
            elif form.kind == "date" and (dates.examples or dates.only_with.total()):
                found["date_order"].add(form.date_order)
            elif (
                form.kind == "number" and "," in numbers.examples and not numbers.only_with.total()
            ):
                found["decimal"].add(form.decimal)
        guesses = {option: values.pop() for option, values in found.items() if len(values) == 1}
        header = "none" if self.records.is_headerless else None
        return ReadOptions.checked({**guesses, "types": types, "header": header})
