"""A run is plain data, and all of it comes from the table as it was judged."""

import gc
import json
import pickle
import sqlite3
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers import checks, expectations
from dq_outliers.engines.pushdown.batcher import QueryBatcher
from dq_outliers.rules.detectors.hampel import Hampel
from tests.engines import into_database, needs, remote
from tests.helpers import orders
from tests.rules import rules

SUITE = dq.Suite([dq.Hampel(columns=["kg", "km"], threshold=8)], key="id")
RULES = rules()


def damaged():
    table = orders(500)
    table.loc[100:109, "kg"] = -999
    return table


@pytest.mark.parametrize(("rule", "table"), RULES, ids=[rule.name for rule, _ in RULES])
def test_a_run_of_each_rule_survives_a_pickle(rule, table):
    run = dq.Suite([rule]).validate(table, keep=["flagged_rows"])
    copy = pickle.loads(pickle.dumps(run))
    assert copy.record() == run.record()
    assert [len(part) for part in copy.split(table)] == [len(part) for part in run.split(table)]


@remote
def test_a_run_on_an_engine_survives_a_pickle(load):
    run = SUITE.validate(load(damaged()))
    assert pickle.loads(pickle.dumps(run)).record() == run.record()


def test_runs_through_the_hosts_survive_a_pickle():
    expected = SUITE.validate(damaged()).to_dict()
    for run in (
        checks.judge(SUITE.to_pandera(), damaged()),
        expectations.validate(SUITE.to_gx(), damaged()),
    ):
        assert pickle.loads(pickle.dumps(run)).to_dict() == expected


def test_a_pickle_holds_no_cell_of_a_column_that_was_not_at_fault():
    run = SUITE.validate(damaged().assign(customer="Ms Confidential"))
    assert b"Confidential" not in pickle.dumps(run)


def test_a_run_lets_go_of_its_table():
    table = damaged()
    still_there = weakref.ref(table)
    run = SUITE.validate(table)
    del table
    gc.collect()
    assert (still_there(), run.status) == (None, "fail")


@pytest.mark.parametrize("keep", [(), ["profiles"]])
@pytest.mark.parametrize("size", [50, 20_000])
def test_a_later_change_to_the_callers_array_does_not_reach_the_record(keep, size):
    def run_on(values):
        return SUITE.validate(pd.DataFrame({**orders(size), "kg": values}, copy=False), keep=keep)

    values = np.random.default_rng(0).normal(70, 6, size)
    values[7] = 7000
    expected, run = run_on(values.copy()).record(), run_on(values)
    values[:] = 0
    assert run.record() == expected


def test_an_excerpt_says_that_it_estimates_and_profiles_that_are_kept_are_exact():
    table = orders(50_000)
    table.loc[::4, "kg"] = np.nan
    rough, exact = (
        next(
            one
            for one in SUITE.validate(table, keep=keep).record()["profiles"]
            if one["name"] == "kg"
        )
        for keep in ((), ["profiles"])
    )
    assert (rough["estimated"], exact["estimated"], exact["missing"]) == (True, False, 12_500)
    assert rough["missing"] == pytest.approx(12_500, rel=0.1)


def test_a_table_that_is_dropped_after_the_run_still_has_its_page(tmp_path):
    needs("sqlalchemy")
    table = into_database(f"sqlite:///{tmp_path}/a.db", damaged())
    expected, run = SUITE.validate(table).record(), SUITE.validate(table)
    (tmp_path / "a.db").unlink()
    assert run.record() == expected
    assert len(expected["profiles"]) == 9


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_write_during_a_run_reaches_no_part_of_its_record(engine, request, tmp_path, monkeypatch):
    needs("sqlalchemy")
    if engine == "sqlite":
        url, writer = f"sqlite:///{tmp_path}/a.db", sqlite3.connect(tmp_path / "a.db")
        writer.execute("pragma journal_mode = wal")  # or the write would wait for the run
    else:
        url = request.getfixturevalue("postgresql")
        writer = needs("psycopg").connect(url.replace("+psycopg", ""))
    table = into_database(url, damaged())
    expected, run_tasks = SUITE.validate(table, keep=["profiles"]).record(), QueryBatcher.run

    def run_and_then_write(batcher, tasks):
        answers = run_tasks(batcher, tasks)
        if any(getattr(answer, "verdict", None) for answer in answers):
            writer.execute(f'update "{table.table}" set kg = 1, km = null')
            writer.commit()
        return answers

    monkeypatch.setattr(QueryBatcher, "run", run_and_then_write)
    assert SUITE.validate(table, keep=["profiles"]).record() == expected
    assert SUITE.validate(table).to_dict()["results"] != expected["results"]  # it was written
    writer.close()


def test_redaction_removes_the_value_from_the_facts_and_so_from_every_sentence():
    run = dq.Suite(SUITE.rules, redact=True).validate(damaged())
    facts = {"kind": "repeated_value", "column": "kg", "value": None, "count": 10}
    assert run.results[0].diagnosis == facts
    assert "999" not in json.dumps(run.record()) + str(run)
    assert "-999" in str(SUITE.validate(damaged()))  # and it ends with the run


def test_a_second_rule_of_the_same_name_is_refused(own_rules):
    with pytest.raises(dq.SuiteError, match="already a rule `hampel`"):
        type("Hampel", (dq.ThreeSigma,), {"__module__": __name__})
    assert type(dq.Suite(["hampel"]).rules[0]) is Hampel


def test_a_run_changes_no_setting_of_the_process():
    SUITE.validate(damaged()).to_html()  # libraries add filters of their own as they load
    dq.suggest(orders(200))
    before = list(warnings.filters), np.geterr(), gc.isenabled()
    SUITE.validate(damaged()).to_html()
    dq.suggest(orders(200))
    assert (warnings.filters, np.geterr(), gc.isenabled()) == before
