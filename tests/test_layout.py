"""Where a file's table starts and ends, and which of its rows are records."""

import uuid

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from tests.helpers import cells


def lines(make, count=30):
    return "".join(f"{make(at)}\n" for at in range(count))


READINGS = lines(lambda at: f"{400 + at}.5,{90 + at % 7}.25")
ORDERS = lines(lambda at: f"{100 + at},{['Oslo', 'Rome', 'Bern'][at % 3]},{20 + at * 7 % 13}.5")
PEOPLE = lines(
    lambda at: f"{['Ann', 'Bob', 'Cy', 'Di', 'Ed'][at % 5]} {chr(65 + at % 26)},{'NS'[at % 2]}"
)


@pytest.mark.parametrize(
    "title",
    [
        "Orders\n",
        "Orders,,\n,,\n",
        "Orders, March\n\n",
        "Run 7,by the night shift,3 June 2026,final\n",
        "Exported,2026-06-03,by the night shift\n",
        "Rows:,30\nUnit:,kg\n",
        "Details,,Values\n",
        "# made by a script, at night, as usual\n",
        lines(lambda at: f"#key{at}:,{at}", 70) + "\n",
    ],
)
def test_a_title_is_not_the_header(read, title):
    frame = read(f"{title}id,city,kg\n{ORDERS}")
    assert (list(frame), len(frame), frame["id"].iloc[0]) == (["id", "city", "kg"], 30, 100)
    assert "taken for a title" in str(dq.Suite([dq.MissingColumns()]).validate(frame))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"Spectrum,sample 7,2026-06-03\nwave,level\n{READINGS}", ["wave", "level"]),
        (f"Date,2026-06-03\nwave,level\n{READINGS}", ["wave", "level"]),
        (f"Staff\nname,region\n{PEOPLE}", ["name", "region"]),
        ("Rota,,\nday,lead,aide\n" + "Mon,Al,Bo\n,,Cy\n,,Di\n" * 5, ["day", "lead", "aide"]),
        (f"#wave,level\n{READINGS}", ["#wave", "level"]),
        (f"name,region\n{PEOPLE}", ["name", "region"]),
        ("name,score\n\nAnn,NA\nBob,2\nCy,4\nDi,5\n", ["name", "score"]),
        (f"id,city,kg\n99,Oslo,heavy\n{ORDERS}", ["id", "city", "kg"]),
        (f"id,city,kg\n,,(kg)\n{ORDERS}", ["id", "city", "kg"]),
        (f"id,city,kg\n{ORDERS}" * 3, ["id", "city", "kg"]),
        (f"0,1\n{READINGS}", ["0", "1"]),
        (
            "city,2024,2025\n" + lines(lambda at: f"c{at},{1500 + at * 90},{2500 - at}"),
            ["city", "2024", "2025"],
        ),
        (
            "city,1/22/20,1/23/20\n" + lines(lambda at: f"c{at},{at},{at + 3}"),
            ["city", "1/22/20", "1/23/20"],
        ),
    ],
)
def test_the_header_is_found(read, content, names):
    assert list(read(content)) == names


def test_a_short_header_is_not_a_title_and_no_cell_becomes_a_name(read):
    frame = read("name,city\n" + lines(lambda at: f"Person {at},{'AB'[at % 2]}town,note {at}"))
    (found,) = dq.Suite([dq.FileStructure()]).validate(frame).results
    assert (list(frame), len(frame), found.flagged) == (["name", "city"], 30, 30)


@pytest.mark.parametrize(
    "content", [READINGS, ORDERS, "7,Oslo,20.5\n", PEOPLE * 2, lines(lambda at: at + 10)]
)
def test_a_first_row_of_data_is_read_as_data(read, content):
    frame = read(content)
    assert (len(frame), frame.columns[0], frame.index[0]) == (content.count("\n"), "column 1", 1)
    assert "There is no header" in str(dq.default_suite().validate(frame))


