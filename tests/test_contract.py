"""Every rule gives the same results natively, through pandera, through GX and after YAML."""

import json

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers import checks, expectations
from dq_outliers.expectations.expectation import CLASSES
from dq_outliers.rules.catalog import catalog
from tests.helpers import B
from tests.rules import DEFAULTS, rules

RULES = rules()
SPIKE = np.array([*B * 3, 90])
AWKWARD = {
    "no rows": pd.DataFrame({"x": [], "y": []}),
    "one row": pd.DataFrame({"x": [1], "y": ["a"]}),
    "one label": pd.DataFrame(
        {"x": [*B * 3, np.nan, 90], "y": [*B * 3, np.inf, 1e300]}, index=[0] * 26
    ),
    "big integers": pd.DataFrame(
        {"x": 2**60 + SPIKE, "y": 2**60 + SPIKE + 1, "z": 1e9 + SPIKE / 1000}
    ),
    "gaps": pd.DataFrame(
        {"x": None, "y": pd.array([*B * 3, None], "Int64"), "z": pd.array(SPIKE, "double[pyarrow]")}
    ),
    "ties": pd.DataFrame({"x": [5] * 8 + [5.1, 90], "y": 7}),
    "repeated labels": pd.DataFrame(np.c_[SPIKE, SPIKE, SPIKE[::-1]], columns=["x", "x", 3]),
    "levels": pd.DataFrame(
        {("a", "x"): SPIKE, ("a", "y"): SPIKE[::-1]},
        index=pd.MultiIndex.from_product([range(5), list("abcde")]),
    ),
    "objects": pd.DataFrame(
        {"x": [[1], {"a": 2}, None, 3, "b"] * 5, "y": [*B * 3, "?"], "z": pd.Categorical(SPIKE)}
    ),
    "times": pd.DataFrame(
        {
            "x": pd.Timestamp("2026", tz="UTC") + pd.to_timedelta(SPIKE, "D"),
            "y": pd.to_timedelta(SPIKE, "s"),
        }
    ),
    "text": pd.DataFrame({"x": list("abcab"), "y": [True, False] * 2 + [None]}),
}


def same_everywhere(suite, table):
    before = table.copy()
    run = suite.validate(table)
    assert run.status != "error", run
    expected = json.loads(json.dumps(run.to_dict(), allow_nan=False))
    assert checks.judge(suite.to_pandera(), table).to_dict() == expected
    assert expectations.validate(suite.to_gx(), table).to_dict() == expected
    pd.testing.assert_frame_equal(table, before)
    return run


def test_the_contract_covers_the_catalog():
    assert {rule.name for rule, _ in RULES} == set(catalog()) == set(CLASSES)
    for name, rule in catalog().items():
        assert getattr(dq, rule.__name__) is rule
        assert callable(getattr(checks, name))
        assert all(field.description for field in rule.model_fields.values()), name


@pytest.mark.parametrize(("rule", "table"), RULES, ids=[rule.name for rule, _ in RULES])
@pytest.mark.parametrize("severity", ["fail", "warn"])
def test_each_rule_finds_its_fault_through_every_interface(rule, table, severity, tmp_path):
    suite = dq.Suite([rule.model_copy(update={"severity": severity})], name="contract")
    suite.to_yaml(tmp_path / "suite.yaml")
    assert dq.Suite.from_yaml(tmp_path / "suite.yaml") == suite
    run = same_everywhere(suite, table)
    assert run.status == severity
    if severity == "fail":
        assert "<article" in run.to_html()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_through_every_interface(name):
    assert "</html>" in same_everywhere(dq.Suite(DEFAULTS), AWKWARD[name]).to_html()


@pytest.mark.parametrize("rule", DEFAULTS, ids=repr)
def test_a_table_without_rows_breaches_every_rule(rule):
    assert dq.Suite([rule]).validate(AWKWARD["no rows"]).status == "fail"


def test_exports_also_mind_the_file_and_the_key(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3\n5,6\n")
    suite = dq.Suite(
        [dq.Range(columns=["x", "y"], lower=0, severity="warn"), dq.MixedTypes()], key="absent"
    )
    assert [
        one.status for one in same_everywhere(suite, dq.read(tmp_path / "a.csv")).results[:3]
    ] == ["fail", "fail", "pass"]
