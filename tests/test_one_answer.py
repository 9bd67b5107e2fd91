"""One table gives one answer: in every format, in memory or streamed, and on every engine."""

import datetime as dt
import json
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_outliers as dq
from dq_outliers import limits
from dq_outliers.reading import batches
from tests.engines import REMOTE, as_arrow, assert_agree, everywhere, needs, remote
from tests.helpers import cells, orders

START = pd.Timestamp("2026-03-13")
WORDS = ["north", "a,b", 'say "hi"', "two\nlines", "Zoë", "None", "-", "x;y|z"]
TYPED_COLUMNS = {
    "counts": lambda rng, size: rng.poisson(40, size).astype(float),
    "late fractions": lambda rng, size: np.append(rng.poisson(40, size - 1), 40.5),
    "prices": lambda rng, size: rng.normal(50, 5, size).round(2),
    "late start": lambda rng, size: np.where(
        np.arange(size) < size // 2, np.nan, rng.normal(9, 1, size).round(4)
    ),
    "moments": lambda rng, size: START + pd.to_timedelta(rng.integers(0, 10**8, size), "ms"),
    "flags": lambda rng, size: rng.random(size) < 0.5,
    "labels": lambda rng, size: rng.choice(WORDS, size),
    "postcodes": lambda rng, size: [f"{code:05}" for code in rng.integers(0, 20_000, size)],
}
SUITE = dq.Suite(
    [
        *(rule() for rule in (dq.Hampel, dq.Boxplot, dq.ThreeSigma, dq.Outliers, dq.MixedTypes)),
        *(rule() for rule in (dq.ConstantColumns, dq.DuplicateColumns, dq.DisguisedMissing)),
        dq.MissingColumns(max_missing=0.1),
    ],
    key="id",
)


@st.composite
def awkward_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.integers(25, 90))
    names = draw(
        st.lists(st.sampled_from(sorted(TYPED_COLUMNS)), min_size=2, max_size=5, unique=True)
    )
    frame = pd.DataFrame(
        {"id": np.arange(size), **{name: TYPED_COLUMNS[name](rng, size) for name in names}}
    )
    for name in names:
        if frame[name].dtype == float:
            wrong = rng.choice(size, draw(st.sampled_from([0, 1, 8])), replace=False)
            frame.loc[wrong, name] = (
                frame.loc[wrong, name] * draw(st.sampled_from([100, -1, 0]))
            ).round(4)
        if frame[name].dtype != bool:
            frame[name] = frame[name].mask(rng.random(size) < draw(st.sampled_from([0, 0.05, 0.3])))
    return frame


def save_in_every_format(frame, folder):
    folder.mkdir()
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_csv(
        folder / "b.csv.gz",
        sep=";",
        decimal=",",
        na_rep="N/A",
        date_format="%d.%m.%Y %H:%M:%S.%f",
        index=False,
    )
    frame.to_csv(folder / "c.tsv", sep="\t", encoding="utf-16", lineterminator="\r\n", index=False)
    frame.to_json(folder / "a.jsonl", orient="records", lines=True, date_format="iso")
    frame.to_json(folder / "a.json", orient="records", date_format="iso", indent=1)
    frame.to_excel(folder / "a.xlsx", index=False, startrow=1)
    frame.to_parquet(folder / "a.parquet")
    frame.to_feather(folder / "a.feather")
    (folder / "parts").mkdir()
    frame[:9].to_parquet(folder / "parts/0")
    frame[9:].iloc[:, ::-1].to_parquet(folder / "parts/1")
    return sorted(folder.iterdir())


def answer(record):
    parts = ("rule", "columns", "status", "evaluated", "flagged", "cause", "rows")
    return record["row_count"], [{part: one[part] for part in parts} for one in record["results"]]


def in_small_batches():
    return mock.patch.object(batches, "BATCH_BYTES", 700)


