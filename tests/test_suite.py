import datetime as dt
import pickle

import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers.rules.detectors.hampel import Hampel
from tests.helpers import B, orders, python, result

SPIKE = pd.DataFrame({"x": [*B * 3, 90], "name": "n", "id": range(100, 125)})


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "fail"),
        ({"severity": "warn"}, "warn"),
        ({"max_fraction": 0.04}, "pass"),
        ({"max_fraction": 0.1, "warn_fraction": 0.03}, "warn"),
        ({"where": {"id": {"max": 120}}}, "pass"),
        ({"where": {"id": range(110, 125), "name": ["n", "m"]}}, "fail"),
        ({"where": {"id": 0}}, "fail"),
        ({"where": {"id": "__import__('os')"}}, "fail"),
        ({"by": "id"}, "warn"),
        ({"by": "absent"}, "fail"),
        ({"columns": ["name"]}, "fail"),
        ({"columns": ["X"], "severity": "warn"}, "warn"),
    ],
)
def test_statuses(options, status):
    assert result(dq.Hampel(**{"columns": ["x"], **options}), SPIKE).status == status


def test_rows_are_capped_and_worst_first():
    found = result(dq.Hampel(), {"x": [*B * 3, 50, -900, 70]}, max_rows=2)
    assert (found.flagged, found.rows) == (3, [25, 26])


def test_a_run_that_judges_nothing_does_not_pass():
    assert [one.status for one in dq.Suite([dq.Hampel()]).validate(SPIKE[["name"]]).results] == [
        "skip",
        "warn",
    ]


def test_an_absent_key_is_a_failure():
    assert dq.Suite([dq.Hampel(columns=["id"])], key="order").validate(SPIKE).status == "fail"


def test_a_crash_costs_only_its_own_result(monkeypatch):
    monkeypatch.setattr(Hampel, "fences", lambda *_: 1 / 0)
    run = dq.Suite([dq.Hampel(columns=["x"]), dq.Boxplot(columns=["x"])]).validate(SPIKE)
    assert (run.status, [one.status for one in run.results]) == ("error", ["error", "fail"])


def test_the_etl_step_writes_docs_and_then_raises_or_warns(tmp_path):
    with pytest.raises(dq.DataQualityError, match=r"90 in row 24 \(id 124\)") as raised:
        dq.Suite([dq.Hampel()], key="id").run(SPIKE, docs=tmp_path)
    assert raised.value.run.docs.exists()
    assert pickle.loads(pickle.dumps(raised.value.run)).to_dict() == raised.value.run.to_dict()
    with pytest.warns(dq.DataQualityWarning):
        dq.Suite([dq.Hampel(severity="warn")]).run(SPIKE, docs=None)


def test_split_takes_every_flagged_row_and_only_its_own_table():
    run = dq.Suite([dq.Hampel()], max_rows=0).validate(SPIKE)
    assert [len(part) for part in run.split(SPIKE)] == [24, 1]
    with pytest.raises(dq.InputError, match="judged 25 rows"):
        run.split(SPIKE[:3])


@pytest.mark.parametrize(
    ("days", "columns", "status"), [(0, ["x"], "pass"), (-1, ["x"], "fail"), (9, ["id"], "fail")]
)
def test_an_accepted_finding(days, columns, status):
    accept = {
        "rule": "hampel",
        "columns": columns,
        "reason": "A known bulk order",
        "until": dt.date.today() + dt.timedelta(days),
    }
    run = dq.Suite([dq.Hampel()], accept=[accept]).validate(SPIKE)
    assert run.status == status
    assert ("A known bulk order" in run.to_html()) == (status == "pass")


def test_the_pytest_helper():
    assert dq.assert_passes(orders()).status == "pass"
    with pytest.raises(AssertionError, match="90 in row 24"):
        dq.assert_passes(SPIKE, strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "rules:\n- rule: hampel\n- rule: hampl",
            "line 3: there is no rule `hampl`. Did you mean `hampel`?",
        ),
        (
            "rules:\n- rule: hampel\n  treshold: 3",
            "line 3: `hampel` has no option `treshold`. Did you mean `threshold`?",
        ),
        ("rules:\n- rule: hampel\n  severity: warning", "line 3: .* Did you mean `warn`?"),
        (
            "rules:\n- rule: constant_columns\n  max_fraction: 0.1",
            "line 3: .* no option `max_fraction`",
        ),
        ("rules:\n- rule: hampel\n  where: {a: {mn: 3}}", "line 3: .* Did you mean `min`?"),
        ("rules:\n- rule: tietjen_moore\n  k: 99999999", "line 3: `k` of"),
        ("rules:\n- rule: key_mismatch", "line 2: `key_mismatch` needs `key`"),
        ("name: a\nrulez: [hampel]", "line 2: .* Did you mean `rules`?"),
        ("rules: [hampel]\nrules: [grubbs]", "line 2: `rules` is given twice"),
        ("version: 2\nrules: [hampel]", "line 1: this release reads version 1"),
        ("rules: []", "one or more rules"),
        ("rules: [hampel\n", "not valid YAML"),
        ("rules: !!python/object/apply:os.getcwd []", "cannot use YAML tags"),
        ("rules: " + "[" * 30, "may nest 20 deep"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases expanded",
        ),
        ("rules: &loop [*loop]", "alias must follow"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_nearest_word(tmp_path, text, message):
    (tmp_path / "load.yaml").write_text(text)
    with pytest.raises(dq.SuiteError, match=f"load.yaml, .*{message}"):
        dq.Suite.from_yaml(tmp_path / "load.yaml")


def test_yaml_keeps_names_and_numbers_as_written(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "rules: [{rule: range, columns: [no, 007, 2020, 2026-01-01], upper: 1e3}]"
    )
    suite = dq.Suite.from_yaml(tmp_path / "a.yaml")
    assert suite.rules == (dq.Range(columns=["no", "007", "2020", "2026-01-01"], upper=1000),)
    suite.to_yaml(tmp_path / "b.yaml")
    assert dq.Suite.from_yaml(tmp_path / "b.yaml") == suite


def test_a_native_run_loads_no_host_and_no_plotting(tmp_path):
    code = (
        "import sys, pandas, dq_outliers as dq;"
        " dq.default_suite().validate(pandas.DataFrame({'x': range(50)})); print(*sys.modules)"
    )
    loaded = set(python(code, tmp_path).stdout.split())
    assert "dq_outliers.validation.run" in loaded
    assert not loaded & {"pandera", "great_expectations", "matplotlib"}


def test_an_acceptance_does_not_excuse_an_empty_table():
    accept = {"rule": "hampel", "reason": "Known", "until": dt.date.max}
    assert (
        dq.Suite([dq.Hampel(columns=["x"])], accept=[accept]).validate(SPIKE[:0]).status == "fail"
    )


def test_where_takes_a_range_of_true_and_false():
    table = pd.DataFrame({"x": [*B * 5, 90], "paid": [True, False] * 20 + [False]})
    assert dq.Suite([dq.Hampel(where={"paid": {"min": True}})]).validate(table).status == "pass"


@pytest.mark.parametrize("name", ["a\x85b", "a\u2028b", "a\n b", "a\tb"])
def test_a_name_with_a_line_break_survives_yaml(tmp_path, name):
    suite = dq.Suite([dq.Hampel(columns=[name])], "a", read={"types": {name: "number"}})
    suite.to_yaml(tmp_path / "a.yaml")
    assert dq.Suite.from_yaml(tmp_path / "a.yaml") == suite
