import bz2
import gzip
import io
import json
import lzma
import sys
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_outliers as dq
from tests.helpers import B, cells

CLEAN = 'id,name,kg,day\n007,Zoë,1234.5,2026-03-25\n008,"Li, Bo",,2026-04-03\n009,Al,0.25,\n'
EXPECTED = {
    "id": ["007", "008", "009"],
    "name": ["Zoë", "Li, Bo", "Al"],
    "kg": [1234.5, None, 0.25],
    "day": [pd.Timestamp("2026-03-25"), pd.Timestamp("2026-04-03"), None],
}
GERMAN = "id;name;kg;day\n007;Zoë;1.234,5;25.03.2026\n008;Li, Bo;-;03.04.2026\n009;Al;0,25;\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace(";", "|"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",,\n", "\n\n")),
        CLEAN + ",,,\n" * 5,
        *(module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)),
        "Weights, March\nExported 2026-04-05\n\n" + CLEAN,
        "sep=;\n" + GERMAN,
        CLEAN.replace(",", ", ").replace("Li,  Bo", "Li, Bo").rstrip(),
        CLEAN.replace("1234.5", '"1,234.5"').replace(",,", ",N/A,"),
        CLEAN.replace("2026-03-25", "3/25/26").replace("2026-04-03", "4/3/26"),
        CLEAN.replace("2026-03-25", "25-Mar-2026").replace("2026-04-03", '"April 3, 2026"'),
    ],
    ids=lambda content: type(content).__name__,
)
def test_a_file_as_people_save_it(read, content):
    frame = read(content)
    assert cells(frame) == EXPECTED
    assert dq.Suite([dq.FileStructure()]).validate(frame).status == "pass"


def test_other_formats(read, tmp_path):
    frame = pd.DataFrame(EXPECTED)
    records = json.loads(frame.to_json(orient="records", date_format="iso"))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for name in ("a.parquet", "a.feather", "a.xlsx"):
        assert cells(dq.read(tmp_path / name)) == EXPECTED
    assert dq.read(tmp_path / "a.xlsx").index.tolist() == [4, 5, 6]
    assert cells(read(json.dumps(records, indent=1), "a.json")) == EXPECTED
    assert cells(read("\n\n".join(map(json.dumps, records)), "a.jsonl")) == EXPECTED
    frame.assign(part=[1, 1, 2]).to_parquet(tmp_path / "folder", partition_cols=["part"])
    assert cells(dq.read(tmp_path / "folder")) == {**EXPECTED, "part": [1, 1, 2]}


def test_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("May", "June"):
            pd.DataFrame({name: [1]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(dq.InputError, match="--sheet: `May` and `June`"):
        dq.read(tmp_path / "a.xlsx")
    assert cells(dq.read(tmp_path / "a.xlsx", sheet="june")) == {"June": [1]}


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert cells(dq.read("-")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,kg\n7,60,\n8,72,\n", {"id": [7, 8], "kg": [60, 72]}),
        ("country,n\nNA,NA\nDE,2\n", {"country": ["NA", "DE"], "n": [None, 2]}),
        ("id,n\n9007199254740993,1\n,2\n", {"id": [9007199254740993, None], "n": [1, 2]}),
        ("kg\n1,5\n2,25\n", {"kg": [1.5, 2.25]}),
        ("2024,2025\n1,2\n", {"2024": [1], "2025": [2]}),
    ],
)
def test_nothing_is_lost(read, content, expected):
    assert cells(read(content)) == expected


def test_what_is_wrong_with_a_file_is_a_finding_with_its_line(read):
    rows = [f"{value},a,b" for value in B * 3]
    frame = read(
        "\n".join(
            [
                "Title",
                "",
                "KG ,x,x",
                '3,"two\nlines",b',
                "4,a",
                "",
                "5,a,b,c",
                "heavy,a,b",
                "90,a,b",
                *rows,
            ]
        )
    )
    structure, hampel = dq.Suite([dq.Hampel(columns=["kg"])]).validate(frame).results
    assert (structure.status, structure.evidence) == (
        "fail",
        {"repeated": {"x": 2}, "lines": [6, 8]},
    )
    assert hampel.evaluated == 28
    assert "90 in line 10" in hampel.message
    assert '"heavy" in line 9' in hampel.message


@pytest.mark.parametrize(
    ("content", "option", "settled"),
    [
        ('x,y\n"1,234",1\n"2,500",2\n', {"decimal": ","}, 1.234),
        ("x;y\n1.234;1\n2.500;2\n", {"decimal": ","}, 1234),
        ("x,y\n03/04/2025,1\n05/04/2025,2\n", {"date_order": "dmy"}, pd.Timestamp("2025-04-03")),
    ],
)
def test_an_ambiguous_column_matters_only_to_rules_that_read_it(read, content, option, settled):
    frame, flag = read(content), "--" + next(iter(option)).replace("_", "-")
    named, chosen, _, unaffected = (
        dq.Suite([dq.Hampel(columns=["x"]), dq.Hampel(), dq.MissingColumns()])
        .validate(frame)
        .results
    )
    assert (named.status, chosen.status, unaffected.status) == ("fail", "warn", "pass")
    assert flag in named.message
    assert read(content, **option)["x"].iloc[0] == settled


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.csv", b'a,b\n1,2\n3,"cut\n4,5\n', "quote opened on line 3"),
        ("a.csv", b"id,name\n1,Ash\n2,Elm\0\n", "line 3 holds a NUL"),
        ("a.parquet", b"PARE" + bytes(range(256)) + b"PARE", "encrypted"),
        ("a.csv.gpg", b"-----BEGIN PGP MESSAGE-----\n\nhQEMA\n", "encrypted"),
        ("a.csv", b"<!DOCTYPE html>\n<title>Sign in</title>\n", "HTML"),
        ("a.json", b'[{"a": 1}, {"a": 2}', "not valid JSON"),
        ("a.csv.gz", gzip.compress(CLEAN.encode() * 9)[:40], "cut short"),
        ("a.parquet", pd.DataFrame(EXPECTED).to_parquet()[:200], "cut short"),
        ("a.xlsx", b"PK\x03\x04 and no more", "damaged"),
        ("a.jsonl", b'{"a": 1}\n{"a": ', "line 2 is not valid JSON"),
        ("a.csv", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_sentence(cli, tmp_path, name, content, reason):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, shown, error = cli("validate", name)
    assert (status, shown, error.count("\n")) == (2, "", 1)
    assert reason in error


def test_a_row_of_totals_is_named(read):
    run = dq.Suite([dq.MissingColumns()]).validate(read("id,kg\n1,60\n2,72\nTotal,132\n"))
    assert (run.status, run.results[0].message) == (
        "fail",
        "Line 4 is a row of totals, which is no data.",
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            ",,kg\nUK,n,2.5\nDE,s,3\n",
            {"column 1": ["UK", "DE"], "column 2": ["n", "s"], "kg": [2.5, 3]},
        ),
        (
            "ip,n\n192.168.100.200,1\n172.217.160.142,2\n",
            {"ip": ["192.168.100.200", "172.217.160.142"], "n": [1, 2]},
        ),
        ("x,n\n$1,1\n$2,2\n5%,3\n", {"x": [1, 2, "5%"], "n": [1, 2, 3]}),
    ],
)
def test_nothing_is_made_up(read, content, expected):
    assert cells(read(content)) == expected