@given(frame=awkward_tables())
@settings(max_examples=4)
def test_every_format_in_memory_on_duckdb_and_through_the_command_line(
    cli, tmp_path_factory, frame
):
    needs("duckdb")
    folder = tmp_path_factory.mktemp("formats")
    SUITE.to_yaml(folder / "suite.yaml")
    expected = answer(SUITE.validate(frame).to_dict())
    for path in save_in_every_format(frame, folder / "files"):
        assert cells(dq.read(path)) == cells(frame), path
        with in_small_batches():
            assert cells(dq.read(path)) == cells(frame), path
            for engine in ("memory", "duckdb"):
                options = [
                    "--suite",
                    folder / "suite.yaml",
                    "--json",
                    folder / "run.json",
                    "--no-docs",
                ]
                assert cli("validate", path, "--engine", engine, *options)[2] == ""
                assert answer(json.loads((folder / "run.json").read_text())) == expected, (
                    path,
                    engine,
                )


@pytest.mark.parametrize("load", ["arrow", "polars", *REMOTE], indirect=True)
@given(frame=awkward_tables())
@settings(max_examples=4)
def test_every_engine(load, frame):
    assert_agree(SUITE, frame, load(frame))


UNTYPED_CELLS = [
    (["7", "12", "9", "8123"], ["05", "1E5", "9" * 22, "x", "7.5", "-", "5%", "NA"]),
    (["1,5", "22,25", "1.234,5"], ["1.5", "?", "$3"]),
    (["$1,200", "$13", "$7.50"], ["12", "0", "€4"]),
    (["03/04/26", "05/04/26", "06/04/26"], ["13/04/26", "04/31/26", "soon", "2026-04-01"]),
    (["2026-03-01T23:00:00-05:00", "2026-03-02T01:00:00.25Z"], ["2026-03-02 10:00", "\\N"]),
    (["DE", "FR", "NA"], ["7", '"a;\nb"', "ZÃ¼rich"]),
    (["true", "FALSE"], ["", "maybe"]),
]


@st.composite
def untidy_files(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = [list(map(str, range(100, 170)))]
    for usual, odd in draw(st.lists(st.sampled_from(UNTYPED_CELLS), min_size=2, max_size=4)):
        columns.append(list(rng.choice(usual, 70)))
        for cell in draw(st.lists(st.sampled_from(odd), max_size=3)):
            columns[-1][rng.integers(1, 70)] = cell
    rows = list(map(";".join, zip(*columns, strict=True)))
    for row in draw(
        st.lists(st.sampled_from(["", ";" * (len(columns) - 1), "7", "1;2;3;4;5;6;7"]), max_size=3)
    ):
        rows.insert(rng.integers(1, 70), row)
    header = ";".join(["id", *"abcd"][: len(columns)])
    return "\n".join(
        [
            draw(st.sampled_from(["", "Report\n"])) + header,
            *rows,
            draw(st.sampled_from(["", "Total;1"])),
        ]
    )


@given(content=untidy_files())
def test_an_untidy_file_on_duckdb_is_judged_as_in_memory(tmp_path, content):
    needs("duckdb")
    path = tmp_path / "a.csv"
    path.write_text(content, encoding="utf-8")
    frame = dq.read(path)
    with in_small_batches():
        pd.testing.assert_frame_equal(dq.read(path), frame)
        streamed = dq.scan(path)
    suite = dq.default_suite(streamed)
    suite = suite.replace(
        [*suite.rules, dq.Hampel(by="b"), dq.MissingColumns(where={"a": None}, max_missing=0)]
    )
    found, expected = (suite.validate(table).to_dict() for table in (streamed, frame))
    assert answer(found) == answer(expected)
    assert found["notes"] == expected["notes"]


def test_a_long_file_on_duckdb_is_judged_in_stretches(tmp_path, monkeypatch):
    needs("duckdb")
    suite = dq.suggest(orders(1000))
    assert {"misaligned_rows", "slipped_columns", "duplicate_rows"} <= {
        rule.name for rule in suite.rules
    }
    monkeypatch.setattr(limits, "FETCHED_CELLS", 2900)
    lines = orders(3000, seed=1).to_csv(index=False).splitlines()
    (tmp_path / "a.csv").write_text("\n".join(lines))
    run = suite.validate(dq.scan(tmp_path / "a.csv"))
    assert (run.status, run.to_dict()["left_out"]["rules"]) == ("pass", [])
    for at in (500, 2500):
        key, _, *rest = lines[at].split(",")
        lines[at] = ",".join([key, *rest, ""])
    (tmp_path / "a.csv").write_text("\n".join([*lines, lines[7]]))
    found = {one.rule: one for one in suite.validate(dq.scan(tmp_path / "a.csv")).results}
    assert (found["misaligned_rows"].flagged, found["misaligned_rows"].evaluated) == (2, 3001)
    assert (found["duplicate_rows"].flagged, found["duplicate_rows"].rows) == (1, [3000])


@remote
def test_a_suite_suggested_in_memory_says_what_did_not_apply(load, monkeypatch):
    suite, frame = dq.suggest(orders(1000)), orders(1000, seed=1)
    monkeypatch.setattr(limits, "FETCHED_CELLS", 900)
    run = suite.validate(load(frame))
    assert run.status == "pass"
    assert str(run).splitlines()[0].endswith("no order: misaligned_rows and slipped_columns.")
    frame.loc[[5, 6], "id"] = 1
    assert_agree(dq.Suite([dq.DuplicateRows(columns=["id"])]), frame, load(frame))


@remote
def test_no_row_may_means_every_row(load, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=3000)}).eval("b = a * 2")
    frame["b"] += rng.normal(0, 0.1, 3000)
    suite = dq.Suite([rule for rule in dq.suggest(frame).rules if rule.name == "usual_relation"])
    frame.loc[[11, 1202, 2903], ["a", "b"]] = [-1.5, 3]
    monkeypatch.setattr(limits, "SAMPLED_ROWS", 100)
    assert assert_agree(suite, frame, load(frame)).results[0].flagged == 3


