import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.memory.blocks import fill_blocks, positions_where
from dq_outliers.engines.memory.group_index import first_rows, refined
from dq_outliers.engines.memory.hashing import mix_bits
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import NotApplicable
from dq_outliers.numerics.arrays import Ints, count_codes
from dq_outliers.numerics.chunks import position_type
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.finding import Finding

_SAMPLE, _GLANCE = 20_000, 1000
_RARELY = 0.02
_BY_CHANCE = "The rows hold so few values that they may repeat by chance."


class DuplicateRows(RowRule, TableRule):
    """Flags rows that repeat an earlier one, in all columns or in the `columns` of a key.

    The first of each set is not flagged, so `split` keeps one. Missing cells are equal.

    >>> table = pd.DataFrame({"id": [7, 8, 7], "kg": [60, 72, 61]})
    >>> Suite([DuplicateRows(columns=["id"])]).validate(table).results[0].rows
    [2]
    """

    unless_by_chance: bool = Field(
        default=False,
        description="Skip tables whose repeated rows hold so few values that chance explains them.",
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        whole = table.fetch(names)
        by_chance = self.unless_by_chance and _pairs_by_chance(whole, names) >= 1
        # A sample often has a repeat already, which spares the search.
        if by_chance and any(len(_repeats(t, names)[0]) for t in (whole.at_most(_SAMPLE), whole)):
            raise NotApplicable(_BY_CHANCE)
        rows, codes = (np.zeros(0, int),) * 2 if by_chance else _repeats(whole, names)
        counts = count_codes(codes, kinds := int(codes.max(initial=-1)) + 1).astype(codes.dtype)
        first, is_later = first_rows(codes, kinds), np.ones(len(rows), bool)
        is_later[first[counts > 0]] = False
        flags = whole.flags(rows[is_later], counts.astype(np.float32)[codes[is_later]])
        what = f"an earlier row's {wording.names(names)}" if self.columns else "an earlier row"
        if not flags.count:
            return Finding(
                "counted",
                names,
                f"None of {whole.row_count:,} rows repeats {what}.",
                whole.row_count,
            )
        if self.unless_by_chance:
            some = whole.take(flags.rows).at_most(_GLANCE)
            given = [name for name in names if 2 * some.non_null_count(name)[0] >= some.row_count]
            if _pairs_by_chance(whole, given) > _RARELY * flags.count:
                raise NotApplicable(_BY_CHANCE)
        worst = int(rows[is_later][flags.worst(1)[0]])
        original = int(rows[first[codes[np.searchsorted(rows, rows.dtype.type(worst))]]])
        message = (
            f"{flags.count:,} of {whole.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'repeats', 'repeat')} {what};"
            f" {whole.row_name(worst)} repeats"
            f" {whole.row_name(original)}."
        )
        return Finding(
            "counted",
            names,
            message,
            whole.row_count,
            flags,
            {"repeated_sets": int(np.count_nonzero(counts))},
            at_fault=lambda row: names if self.columns else [],
        )


def _pairs_by_chance(table: MemoryTable, names: list[str]) -> float:
    """How many pairs of rows would be equal by chance, going by the three most varied columns."""
    sample, pairs = table.at_most(_SAMPLE), table.row_count**2 / 2
    agree: list[float] = []
    for name in names:
        counts = np.bincount(sample.column(name).codes().codes + 1)
        agree.append(((counts * (counts - 1.0)).sum() + 1) / sample.row_count**2)
        if np.prod(sorted(agree)[:3]) * pairs < _RARELY:  # further columns could only lower it
            break
    return float(np.prod(sorted(agree)[:3]) * pairs)


def _repeats(table: MemoryTable, names: list[str]) -> tuple[Ints, Ints]:
    """The rows that equal some other, ascending, and a code that equal rows share."""
    rows = _suspects(table, names)
    codes: Ints = np.zeros(len(rows), rows.dtype)
    # Each column leaves fewer rows that might still repeat.
    for name in names if len(rows) else ():
        column = table.column(name)
        codes = refined(codes, column if len(rows) == table.row_count else column.take(rows))
        repeats = (count_codes(codes, int(codes.max()) + 1) > 1)[codes]
        if not repeats.all():
            rows, codes = rows[repeats], codes[repeats]
        if not len(rows):
            break
    return rows, codes


def _suspects(table: MemoryTable, names: list[str]) -> Ints:
    """A first sieve, by a hash of enough columns. Sorting takes less room than a hash table."""
    glance, columns, combinations = table.at_most(_GLANCE), [], 1
    for name in sorted(names, key=lambda name: table.type_of(name).kind not in ORDERED):
        distinct = len(np.unique(glance.column(name).hashes()))
        columns += [table.column(name)] if distinct > 1 else []
        combinations *= distinct if distinct < glance.row_count else distinct**3
        if combinations > 100 * table.row_count**2:
            break
    if combinations < table.row_count:
        return np.arange(table.row_count, dtype=position_type(table.row_count))

    def hashed(block: slice) -> Ints:
        hashes = np.zeros(block.stop - block.start, np.uint64)
        for column in columns:
            hashes = mix_bits(hashes + column.take(block).hashes())
        return hashes

    ordered = fill_blocks(hashed, table.row_count, np.uint64)
    ordered.sort()
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(repeated):
        return np.zeros(0, int)
    # The leading bits are enough to keep most other rows out.
    shift = np.uint64(64 - min(len(repeated) * 64, 2 * table.row_count).bit_length())
    is_repeated = np.zeros(1 << (64 - int(shift)), bool)
    is_repeated[repeated >> shift] = True
    return positions_where(lambda block: is_repeated[hashed(block) >> shift], table.row_count)