@pytest.mark.parametrize(
    ("content", "advice", "options", "shape"),
    [
        (f"wave,level\nnm,percent\n{READINGS}", "--header 1 or --header 2", {"header": 2}, (30, 2)),
        (f"99,Oslo,heavy\n{ORDERS}", "--header 1 or --header none", {"header": "none"}, (31, 3)),
        (
            "0,1,2\n" + lines(lambda at: f"{at % 3},{at % 2},5"),
            "--header none",
            {"header": 1},
            (30, 3),
        ),
        (
            "id  city kg\n" + ORDERS.replace(",", "  "),
            "--delimiter space",
            {"delimiter": "space"},
            (30, 3),
        ),
        ("id^city^kg\n" + ORDERS.replace(",", "^"), "--delimiter \\^", {"delimiter": "^"}, (30, 3)),
        (
            "id,city,kg\n" + ORDERS.replace("103,Oslo", '103,"Oslo').replace("120,Bern", '120,3"'),
            "stray quote on line 5 swallows the next 17 lines. Give --quote none",
            {"quote": "none"},
            (30, 3),
        ),
        (
            "id,city,kg\n" + ORDERS.replace("103,Oslo", '103,"Oslo').replace("104,Rome", '104,3"'),
            "stray quote on line 5",
            {"quote": '"'},
            (29, 3),
        ),
    ],
)
def test_an_unclear_layout_is_refused_with_the_option_that_settles_it(
    read, content, advice, options, shape
):
    with pytest.raises(dq.InputError, match=advice):
        read(content)
    assert read(content, **options).shape == shape


@pytest.mark.parametrize(
    "cell", ["12 High St, Flat 2\nLeeds, UK", "one\n\ntwo", "x" * 200_000, 'a "b", "c"'], ids=len
)
def test_a_quoted_cell_may_hold_anything_in_any_row(read, cell):
    for row in (0, 29):
        frame = pd.DataFrame({"id": range(30), "note": "none yet", "kg": 1.5})
        frame.loc[row, "note"] = cell
        assert cells(read(frame.to_csv(index=False))) == cells(frame)


def test_one_column_of_text_with_spaces_stays_one(read):
    assert read("full name\nAnn Lee\nBo Li\nCy Ng\n").shape == (3, 1)
    assert read("product\n" + lines(lambda at: f"Item {at}")).shape == (30, 1)
    assert read("start time\n2026-01-01 10:00\n2026-01-02 11:00\n").shape == (2, 1)


@pytest.mark.parametrize("columns", [["kg"], ["kg", "cm"]])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_record_whose_cells_are_all_null_is_a_row(tmp_path, columns, suffix):
    frame = pd.DataFrame(dict.fromkeys(columns, np.arange(41) + 0.5))
    frame.iloc[1::2] = np.nan
    path = tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    assert cells(dq.read(path)) == cells(frame)


def test_rows_that_pad_a_table_are_left_out_and_said_to_be(read):
    content = f"id,city,kg\n{ORDERS},,\n,,\n"
    run = dq.Suite([dq.MissingColumns(max_missing=0)]).validate(read(content))
    assert (run.status, run.row_count) == ("pass", 30)
    assert run.to_dict()["notes"] == ["2 empty rows were left out; see --empty-rows keep."]
    assert len(read(content, empty_rows="keep")) == 32
    assert len(read("id,kg\n1,2\n,\n3,4\n", empty_rows="skip")) == 2


@pytest.mark.parametrize("last", ["Total,,999", "TOTAL", ",Summe,{sum}", ",,{sum}"])
def test_a_row_of_totals_is_one_finding(read, last):
    clean = read(f"id,city,kg\n{ORDERS}")
    content = f"id,city,kg\n{ORDERS}{last.format(sum=clean['kg'].sum())}\n,,\n"
    frame = read(content)
    pd.testing.assert_frame_equal(frame, clean)
    alarms = [
        one for one in dq.default_suite().validate(frame).results if one.status in ("warn", "fail")
    ]
    assert [one.message for one in alarms] == ["Line 32 is a row of totals, which is no data."]
    assert dq.default_suite().validate(read(content, totals=True)).status == "pass"
    assert len(read(content, totals=False)) == 31


def test_a_large_last_value_is_no_total(read):
    assert len(read(f"id,city,kg\n{ORDERS}130,Oslo,800.5\n")) == 31


def test_notes_below_the_totals_do_not_hide_them(read):
    content = f"id,city,kg\n{ORDERS}Total,,999\n\nPrinted on Monday\nPage 1 of 1,,\n"
    frame = read(content)
    pd.testing.assert_frame_equal(frame, read(f"id,city,kg\n{ORDERS}"))
    run = dq.Suite([dq.MixedTypes()]).validate(frame)
    assert [one.message for one in run.results if one.status == "fail"] == [
        "Line 32 is a row of totals, which is no data."
    ]
    assert "What is below the totals was taken for notes." in run.notes