@everywhere
def test_a_moment_equals_itself(load):
    ticks = np.random.default_rng(0).integers(0, 10**12, 20)
    frame = pd.DataFrame(
        {"id": range(20), "at": (START + pd.to_timedelta(ticks, "us")).as_unit("us")}
    )
    rules = [dq.Range(columns=["id"], lower=0, where={"at": list(frame["at"])})]
    rules += [dq.Range(columns=["at"], lower=at, upper=at) for at in frame["at"][:6]]
    run = assert_agree(dq.Suite([*rules, dq.Hampel()]), frame, load(frame))
    assert [run.results[0].evaluated, *(one.flagged for one in run.results[1:7])] == [20, *[19] * 6]


@pytest.mark.parametrize(
    "load", ["polars", "file", "lazy", "duckdb", "postgresql", "spark"], indirect=True
)
def test_a_duration_equals_itself(load):
    took = pd.to_timedelta(np.random.default_rng(0).integers(0, 10**11, 20), "us").as_unit("us")
    frame = pd.DataFrame({"id": range(20), "took": took})
    rules = [
        dq.Range(columns=["id"], lower=0, where={"took": list(took)}),
        dq.Boxplot(columns=["took"]),
    ]
    suite = dq.Suite([*rules, dq.RollingHampel(columns=["took"], order_by="id")])
    assert assert_agree(suite, frame, load(frame)).results[0].evaluated == 20


@pytest.mark.parametrize(
    "load", ["polars", "file", "lazy", "duckdb", "postgresql", "spark"], indirect=True
)
def test_a_float32_is_the_number_that_it_prints_as(load):
    frame = pd.DataFrame({"f": np.float32([4.6, 5.1] * 10), "n": range(20)})
    wheres = [{"f": 5.1}, {"f": {"min": 4.6}}, {"f": {"max": 4.6}}, {"n": [3.0, 4.5]}]
    suite = dq.Suite(
        [
            *(dq.Range(columns=["n"], lower=0, where=one) for one in wheres),
            dq.Range(lower=4.6, upper=5.1),
        ]
    )
    run = assert_agree(suite, frame, load(frame))
    assert [one.evaluated for one in run.results[:4]] == [10, 20, 10, 1]


@everywhere
@pytest.mark.parametrize("scale", [1e-30, 1e-200, 1e200])
def test_tiny_and_huge_values(load, scale):
    values = np.append(np.random.default_rng(0).uniform(size=50), 9) * scale
    frame = pd.DataFrame({"x": values, "g": np.arange(51) % 2})
    rules = [
        rule(columns=["x"], by=by)
        for rule in (dq.ThreeSigma, dq.Hampel, dq.Grubbs)
        for by in (None, "g")
    ]
    run = assert_agree(dq.Suite(rules), frame, load(frame))
    assert {one.flagged for one in run.results} == {1}
    assert run.results[0].evidence["upper"] / scale == pytest.approx(
        (values / scale).mean() + 3 * (values / scale).std(ddof=1), rel=1e-9
    )


