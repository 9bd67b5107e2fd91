"""No value changes unreported, and no odd cell takes its column out of judgement."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import dq_outliers as dq
from tests.helpers import cells

COUNTS = [str(30 + at * 7 % 23) for at in range(60)]


@pytest.fixture
def column(read):
    """Reads some cells as the column `x` of a CSV file."""

    def column(values, **options):
        frame = pd.DataFrame({"id": [f"r{at}" for at in range(len(values))], "x": values})
        return read(frame.to_csv(index=False), **options)

    return column


@pytest.mark.parametrize(
    ("odd", "value"),
    [("05", 5), ("3" * 25, "3" * 25), ("12E3", "12E3"), ("40%", "40%"), ("$40", "$40"), ("x", "x")],
)
def test_one_odd_cell_is_reported_and_the_rest_are_judged(column, odd, value):
    frame = column([odd, "8123456", *COUNTS])
    run = dq.Suite([dq.Outliers(columns=["x"]), dq.MixedTypes()]).validate(frame)
    assert (frame["x"].iloc[0], run.results[0].rows[0]) == (value, 1)
    if odd == value:
        assert run.results[1].rows == [0]
    else:
        assert run.notes == ["Leading zeros were dropped from numbers in `x`."]


@pytest.mark.parametrize(
    "codes",
    [
        ["02134", "10001", "94105", "60601"],
        ["007", "12", "0042", "9"],
        ["1E5", "2E3", "12E10", "3E1"],
        ["1234", "5678", "12E3", "9012"],
        ["9" * 20, "8" * 20, "1234"],
    ],
)
def test_codes_stay_as_they_are_written(column, codes):
    assert column(codes)["x"].tolist() == codes


def test_an_exponent_among_fractions_is_a_number(column):
    assert column(["0.5", "1e5", "2E-3"])["x"].tolist() == [0.5, 1e5, 0.002]
    assert column(["1e+05", "200", "3e-07"])["x"].tolist() == [1e5, 200, 3e-7]


def test_a_sign_that_only_most_cells_have_is_a_finding(column):
    frame = column(["12%", "15%", "0.14", "0", "11%"])
    assert frame["x"].tolist() == [12, 15, "0.14", 0, 11]
    (found,) = dq.Suite([dq.MixedTypes()]).validate(frame).results
    assert found.message == '`x` holds numbers with % except in 1 cell, such as "0.14" in line 4.'


@pytest.mark.parametrize(
    "spelling",
    ["25/03/{}", "25.3.{} 10:30", "25-Mar-{}", "25 March {}", "Mar 25, {}", "03/25/{}T10:30"],
)
def test_two_digit_years_follow_posix_in_every_spelling(column, spelling):
    years = ["00", "26", "68", "69", "72", "99"]
    expected = [dt.datetime.strptime(year, "%y").year for year in years]
    assert column([spelling.format(year) for year in years])["x"].dt.year.tolist() == expected


def test_a_time_without_an_offset_is_not_given_one(column):
    frame = column(["2026-03-01T23:00:00-05:00", "2026-03-02T01:00:00Z", "2026-03-02 10:00"])
    moments = [pd.Timestamp(f"2026-03-02 {hour}:00Z") for hour in ("04", "01")]
    assert frame["x"].tolist() == [*moments, "2026-03-02 10:00"]


def test_a_marker_belongs_to_its_own_column(read):
    frame = read("kg,allergy,sign\n60,None,+\nNone,nuts,-\n-,None,+\n72,milk,-\n")
    assert cells(frame) == {
        "kg": [60, None, None, 72],
        "allergy": ["None", "nuts", "None", "milk"],
        "sign": ["+", "-", "+", "-"],
    }


def test_far_dates_keep_their_year(tmp_path):
    dates = [dt.datetime(2025, 1, 1), dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)]
    table = pa.table(
        {"flat": dates, "struct": [{"to": one} for one in dates], "list": [[one] for one in dates]}
    )
    for int96 in (True, False):
        pq.write_table(
            table, tmp_path / "a", use_deprecated_int96_timestamps=int96, store_schema=False
        )
        assert cells(dq.read(tmp_path / "a")) == table.to_pydict()


def test_huge_numbers_in_json_stay_numbers(read):
    assert read('{"x": 1.0}\n{"x": 1e300}\n', "a.jsonl")["x"].tolist() == [1, 1e300]


def test_one_stray_byte_is_reported(read):
    frame = read(
        ("id,city\n" + "".join(f"{at},Zürich\n" for at in range(30))).encode() + b"30,K\xf6ln\n"
    )
    (found,) = (
        one
        for one in dq.default_suite().validate(frame).results
        if one.rule == "malformed_text" and one.flagged
    )
    assert (found.status, found.columns, found.flagged) == ("warn", ["city"], 30)


@pytest.mark.parametrize(
    "text", ["Zürich", "São Tomé", "Łódź", "Привет", "北京", "it\u2019s", "5 €", "20 °C", "😀"]
)
def test_text_is_garbled_only_if_it_was_decoded_wrongly(text):
    encoded = text.encode()
    frame = pd.DataFrame(
        {
            "x": [
                text,
                text.upper() + "\u2019S",
                encoded.decode("latin-1"),
                encoded.decode("cp1252", "replace"),
            ]
        }
    )
    assert dq.Suite([dq.MalformedText()]).validate(frame).results[0].rows == [2, 3]


def test_every_guess_can_be_settled(read):
    frame = read(
        "Report\na,b,c,d\n7,007,NA,26-03-04\n8,008,-9,26-03-05\n",
        header=2,
        names=["id", "n", "region", "day"],
        types={"ID": "text", "n": "number"},
        missing={"region": [-9]},
        date_order="ymd",
    )
    days = [pd.Timestamp("2026-03-04"), pd.Timestamp("2026-03-05")]
    assert cells(frame) == {"id": ["7", "8"], "n": [7, 8], "region": ["NA", None], "day": days}


def test_types_and_markers_apply_to_parquet_too(tmp_path):
    pd.DataFrame({"kg": ["60", "heavy", "7"], "n": [1, -9, 3]}).to_parquet(tmp_path / "a")
    frame = dq.read(tmp_path / "a", types={"kg": "number"}, missing=["-9"])
    assert cells(frame) == {"kg": [60, "heavy", 7], "n": [1, None, 3]}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"delimeter": ";"}, "Did you mean `delimiter`"),
        ({"header": 0}, "`header`"),
        ({"header": 9}, "line 9, which --header names, is empty"),
        ({"names": ["a"]}, "2 columns, and --names gives 1"),
        ({"encoding": "klingon"}, "no encoding"),
        ({"types": {"a": "float"}}, "'number', 'date'"),
    ],
)
def test_a_wrong_option_is_named(read, options, reason):
    with pytest.raises(dq.InputError, match=reason):
        read("a,b\n1,2\n", **options)


def daily(day):
    return "".join(f"{at:05};{day}/03/2026;{20 + at * 7 % 13},5;{at % 3 - 1}\n" for at in range(40))


def test_suggest_writes_the_options_that_it_relied_on(cli, tmp_path):
    (tmp_path / "good.csv").write_text(daily(25))
    (tmp_path / "next.csv").write_text(daily(4))
    assert (
        cli(
            "suggest",
            "good.csv",
            "--output",
            "s.yaml",
            "--names",
            "zip,day,kg,n",
            "--missing",
            "-1",
        )[0]
        == 0
    )
    suite = dq.Suite.from_yaml(tmp_path / "s.yaml")
    assert suite.settings.read.given() == {
        "header": "none",
        "names": ["zip", "day", "kg", "n"],
        "types": {"zip": "text"},
        "missing": ["-1"],
        "date_order": "dmy",
    }
    assert suite.read(tmp_path / "next.csv")["day"].iloc[0] == pd.Timestamp("2026-03-04")
    for via in ("native", "pandera", "gx"):
        assert cli("validate", "next.csv", "--suite", "s.yaml", "--via", via)[0] == 0
    assert "stopped 0 of 1" in cli("backtest", "next.csv", "--suite", "s.yaml")[1]
    assert cli("validate", "next.csv", "--suite", "s.yaml", "--type", "kg=text")[0] == 1


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
@pytest.mark.parametrize("others", [["2,5", "3,75", "4,25"], ["x", "y", "z", "w", "v"]])
def test_a_stored_number_keeps_its_value_beside_text(tmp_path, suffix, others):
    frame, path = pd.DataFrame({"id": "r", "x": [1.234, 5.678, *others]}), tmp_path / f"a.{suffix}"
    if suffix == "xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)
    expected = ["1.234", "5.678", *others] if "x" in others else [1.234, 5.678, 2.5, 3.75, 4.25]
    assert dq.read(path)["x"].tolist() == expected


THOUSANDTHS = [f"{1 + at % 9}.{101 + at * 7}" for at in range(60)]


def test_a_stray_decimal_comma_rescales_no_column(read, column):
    expected = list(map(float, THOUSANDTHS))
    assert column(["2,5", *THOUSANDTHS])["x"].tolist() == ["2,5", *expected]
    frame = pd.DataFrame({"n": ["2,5", *COUNTS[1:]], "x": THOUSANDTHS})
    assert read(frame.to_csv(index=False))["x"].tolist() == expected
    assert column(["1.000,5", "1.101", *THOUSANDTHS])["x"].tolist()[:2] == [1000.5, 1101]


@pytest.mark.parametrize(
    ("odd", "rest", "first"),
    [
        ("1,234", COUNTS, 30),
        ("1,234", THOUSANDTHS, 1.101),
        ("03/04/2026", ["2026-03-01"] * 30, pd.Timestamp("2026-03-01")),
    ],
)
def test_one_ambiguous_cell_leaves_its_column_in_judgement(column, odd, rest, first):
    frame = column([*rest, odd])
    run = dq.Suite([dq.Outliers(columns=["x"]), dq.MixedTypes()]).validate(frame)
    assert frame["x"].iloc[0] == first
    assert any(one.rows == [len(rest)] for one in run.results)


def test_version_numbers_are_not_dates_and_settle_no_order(read):
    content = "version,day\n1.2.10,03/04/2026\n2.1.11,03/05/2026\n"
    assert cells(read(content)) == {
        "version": ["1.2.10", "2.1.11"],
        "day": ["03/04/2026", "03/05/2026"],
    }
    assert read(content, date_order="dmy")["version"].iloc[0] == pd.Timestamp("2010-02-01")


def test_words_that_resemble_markers_are_values_in_text(column):
    words = ["Na", "Nan", "Nat", "Null", "NAT", "Mg"]
    assert cells(column([*words, "NULL", "NaN"]))["x"] == [*words, None, None]
    assert cells(column(["1", "Null", "na", "2"]))["x"] == [1, None, None, 2]


def test_a_number_given_as_a_marker_matches_in_any_spelling(column):
    frame = column(["1.5", "-999.0", "-999", "-999.00"], missing=["-999"])
    assert cells(frame)["x"] == [1.5, None, None, None]


def test_an_option_for_an_absent_column_is_noted(column):
    run = dq.Suite([dq.MixedTypes()]).validate(column(COUNTS, types={"zip": "text"}))
    assert run.notes == ["The file lacks `zip`, of `types` or `missing`."]


def test_markers_apply_to_arrows_rarer_types(tmp_path):
    table = pa.table(
        {"s": pa.array(["a", "-9"], pa.string_view()), "h": pa.array(np.float16([1, -9]))}
    )
    pyarrow.feather.write_feather(table, tmp_path / "a")
    assert cells(dq.read(tmp_path / "a", missing=["-9"])) == {"s": ["a", None], "h": [1, None]}


@pytest.mark.parametrize(
    "first",
    [pa.array([Decimal("1.50")]), pa.array([2**63 + 2048], pa.uint64())],
    ids=["decimal", "uint"],
)
def test_a_folders_numbers_join_whatever_their_types(tmp_path, first):
    for name, values in {"a": first, "b": pa.array([-(10**18)]), "c": pa.nulls(1)}.items():
        pq.write_table(pa.table({"id": [name], "x": values}), tmp_path / f"{name}.parquet")
    found = cells(dq.read(tmp_path, types={"x": "number"}))["x"]
    assert found == [float(first[0].as_py()), -1e18, None]
    assert len(dq.read(tmp_path)) == 3
