"""Published figures and R's answers."""

import json

import numpy as np
import pytest

import dq_outliers as dq
from dq_outliers.numerics.critical import tietjen_moore
from dq_outliers.numerics.ellipsoid import Scatter
from dq_outliers.numerics.leave_one_out import leave_one_out_distances
from tests.helpers import ROOT, flagged

SIDES = {"two": "both", "max": "high"}


def cases(file, *methods):
    found = json.loads((ROOT / "tests/reference" / file).read_text())
    chosen = [case for case in found if not methods or case["method"] in methods]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["name"])


@cases("published.json", "grubbs", "tietjen_moore")
def test_worked_examples(case):
    options, expected = case["params"], case["expected"]
    rule = (
        dq.Grubbs
        if case["method"] == "grubbs"
        else lambda **more: dq.TietjenMoore(k=options["k"], **more)
    )
    found = rule(alpha=options["alpha"], side=SIDES[options["side"]]).detect(case["values"])
    assert np.flatnonzero(found.mask).tolist() == expected["flagged"]
    assert found.evidence["statistic"] == pytest.approx(expected["statistic"], abs=expected["tol"])
    levels = {options["alpha"]: expected["critical"], **expected.get("critical_by_alpha", {})}
    for alpha, critical in levels.items():
        evidence = (
            rule(alpha=float(alpha), side=SIDES[options["side"]]).detect(case["values"]).evidence
        )
        assert evidence["critical"] == pytest.approx(
            critical, abs=expected.get("tol_critical", expected["tol"])
        )


@cases("published.json", "generalized_esd")
def test_rosner(case):
    expected, rule = case["expected"], dq.GeneralizedESD(**case["params"])
    steps = rule.detect(case["values"]).evidence["steps"]
    assert flagged(rule, case["values"]) == expected["flagged"]
    for part in ("statistic", "critical"):
        assert [step[part] for step in steps] == pytest.approx(expected[part], abs=expected["tol"])


@cases("published.json", "thompson_tau")
def test_thompson_example(case):
    found, expected = dq.ThompsonTau(correction="none").detect(case["values"]), case["expected"]
    assert not found.mask.any()
    assert found.evidence["scale"] == pytest.approx(expected["sd"], abs=expected["tol"])
    assert found.evidence["upper"] - found.evidence["centre"] == pytest.approx(
        expected["threshold"], abs=expected["tol"]
    )


@cases("published.json", "grubbs_critical", "thompson_tau_critical", "tietjen_moore_critical")
def test_tables_of_critical_values(case):
    options, sizes = case["params"], np.array(case["params"]["n"])
    if case["method"] == "tietjen_moore_critical":
        found = [
            tietjen_moore(n, k, options["alpha"], "both")
            for n, k in zip(options["n"], options["k"], strict=True)
        ]
    elif case["method"] == "grubbs_critical":
        found = dq.Grubbs(alpha=options["alpha"]).critical(sizes)
    else:
        found = dq.ThompsonTau(alpha=options["alpha"], correction="none").critical(sizes)
    assert found == pytest.approx(case["expected"]["critical"], abs=case["expected"]["tol"])


@cases("r_univariate.json")
def test_fences_agree_with_r(case):
    values = case["values"]
    if len(values) > 10:
        assert flagged(dq.ThreeSigma(), values) == case["three_sigma"]["flagged"]
        assert dq.ThreeSigma().detect(values).evidence["scale"] == pytest.approx(case["sd"])
    assert flagged(dq.Hampel(), values) == case["hampel"]["flagged"]
    assert dq.Hampel().detect(values).evidence["scale"] == pytest.approx(case["mad"])
    for variant, name in (("asymmetric", "boxplot"), ("adjusted", "adjusted_boxplot")):
        evidence = dq.Boxplot(variant=variant).detect(values).evidence
        assert [evidence["lower"], evidence["upper"]] == pytest.approx(case[name]["fences"])
        assert flagged(dq.Boxplot(variant=variant), values) == case[name]["flagged"]
    assert evidence["medcouple"] == pytest.approx(case["mc"], abs=1e-10)


@cases("r_univariate.json")
def test_tests_agree_with_r(case):
    values, rosner = case["values"], case["rosner"]
    assert flagged(dq.Grubbs(), values) == case["grubbs"]["flagged"]
    assert dq.Grubbs().detect(values).evidence["statistic"] == pytest.approx(case["grubbs"]["G"])
    rule = dq.GeneralizedESD(max_outliers=rosner["k"])
    assert flagged(rule, values) == rosner["flagged"]
    assert [step["statistic"] for step in rule.detect(values).evidence["steps"]] == pytest.approx(
        rosner["R"]
    )
    if case["rolling_hampel"]:
        inner = [row for row in flagged(dq.RollingHampel(), values) if 5 <= row < len(values) - 5]
        assert inner == case["rolling_hampel"]["flagged"]


@cases("r_multivariate.json")
def test_leave_one_out_distances_agree_with_r(case):
    rows = np.array(case["rows"])
    squared = Scatter.of(rows).ellipsoid().squared_distances(rows)
    assert leave_one_out_distances(squared, len(rows)) == pytest.approx(case["loo_d2"])


def test_robust_distances_find_the_known_outliers():
    tables = {
        case["name"]: case["rows"]
        for case in json.loads((ROOT / "tests/reference/r_multivariate.json").read_text())
    }
    assert flagged(dq.RobustMahalanobis(), tables["hbk"]) == list(range(14))
    assert {10, 19, 29, 33} <= set(flagged(dq.RobustMahalanobis(), tables["starsCYG"]))
