from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.blocks import BLOCK, map_blocks
from dq_outliers.engines.memory.misalignment.cells import cells_of
from dq_outliers.engines.memory.misalignment.search import Search, Slid
from dq_outliers.engines.memory.misalignment.tokens import BLANK, Alphabet, Tokens
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import sample_positions, true_positions
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.finding import Chart, Finding
from dq_outliers.rules.options import OrderBy

_FEWEST_ROWS = 5
_BACKGROUND_ROWS = 10_000
_SAMPLE = 20_000


class MisalignedRows(RowRule, TableRule):
    """Flags rows whose fields slid left or right, and says from which column.

    It needs only the table: a slid row's cells look like those of the neighbouring columns. It
    finds single rows and long stretches that moved by one field or two, and stretches that rotate
    through the columns with no blank left. `columns` must be in the file's order. Columns that
    cannot be told apart, and slides in more than half the rows, are beyond it. Where rows end at
    various columns, as cohorts and unfinished forms do, a blank at the end counts for nothing.

    >>> table = pd.DataFrame({"age": range(20, 60), "cm": 170.5, "city": "Oslo", "kg": 70}, dtype=object)
    >>> table.loc[7] = [170.5, "Oslo", 70, None]
    >>> Suite([MisalignedRows()]).validate(table).results[0].message
    '1 of 40 rows is misaligned: row 7 slid left from `age` on.'
    """

    reach = "ordered"
    precedence = 0
    fewest_columns = 2

    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        return self.order_by or []

    def candidates(self, table: Table) -> list[str]:
        return self.columns or list(table.names)

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.fetch(names, self.order_by or ())
        if rows.row_count < _FEWEST_ROWS:
            raise TooFew(
                f"{wording.counted(rows.row_count, 'row')} cannot show what the columns look like."
            )
        # Empty columns at the end are trailing delimiters, which no field passes through.
        while len(names) > 2 and not rows.non_null_count(names[-1]).any():
            names = names[:-1]
        found = sorted(_search(rows, names), key=lambda slid: -len(slid.rows))
        if not found:
            return Finding(
                "counted", names, f"None of {rows.row_count:,} rows is misaligned.", rows.row_count
            )
        flags = rows.flags(
            np.concatenate([s.rows for s in found]), np.concatenate([s.scores for s in found])
        )
        slides = [_facts(names, slid) for slid in found]
        message = (
            f"{flags.count:,} of {rows.row_count:,} rows"
            f" {wording.agreeing(flags.count, 'is', 'are')} misaligned:"
            f" {wording.clauses([_clause(rows, names, slid) for slid in found], 3)}"
        )

        def at_fault(row: int) -> list[str]:
            first = next(slid.slide.first for slid in found if row in rows.in_root(slid.rows))
            return names[first : first + 3]

        return Finding(
            "counted",
            names[min(slid.slide.first for slid in found) :],
            message,
            rows.row_count,
            flags,
            {
                "first_column": slides[0]["first_column"],
                "direction": slides[0]["direction"],
                "slides": slides[:20],
            },
            chart=lambda: _chart(rows, names, found[0]),
            at_fault=at_fault,
        )


def _pairs(table: MemoryTable, names: list[str], step: int) -> list[tuple[Tokens, Tokens]]:
    """The tokens of each column and of the one `step` to its right, in an alphabet for the two."""
    sample, width = table.at_most(_SAMPLE), len(names)
    own = table.each(lambda name: Alphabet.of(cells_of(sample.column(name))), names)
    shared = [own[at].joined(own[(at + step) % width]) for at in range(width)]
    tokens = np.empty((width, 2, table.row_count), np.uint8)

    def tokenise(block: slice) -> None:
        for at, name in enumerate(names):
            cells, left = cells_of(table.column(name).take(block)), (at - step) % width
            tokens[at, 0, block] = shared[at].tokens(cells)
            tokens[left, 1, block] = shared[left].tokens(cells)

    map_blocks(tokenise, table.row_count, BLOCK // 2)
    return [(left, right) for left, right in tokens]


def _search(table: MemoryTable, names: list[str]) -> list[Slid]:
    pairs = _pairs(table, names, 1)
    found = Search(pairs, 1).find()
    # A slide by two fields leaves two blanks side by side, so only such rows need the second
    # search.
    gapped = np.zeros(table.row_count, bool)
    for left, right in pairs[:-1]:
        gapped |= (left == BLANK) & (right == BLANK)
    del pairs, left, right
    if len(names) > 3 and gapped.any():
        background = max(_BACKGROUND_ROWS, 3 * int(gapped.sum()))
        if background < table.row_count / 2:
            gapped[sample_positions(table.row_count, background)] = True
            among = true_positions(gapped)
            doubles = Search(_pairs(table.take(among), names, 2), 2).find()
            found += [slid._replace(rows=among[slid.rows]) for slid in doubles]
        else:
            found += Search(_pairs(table, names, 2), 2).find()
    return _each_row_once(found)


def _each_row_once(found: list[Slid]) -> list[Slid]:
    """A row that fits several slides goes with the one that it fits best."""
    if len(found) < 2:
        return found
    rows, scores = (
        np.concatenate([s.rows for s in found]),
        np.concatenate([s.scores for s in found]),
    )
    order = np.argsort(-scores, kind="stable")
    wins = np.zeros(len(rows), bool)
    wins[order[np.unique(rows[order], return_index=True)[1]]] = True
    parts = np.split(wins, np.cumsum([len(slid.rows) for slid in found])[:-1])
    return [
        Slid(slid.slide, slid.rows[kept], slid.scores[kept])
        for slid, kept in zip(found, parts, strict=True)
        if kept.any()
    ]


def _facts(names: list[str], slid: Slid) -> dict[str, Any]:
    return {
        "first_column": names[slid.slide.first],
        "direction": "left" if slid.slide.step < 0 else "right",
        "fields": abs(slid.slide.step),
        "count": len(slid.rows),
    }


def _clause(table: MemoryTable, names: list[str], slid: Slid) -> str:
    facts, (first, last) = _facts(names, slid), map(int, slid.rows[[0, -1]])
    which = table.stretch_name(first, last)
    if last - first + 1 > 1.1 * len(slid.rows):
        which = f"{len(slid.rows):,} rows, the first being {table.row_name(first)},"
    far = " by 2 fields" if facts["fields"] > 1 else ""
    return f"{which} slid {facts['direction']}{far} from {wording.named(facts['first_column'])} on"


def _chart(table: MemoryTable, names: list[str], slid: Slid) -> Chart:
    """A few of the rows as they stand and as they would be, in the first columns affected."""
    step, first = slid.slide
    shown = range(first, min(first + 5, len(names)))

    def cells(row: int, shift: int) -> list[str]:
        places = [at + shift for at in shown]
        return [
            wording.plain(table.column(names[at]).cell(row)) if first <= at < len(names) else ""
            for at in places
        ]

    return {
        "kind": "realigned",
        "names": [names[at] for at in shown],
        "rows": [
            {"row": table.row_name(row), "found": cells(row, 0), "realigned": cells(row, step)}
            for row in map(int, slid.rows[:3])
        ],
    }
