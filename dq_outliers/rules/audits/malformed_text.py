"""The audit for text that is wrong on its face."""

from functools import partial

from dq_outliers import wording
from dq_outliers.engines.row_statistics import RowsMatching
from dq_outliers.engines.table import LocalTable, Table, union
from dq_outliers.rules.base import RowRule, TableRule
from dq_outliers.rules.blame import BlameByRows
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.stretchwise import stretch_by_stretch

_CONTINUATION = "[{}]".format(
    bytes(range(0x80, 0xC0)).decode("cp1252", "ignore") + r"\x{80}-\x{9f}"
)
"""The later bytes of a character in UTF-8, as Windows-1252 or Latin-1 shows them."""
_GARBLED = "|".join(
    [
        "\ufffd",
        f"[\xc2\xc3]{_CONTINUATION}",  # Western accents and signs
        f"[a-z][\xc4\xc5]{_CONTINUATION}|[\xc4\xc5]{_CONTINUATION}[a-z]",  # Central European ones
        f"([\xce-\xd1\xd7-\xd9]{_CONTINUATION}){{2}}",  # Greek, Cyrillic, Hebrew and Arabic
        f"\xe2[\u20ac\u201a\u201e\x80\x82\x84]{_CONTINUATION}",  # quotes, dashes and the euro
        f"([\xe0-\xef]{_CONTINUATION}{{2}}){{2}}|\xf0[\u0178\x9f]",  # Asian scripts, and emoji
    ]
)
"""Where one such pair could be a real word's end, as an accent before a quote is, more are needed."""


class MalformedText(RowRule, TableRule):
    """Flags text that was decoded wrongly: UTF-8 read as Windows-1252, or with characters lost.

    One stray byte in a UTF-8 file makes the whole file Windows-1252, and this is how that shows.

    >>> table = pd.DataFrame({"city": ["Köln", "ZÃ¼rich", "São Paulo"]})
    >>> Suite([MalformedText()]).validate(table).results[0].rows
    [1]
    """

    accepts = frozenset({"text"})
    execution = "stretches"

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Search every cell. A file of any length is searched in stretches."""
        judge_rows = partial(_judge_rows, names)
        if table.has_order:
            return stretch_by_stretch(table, names, judge_rows)
        return judge_rows(table.fetch(names))


def _judge_rows(names: list[str], rows: LocalTable) -> Finding:
    found = {name: rows.get(RowsMatching(name, _GARBLED)) for name in names}
    garbled = {name: some for name, some in found.items() if len(some)}
    if not garbled:
        return Finding("counted", names, "No text is garbled.", rows.row_count)
    flags = {name: rows.flag_rows(some) for name, some in garbled.items()}
    clauses = [
        f"{wording.named(name)} has garbled characters in {wording.counted(len(some), 'cell')},"
        f" such as {wording.cell(rows.column(name).cell(some[0]))} in {rows.row_name(some[0])}"
        for name, some in garbled.items()
    ]
    return Finding(
        "counted",
        list(garbled),
        wording.clauses(clauses),
        rows.row_count,
        union(list(flags.values())),
        {"cells": {name: len(some) for name, some in garbled.items()}},
        blame=BlameByRows.of_columns(flags),
    )