def test_an_unlabelled_sum_of_amounts_with_refunds_is_a_total(read):
    amounts = [-5, *range(20, 49)]
    assert (
        len(read("who,eur\n" + lines(lambda at: f"p{at},{amounts[at]}") + f",{sum(amounts)}\n"))
        == 30
    )


WORDS = lines(
    lambda at: f"{'abcdef'[at % 6]}{'uvwxy'[at % 5]}z,{'ghijk'[at % 5]}{'lmnopq'[at % 6]}"
)
SCORES = lines(lambda at: f"Person {chr(65 + at % 26)}{chr(97 + at % 7)},{at + 40}")


@pytest.mark.parametrize(
    "content",
    [
        f"Zoe,NA\n{SCORES}",
        f"Zoe,\n{SCORES}",
        "99,,,\n" + ORDERS.replace("\n", ",7\n"),
        lines(lambda at: f"user.{chr(97 + at % 26) * (1 + at // 26)}@example.org"),
        lines(lambda at: str(uuid.UUID(int=(at + 1) * 7**43))),
        lines(lambda at: f"{chr(65 + at % 26)}X-{at * 37}"),
        "2026-01-05,Alice,34\n",
    ],
)
def test_a_first_row_with_gaps_or_without_numbers_is_data_too(read, content):
    assert len(read(content)) == content.count("\n")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"# exported by a tool, v2\nname,region\n{PEOPLE}", ["name", "region"]),
        (f"Rate,10\nGain,2\n\nwave,level\n{READINGS}", ["wave", "level"]),
        (f"name,score\nZoe,absent\n{SCORES}".replace("\n", "\r\r\n"), ["name", "score"]),
        (f"Name:,Score:\nZoe,absent\n{SCORES}", ["Name:", "Score:"]),
        (f"# wave,level\n{READINGS}", ["# wave", "level"]),
        (pd.Series(range(30)).to_csv(), ["column 1", "0"]),
    ],
)
def test_a_row_as_wide_as_the_table_may_be_a_title_or_the_header(read, content, names):
    assert list(read(content)) == names


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (f"name,score\n\nZoe,absent\n{SCORES}", {}),
        ("Rent,2000\n" + lines(lambda at: f"Cost {chr(65 + at % 26)},{at * 97 + 100}"), {}),
        ("city,2024,2025\n" + lines(lambda at: f"c{at},{1900 + at},{2000 - at}"), {}),
        (f"25%,50%\n{READINGS}", {}),
        ("tags\n" + WORDS.replace(",", "|"), {}),
        (f"# exported by a tool, v2\nfirst,second\n{WORDS}", {}),
        (WORDS, {"names": ["a", "b"]}),
    ],
)
def test_no_row_is_lost_where_two_layouts_fit(read, content, options):
    with pytest.raises(dq.InputError, match="--header 1 or"):
        read(content, **options)
    assert read(content, header=1, **options).index[-1] == content.count("\n")


def test_a_header_that_was_only_assumed_is_said_to_be(read):
    (note,) = dq.Suite([dq.MissingColumns()]).validate(read(f"first,second\n{WORDS}")).notes
    assert "taken for the header; see --header" in note


def test_columns_of_numbers_set_apart_by_spaces_are_not_thousands(read):
    with pytest.raises(dq.InputError, match="--delimiter space"):
        read("a b c\n" + lines(lambda at: f"{10 + at} {200 + at} {300 + at}"))
    assert read("eur\n10 200\n11 300\n")["eur"].tolist() == [10_200, 11_300]


def test_two_quoted_lines_of_text_that_could_be_rows_are_one_cell_and_a_note(read):
    frame = read(f'name,region\n{PEOPLE}Zoe,"12 High St\nLeeds, UK"\n')
    assert frame["region"].iloc[-1] == "12 High St\nLeeds, UK"
    assert "line 32 has two lines" in dq.Suite([dq.MissingColumns()]).validate(frame).notes[-1]


def test_a_cover_sheet_is_not_chosen_over_a_long_column(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Made": ["For"], "today": ["us"]}).to_excel(book, sheet_name="C", index=False)
        pd.DataFrame({"kg": range(30)}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(dq.InputError, match="--sheet"):
        dq.read(tmp_path / "a.xlsx")


def test_a_json_document_around_the_records_is_not_one_record(read):
    content = '{"count": 2, "data": [{"kg": 1}, {"kg": 2}]}\n'
    with pytest.raises(dq.InputError, match="one object"):
        read(content, "a.json")
    assert read(content, "a.jsonl").shape == (1, 2)
