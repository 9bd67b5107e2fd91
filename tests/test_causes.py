"""A cause is the planted one, or none, and is the same on every engine."""

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from tests.engines import assert_agree, everywhere
from tests.helpers import about, orders, result

SIZE = 3000


def with_some(column, rows, change):
    """`rows` scattered cells of a clean table are changed."""
    table = orders(SIZE, seed=9)
    chosen = np.random.default_rng(0).choice(SIZE, rows, replace=False)
    table.loc[chosen, column] = change(table.loc[chosen, column])
    return table


HAMPEL = dq.Hampel(columns=["kg"], threshold=6)
WITHOUT_A_REFERENCE = {
    "few repeats": (12, lambda kg: -999, {"kind": "repeated_value", "value": -999, "count": 12}),
    "many repeats": (400, lambda kg: 0, {"kind": "repeated_value", "value": 0, "count": 400}),
    "few in grams": (30, lambda kg: kg * 1000, {"kind": "factor", "factor": 1000, "share": 0.01}),
    "many in pounds": (
        300,
        lambda kg: kg * 2.2046,
        {"kind": "factor", "factor": 2.2, "share": 0.1},
    ),
    "switched off": (150, lambda kg: (kg - 70) / 50, {"kind": "near_zero", "count": 150}),
    "an unfamiliar factor": (300, lambda kg: kg * 5.5, None),
    "a far cluster": (300, lambda kg: (kg - 70) * 300 + 7000, None),
    "half repeat": (40, lambda kg: np.where(np.arange(40) % 2, 500, kg * 31), None),
    "three alike": (3, lambda kg: -999, None),
}


def facts(found):
    return found.diagnosis and {k: v for k, v in found.diagnosis.items() if k != "column"}


@pytest.mark.parametrize("fault", WITHOUT_A_REFERENCE)
def test_the_cause_that_flagged_values_show(fault):
    rows, change, planted = WITHOUT_A_REFERENCE[fault]
    found = result(HAMPEL, with_some("kg", rows, change))
    assert found.status == "fail"
    assert facts(found) == about(planted, rel=0.03)
    assert (found.cause is None) == (planted is None)


@pytest.fixture(scope="module")
def levels():
    suite = dq.suggest([orders(SIZE, seed) for seed in range(4)])
    return next(one for one in suite.rules if one.name == "usual_levels" and one.columns == ["km"])


WITH_A_REFERENCE = {
    "too high": (SIZE, lambda km: km + 150, {"kind": "shift", "amount": 150, "direction": "high"}),
    "too low": (SIZE, lambda km: km - 150, {"kind": "shift", "amount": 150, "direction": "low"}),
    "all in miles": (SIZE, lambda km: km / 1.609, {"kind": "factor", "factor": 0.621, "share": 1}),
    "a part": (SIZE // 5, lambda km: km * 1000, {"kind": "factor", "factor": 1000, "share": 0.2}),
    "a few, by an odd factor": (
        90,
        lambda km: km / 37,
        {"kind": "factor", "factor": 1 / 37, "share": 0.03},
    ),
    "another shape": (SIZE, lambda km: np.where(km > 290, km + 400, km / 9), None),
}


@pytest.mark.parametrize("fault", WITH_A_REFERENCE)
def test_the_cause_that_learned_quantiles_show(levels, fault):
    rows, change, planted = WITH_A_REFERENCE[fault]
    found = result(levels, with_some("km", rows, change))
    assert found.status == "fail"
    assert facts(found) == about(planted, rel=0.1)


@everywhere
def test_causes_agree_on_every_engine(load, levels):
    faults = [("kg", HAMPEL, WITHOUT_A_REFERENCE), ("km", levels, WITH_A_REFERENCE)]
    table, rules = orders(SIZE)[["id", "region"]], []
    for column, rule, planted in faults:
        for name, (rows, change, _) in planted.items():
            table[name] = with_some(column, rows, change)[column]
            rules.append(rule.model_copy(update={"columns": [name]}))
    rules.append(dq.Hampel(columns=["few repeats", "many repeats"], threshold=6, by="region"))
    run = assert_agree(dq.Suite(rules, key="id"), table, load(table))
    assert sum(one.cause is not None for one in run.results) == 12


def test_a_cause_does_not_depend_on_the_order_of_the_rows():
    table = pd.DataFrame({"flow": np.random.default_rng(0).normal(500, 20, 1000)})
    table.loc[300:399, "flow"] = np.random.default_rng(1).normal(0, 2, 100)
    in_order, shuffled = (
        result(dq.Hampel(threshold=6), rows)
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    assert in_order.cause == shuffled.cause == "100 values of `flow` read near zero."
    assert in_order.headline == "Rows 300 to 399 of `flow` read near zero."
    assert shuffled.headline == shuffled.cause


def test_redaction_hides_the_size_of_a_shift_but_not_a_factor(levels):
    shifted, scaled = (
        result(levels, with_some("km", *WITH_A_REFERENCE[fault][:2]), redact=True)
        for fault in ("too high", "a part")
    )
    assert shifted.cause == "All of `km` is about [hidden] too high."
    assert (shifted.diagnosis["amount"], scaled.diagnosis["factor"]) == (None, 1000)


def test_extremes_that_only_stand_together_because_a_column_is_sorted_are_no_stretch():
    values = np.sort(np.random.default_rng(0).lognormal(size=2000))
    found = result(dq.Hampel(), {"amount": values})
    assert found.flagged > 100
    assert found.headline.startswith(f"{found.flagged} of 2,000 values")


@pytest.mark.parametrize("factor", [1000, -1000, 2.2046, 2.4, 1 / 60])
@pytest.mark.parametrize("centre", [-70, 0, 8, 70])
def test_the_sample_that_screens_a_long_column_changes_no_cause(centre, factor, monkeypatch):
    values = np.random.default_rng(0).normal(centre, 6, 40_000).round(1)
    values[::50] *= factor
    screened = result(HAMPEL, {"kg": values})
    monkeypatch.setattr("dq_outliers.diagnosis.inquiry._SCREEN_ROWS", len(values))
    assert screened.cause == result(HAMPEL, {"kg": values}).cause
    if abs(centre) == 70 and factor in (1000, 2.2046, 1 / 60):
        assert screened.diagnosis["factor"] == pytest.approx(factor, rel=0.03)