def test_a_bound_without_an_offset_is_in_the_columns_zone_on_duckdb_and_polars(tmp_path):
    duckdb, polars = needs("duckdb"), needs("polars")
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame(
        {"at": pd.date_range("2026-01-09 22:00", periods=24, freq="h", tz="Asia/Tokyo")}
    )
    frame.to_parquet(path)
    suite = dq.Suite([dq.Range(columns=["at"], lower="2026-01-10")])
    for table in (
        dq.scan(path),
        polars.scan_parquet(path),
        duckdb.read_parquet(str(path)),
        duckdb.sql(f"from '{path}'"),
    ):
        (found,) = assert_agree(suite, frame, table).results
        assert (found.flagged, "22:00:00+09:00" in found.message) == (2, True)


def test_an_infinite_date_in_duckdb_is_an_outlier():
    days = "select if(i = 7, date 'infinity', date '2026-01-01' + i::int % 9) as day from range(50) t(i)"
    relation = needs("duckdb").sql(f"select day, day::timestamp as moment from ({days})")
    run = dq.Suite([dq.Hampel()]).validate(relation)
    assert [(one.evaluated, one.flagged) for one in run.results] == [(50, 1), (50, 1)]
    assert "infinity" in run.results[0].message
    assert "<svg" in run.to_html()


def test_a_column_that_no_rule_could_judge_is_in_the_verdict_line():
    frame = orders(100).assign(payload=[{"a": at} for at in range(100)])
    first_line = str(dq.default_suite().validate(frame)).splitlines()[0]
    assert first_line.endswith("Values not judged, for its type: `payload`.")
    run = dq.Suite([dq.Outliers(), dq.MissingColumns()]).validate(frame)
    assert run.to_dict()["left_out"]["columns"] == ["region", "payload"]


def test_nan_in_parquet_is_missing_on_duckdb(tmp_path):
    frame = pd.DataFrame({"x": [np.nan, 1, 2, 3] * 25})
    pq.write_table(as_arrow(frame), tmp_path / "a.parquet")
    suite = dq.Suite([dq.MissingColumns(max_missing=0.1), dq.Hampel()])
    run = assert_agree(suite, frame, needs("duckdb").read_parquet(str(tmp_path / "a.parquet")))
    assert [one.status for one in run.results] == ["fail", "pass"]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([dt.time(at % 24, 3) for at in range(40)]),
        pa.array([[at, 1] for at in range(40)]),
        pa.array([{"a": at} for at in range(40)]),
        pa.array([Decimal(10**18 + at) for at in range(40)], pa.decimal128(38, 0)),
        pa.array([Decimal(10**30 + at) for at in range(40)], pa.decimal128(38, 0)),
        *(
            pa.array(
                [*(dt.datetime(2025, 1, 1, 0, at) for at in range(39)), far],
                pa.timestamp("us", zone),
            )
            for far, zone in [(dt.datetime.max, "Europe/Berlin"), (dt.datetime.min, "America/Lima")]
        ),
    ],
    ids=["time", "list", "struct", "id", "long id", "last date", "first date"],
)
def test_parquets_rarer_types_are_judged_alike_when_streamed(tmp_path, values):
    needs("duckdb")
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"x": values, "n": range(40)}), path)
    suite = dq.Suite([*dq.default_suite().rules, dq.DuplicateRows(columns=["x"])])
    run = assert_agree(suite, dq.read(path), dq.scan(path))
    alarms = {one.rule: one.flagged for one in run.results if one.status not in ("pass", "skip")}
    if pa.types.is_timestamp(values.type):
        assert alarms["outliers"] == 1
        assert "error" not in {one.status for one in run.results}
        assert "<svg" in run.to_html()
    else:
        assert alarms == ({"duplicate_rows": 16} if pa.types.is_time(values.type) else {})
    assert dq.suggest(dq.scan(path)).rules