def test_a_stray_quote_cannot_swallow_rows(read):
    with pytest.raises(dq.InputError, match="stray quote on line 2"):
        read('id,n,v\n1,"abc,5\n2,def,6\n4,"x",8\n5,y,9\n')


def test_error_cells_are_reported_however_many(read, tmp_path):
    frame = pd.DataFrame({"id": range(50), "kg": [*range(20), *["#DIV/0!"] * 30]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for table in (dq.read(tmp_path / "a.xlsx"), read(frame.to_csv(index=False))):
        assert dq.Suite([dq.MixedTypes()]).validate(table).results[0].flagged == 30


PLAIN_CELLS = st.sampled_from(
    [
        ["7", "-12", "0", "", "NA", "007", "+3", "9007199254740993", "1" * 20, "0x1F", "1-2", " 4"],
        [
            "0.5",
            "1.234",
            "-3",
            "1e5",
            "2.E-3",
            ".5",
            "",
            "nan",
            "inf",
            "1e999",
            "0e1234",
            "1.2.3",
            "null",
            "-",
        ],
        [
            "2026-03-25",
            "2026-03-25 10:30",
            "2026-03-25T10:30:00.25",
            "",
            "NaT",
            "2026-02-30",
            "2026-03-25 10",
        ],
        ["2026-03-25T10:30:00Z", "2026-03-25 10:30:00+02:00", "", "2026-03-25"],
    ]
).flatmap(lambda cells: st.lists(st.sampled_from(cells), min_size=1, max_size=3))


@given(columns=st.lists(PLAIN_CELLS, min_size=2, max_size=2), delimiter=st.sampled_from(",;"))
@settings(max_examples=400)
def test_plain_columns_read_as_the_patterns_would(read, columns, delimiter):
    rows = [["a", "b"], *zip(*((6 * cells)[:6] for cells in columns), strict=True)]
    content = "\n".join(map(delimiter.join, rows))
    quick = read(content, delimiter=delimiter)
    with mock.patch("dq_outliers.reading.cells.as_plain", return_value=None):
        slow = read(content, delimiter=delimiter)
    pd.testing.assert_frame_equal(quick, slow, check_exact=True)
    assert quick.attrs == slow.attrs


def test_a_long_file_keeps_its_line_numbers_and_spellings(read):
    lines = [f"{at},user {at} ,{at / 8}" for at in range(300_000)]
    frame = read("\n".join(["id,name,kg", *lines]))
    assert frame.loc[250_002].tolist() == [250_000, "user 250000", 31_250.0]
    lines[250_000] = "7,short"
    frame = read("\n".join(["id,name,kg", *lines]))
    assert (
        "Line 250,002 has 2 fields"
        in dq.Suite(["file_structure"]).validate(frame).results[0].message
    )


def test_a_frame_that_was_read_can_be_changed(read, tmp_path):
    frame = read("a,b,c\n1,0.5,2026-03-25\n2,1.5,2026-03-26\n")
    frame.to_parquet(tmp_path / "data.parquet")
    for table in (frame, dq.read(tmp_path / "data.parquet")):
        table.iloc[0] = table.iloc[1]
        assert table["a"].tolist() == [2, 2]
