"""The same suite gives the same counts, fences and statuses on every engine."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers import limits
from dq_outliers.engines.pushdown import values
from dq_outliers.engines.pushdown.frames import FrameSource
from dq_outliers.rules.catalog import catalog
from tests.engines import assert_agree, everywhere, into_database, needs, remote
from tests.helpers import B, orders
from tests.rules import documented, listed_rules

SPIKE = np.array([*B * 5, 90])
FENCES = [
    dq.ThreeSigma,
    dq.Hampel,
    dq.Boxplot,
    dq.Grubbs,
    dq.GeneralizedESD,
    dq.TietjenMoore,
    dq.Outliers,
]


def awkward():
    return pd.DataFrame(
        {
            "id": np.arange(41),
            'a "b".c; --`': [np.nan, np.inf, -np.inf, *SPIKE[3:]],
            "^x.*$": pd.array([None, *SPIKE[1:]], "Int64"),
            "100% :tied": [5.0] * 39 + [5.1, 90],
            "select": [Decimal(int(value)) / 4 for value in SPIKE],
            "huge": [*SPIKE[:-1], 1e300],
            "big": 2**60 + SPIKE,
            "big too": 2**60 + SPIKE + 1,
            "offset": 1e9 + SPIKE / 1000,
            "when": pd.Timestamp("2026-01-01") + pd.to_timedelta(SPIKE, "h"),
            "none": np.nan,
            "same": 0.1,
            "group": [["it's", None][row % 2] for row in range(41)],
            "copy": [["it's", None][row % 2] for row in range(41)],
            "flag": SPIKE > 2,
        }
    )


@everywhere
def test_awkward_values_and_names(load):
    audits = [
        dq.ConstantColumns(share=0.9),
        dq.DuplicateColumns(),
        dq.MissingColumns(max_missing=0.01),
    ]
    suite = dq.Suite([*(rule() for rule in FENCES), *audits], key="id")
    record = assert_agree(suite, awkward(), load(awkward())).record()
    assert len(record["profiles"]) == 15
    json.dumps(record, allow_nan=False)


@pytest.mark.parametrize("load", ["arrow", "polars", "lazy", "duckdb", "spark"], indirect=True)
def test_a_column_that_has_no_type(load):
    frame = pd.DataFrame({"kg": SPIKE, "nothing": None})
    rules = [dq.Hampel(columns=["nothing"]), dq.MissingColumns(), dq.DuplicateColumns()]
    suite = dq.Suite([*rules, dq.ConstantColumns(), dq.Hampel(columns=["kg"], by="nothing")])
    assert assert_agree(suite, frame, load(frame)).results[0].status == "warn"
    assert dq.suggest(load(frame)).validate(load(frame)).status == "pass"


@everywhere
def test_a_finite_subset_says_nothing_of_the_other_rows(load):
    frame = pd.DataFrame({"id": np.arange(43), "x": [np.nan, np.inf, *SPIKE]})
    suite = dq.Suite([dq.ThreeSigma(columns=["x"], where={"id": {"min": 2}}), dq.ThreeSigma()])
    assert [one.flagged for one in assert_agree(suite, frame, load(frame)).results] == [1, 0, 2]


@everywhere
def test_empty_text_and_null_are_different_groups(load):
    frame = pd.DataFrame({"x": [*SPIKE, *SPIKE + 90], "g": [""] * 41 + [None] * 41})
    suite = dq.Suite([dq.Hampel(columns=["x"], by="g")])
    assert assert_agree(suite, frame, load(frame)).results[0].flagged == 2


@everywhere
def test_groups_and_subsets(load):
    columns = ['a "b".c; --`', "when", "big"]
    subsets = [
        {"group": "it's"},
        {"group": None, "flag": True},
        {"id": {"min": 10}, "when": {"max": "2026-02-01"}},
        {"id": [1, 2, 99]},
        {"id": -1},
    ]
    suite = dq.Suite(
        [
            *(rule(columns=columns, by="group") for rule in FENCES),
            dq.Boxplot(variant="adjusted", columns=["select"], by=["group", "flag"]),
            *(
                audit(by="group")
                for audit in (dq.ConstantColumns, dq.DuplicateColumns, dq.MissingColumns)
            ),
            *(dq.Hampel(columns=["select"], where=where) for where in subsets),
        ],
        key="id",
    )
    assert_agree(suite, awkward(), load(awkward()))


@everywhere
def test_every_rule(load):
    chosen = [
        (rule, table)
        for rule, table in listed_rules()
        if "typed" in table and rule.name != "mixed_types"
    ]
    frame = chosen[0][1].drop(columns="typed").assign(id=np.arange(400))
    suite = dq.Suite([*(rule for rule, _ in chosen), dq.MisalignedRows(order_by="id")], key="id")
    assert "<svg" in assert_agree(suite, frame, load(frame)).to_html()


# A typed engine cannot hold the faults that these rules look for, nor has it an order of rows.
NEED_A_FILE = {"file_structure", "misaligned_rows", "mixed_types"}
WITH_A_SUITE_AS_EXAMPLE = [
    rule
    for name, rule in catalog().items()
    if "Suite(" in rule.__doc__ and name not in NEED_A_FILE and "order_by" not in rule.model_fields
]


@everywhere
def test_each_rule_on_its_own_example(load):
    for rule, frame in map(documented, WITH_A_SUITE_AS_EXAMPLE):
        assert_agree(dq.Suite([rule]), frame, load(frame))


@remote
def test_long_columns_are_narrowed_and_still_exact(load, monkeypatch):
    monkeypatch.setattr(values, "SORTED_BELOW", 1000)
    monkeypatch.setattr(values, "_SMALLEST_SAMPLE", 3000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "t": rng.standard_t(3, 9000),
            "ties": rng.poisson(1, 9000),
            "sorted": np.sort(rng.lognormal(size=9000)),
        }
    )
    assert_agree(dq.Suite([rule() for rule in FENCES]), frame, load(frame))


@remote
def test_a_long_table_is_fitted_on_a_sample_and_scored_whole(load, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLED_ROWS", 500)
    frame = orders(3000)
    frame.loc[[5, 2000], "minutes"] = [2000, np.inf]
    suite = dq.Suite([dq.Mahalanobis(columns=["km", "minutes"], alpha=1e-9)], key="id")
    (found,) = suite.validate(load(frame)).results
    assert (found.evaluated, found.keys) == (3000, [{"id": 2001}, {"id": 6}])
    assert "seeded sample" in found.message


@remote
def test_what_cannot_run_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "FETCHED_CELLS", 100)
    table = load(orders(50))
    unordered, large = (
        dq.Suite([dq.RollingHampel(columns=["kg"]), dq.DisguisedMissing()]).validate(table).results
    )
    assert (unordered.status, large.status) == ("fail", "fail")
    assert "order_by" in unordered.message
    assert "cells are more than" in large.message
    assert dq.Suite([dq.Hampel(columns=["kg"])]).validate(load(orders(50)[:0])).status == "fail"


@everywhere
def test_suggest(load):
    suite = dq.suggest(load(orders(1000)))
    assert suite.validate(load(orders(1000, seed=1))).status == "pass"
    run = suite.validate(load(orders(1000, seed=1).eval("km = km * 1.609")))
    assert "miles to km" in str(run)


@pytest.mark.parametrize("load", ["lazy", "duckdb", "postgresql", "spark"], indirect=True)
def test_durations_and_zones(load):
    frame = pd.DataFrame(
        {
            "took": pd.to_timedelta(SPIKE, "s").as_unit("us"),
            "at": pd.Timestamp("2026", tz="UTC") + pd.to_timedelta(SPIKE, "D"),
        }
    )
    assert_agree(dq.Suite([dq.Boxplot()]), frame, load(frame))


@pytest.mark.parametrize("load", ["duckdb"], indirect=True)
def test_scans_do_not_grow_with_rules_or_columns(load, monkeypatch):
    scans, collect = [], FrameSource.collect
    monkeypatch.setattr(
        FrameSource, "collect", lambda *arguments: scans.append(1) or collect(*arguments)
    )
    counts = []
    for width, thresholds in ((1, [2]), (12, [2, 2.2, 2.4])):
        table = load(
            pd.DataFrame(np.random.default_rng(0).normal(size=(900, width))).add_prefix("x")
        )
        assert (
            dq.Suite([dq.Hampel(threshold=t) for t in thresholds]).validate(table).status == "fail"
        )
        counts.append(len(scans))
        scans.clear()
    # Rows, range, median, MAD, flagged rows and their examples; then the chart and the excerpt.
    assert counts[0] == counts[1] <= 8


def test_a_query_is_only_read(postgresql):
    table = into_database(postgresql, orders(50))
    query = dq.SqlTable(
        postgresql,
        query=f"select kg::numeric, day, region from \"{table.table}\" where region like '%th';",
    )
    assert [one.status for one in dq.Suite([dq.Outliers()]).validate(query).results] == [
        "pass",
        "pass",
        "skip",
    ]
    with needs("psycopg").connect(postgresql.replace("+psycopg", "")) as connection:
        connection.execute("create sequence counter")
    with pytest.raises(dq.InputError, match="read-only"):
        dq.Suite([dq.Hampel()]).validate(
            dq.SqlTable(postgresql, query="select nextval('counter') as made")
        )


def test_a_password_is_never_shown(postgresql, cli, tmp_path):
    table = into_database(postgresql, orders(50)).table
    url = postgresql.replace("tester@", "tester:s3cret@")
    outcomes = [
        cli("validate", url, "--table", table, "--json", "run.json"),
        cli("validate", url, "--table", "absent"),
        cli("validate", url + "s3cret", "--table", table),
        cli("validate", url.replace("+psycopg", "+nothing"), "--table", table),
        cli("suggest", url, "--table", table),
    ]
    assert [status for status, _, _ in outcomes] == [0, 2, 2, 2, 0]
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert "s3cret" not in str([outcomes, written, dq.SqlTable(url, table)])


def test_sqlite_text_among_numbers_is_reported(tmp_path):
    import sqlite3

    needs("sqlalchemy")
    with sqlite3.connect(tmp_path / "a.db") as connection:
        connection.execute("create table t (kg real)")
        connection.executemany("insert into t values (?)", [(value,) for value in [*B, "heavy"]])
    (found,) = (
        dq.Suite([dq.Hampel()]).validate(dq.SqlTable(f"sqlite:///{tmp_path}/a.db", "t")).results
    )
    assert (found.status, found.evaluated) == ("warn", 8)
    with pytest.raises(dq.InputError, match="no SQLite file"):
        dq.Suite([dq.Hampel()]).validate(dq.SqlTable(f"sqlite:///{tmp_path}/absent.db", "t"))


@pytest.mark.parametrize("name", ["big [1].csv", "big.parquet"])
def test_the_command_line_leaves_a_file_to_duckdb(cli, name):
    needs("duckdb")
    frame = orders(300)
    frame.loc[7, "kg"] = 7000
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    status, shown, _ = cli("validate", name, "--engine", "duckdb", "--key", "id", "--strict")
    assert status == 1
    assert f"7,000 in {'line 9' if name.endswith('csv') else 'row 7'} (id 8)" in shown


def test_an_absent_engine_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert 'pip install "dq-outliers[duckdb]"' in cli("validate", "a.csv", "--engine", "duckdb")[2]


@pytest.mark.parametrize("load", ["arrow", "lazy", "duckdb", "sqlite"], indirect=True)
def test_a_tie_that_is_removed_in_part_is_flagged_whole(load):
    frame = pd.DataFrame({"x": [*np.linspace(-2, 2, 2990), *[50.0] * 8, 90, 91]})
    found = dq.Suite([dq.GeneralizedESD(max_outliers=4)]).validate(load(frame)).results[0]
    assert (found.flagged, found.evidence["upper"]) == (10, 26)
