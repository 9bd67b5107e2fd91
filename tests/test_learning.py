import warnings

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers import checks, expectations
from tests.helpers import orders, slide

SOME = np.random.default_rng(9).random(2000)


@pytest.fixture(scope="module", params=[1, 10], ids=["one batch", "ten batches"])
def suite(request):
    return dq.suggest([orders(seed=seed) for seed in range(request.param)])


@pytest.mark.parametrize("size", [60, 2000, 30_000])
def test_later_good_batches_pass_at_any_size(suite, size):
    assert {suite.validate(orders(size, seed)).status for seed in range(20, 26)} == {"pass"}


@pytest.mark.parametrize(
    ("column", "damage", "said"),
    [
        (
            "km",
            lambda t: t["km"].mask(SOME < 0.15, t["km"] * 1.609),
            r"1\d% of `km` is about 1.6\d? times too large \(miles to km\?\)",
        ),
        (
            "kg",
            lambda t: t["kg"] * 2.20462,
            r"All of `kg` is about 2.2 times too large \(kg to pounds\?\)",
        ),
        ("kg", lambda t: t["kg"] + 4, r"All of `kg` is about [34](\.\d)? too high"),
        ("amount", lambda t: t["amount"].mask(t.index < 144, -999), "-999 appears 144 times"),
        (
            "kg",
            lambda t: t["kg"].mask((t.index >= 500) & (t.index <= 900), SOME),
            "Rows 500 to 900 of `kg` read near zero",
        ),
        ("kg", lambda t: t["amount"], "`kg` is a copy of `amount`"),
        ("kg", lambda t: 70.0, "`kg` is always 70"),
        ("kg", lambda t: t["kg"].mask(SOME < 0.05), "of `kg` is missing"),
        ("kg", lambda t: t["kg"].mask(SOME < 0.1, t["kg"].mean()), r"appears \d+ times in `kg`"),
        ("kg", lambda t: t["kg"].astype(str), "`kg` holds text, not numbers"),
        ("region", lambda t: t["region"].mask(SOME < 0.1, "other"), '"other" appears'),
        (
            "fuel",
            lambda t: t["fuel"].mask(t.index >= 1000, t["fuel"].shift()),
            r"`fuel` is one row behind from row \S+ on",
        ),
        (
            "fuel",
            lambda t: t["fuel"].mask(
                t.index == t["km"].rank(pct=True).sub(0.93).abs().idxmin(), t["fuel"].quantile(0.06)
            ),
            "not in both",
        ),
    ],
)
def test_a_fault_is_one_incident_that_names_its_cause(suite, column, damage, said):
    batch = orders(seed=30)
    run = suite.validate(batch.assign(**{column: damage(batch)}))
    assert len(run.incidents) == 1, run
    assert (
        pd.Series([run.incidents[0].headline]).str.contains(said.replace("(\\.", "(?:\\.")).all()
    ), run


def test_slid_rows_are_one_incident(suite):
    run = suite.validate(slide(orders(seed=30), list(range(0, 2000, 40)), 2, -1))
    (incident,) = run.incidents
    assert "slid left from `region`" in incident.headline
    assert len(incident.results) > 3


def test_an_unclear_cause_is_not_guessed(suite):
    batch = orders(seed=30)
    run = suite.validate(batch.assign(kg=70 + 1.6 * (batch["kg"] - 70)))
    assert (run.status, {one.cause for one in run.results}) == ("fail", {None})


def test_a_learned_suite_is_an_ordinary_one(suite, tmp_path):
    text = suite.to_yaml(tmp_path / "suite.yaml")
    again, batch = (
        dq.Suite.from_yaml(tmp_path / "suite.yaml"),
        orders(seed=30).eval("km = km * 1.3"),
    )
    assert again == suite
    assert "# id is " in text
    expected = [(one.status, one.message) for one in suite.validate(batch).results]
    for run in (
        checks.judge(again.to_pandera(), batch),
        expectations.validate(again.to_gx(), batch),
    ):
        assert [(one.status, one.message) for one in run.results] == expected


def test_twenty_columns_fit_in_about_150_lines():
    rng = np.random.default_rng(0)
    batches = [
        pd.DataFrame(
            rng.normal(size=(1, 1)) * 0.1
            + rng.normal(size=(500, 1))
            + 0.4 * rng.normal(size=(500, 20))
        )
        .round(2)
        .add_prefix("sensor_")
        for _ in range(8)
    ]
    assert len(dq.suggest(batches).to_yaml().splitlines()) <= 160


@pytest.mark.parametrize("count", [1, 2, 6])
def test_columns_that_move_on_raise_nothing(count):
    def batch(day):
        rng = np.random.default_rng(day)
        return pd.DataFrame(
            {
                "shuffled id": rng.permutation(500) + 500 * day,
                "sparse id": rng.choice(5000, 500, replace=False) + 5000 * day,
                "meter": np.cumsum(rng.random(500)) + 250 * day,
                "epoch": 1_780_000_000 + 86_400 * day + rng.integers(86_400, size=500),
                "partition": 20260100 + day,
                "stamp": [
                    f"2026-01-{day + 1:02} {hour:02}:00" for hour in rng.integers(24, size=500)
                ],
                "kg": rng.normal(70, 6, 500),
            }
        )

    run = dq.suggest([batch(day) for day in range(count)]).validate(batch(20))
    assert run.status == "pass", run


def test_tolerance_follows_how_much_good_batches_differ():
    def batch(seed, level):
        return pd.DataFrame({"x": np.random.default_rng(seed).normal(level, 1, 2000)})

    levels = np.random.default_rng(0).normal(0, 0.4, 20)
    assert (
        dq.suggest([batch(seed, level) for seed, level in enumerate(levels)])
        .validate(batch(99, 0.6))
        .status
        == "pass"
    )
    assert (
        dq.suggest([batch(seed, 0) for seed in range(20)]).validate(batch(99, 0.6)).status == "fail"
    )


@pytest.mark.parametrize(
    "damage", ["kg = kg * 1000", "kg = kg.mask(id % 2 == 0)", "kg = kg.mask(id % 500 == 0, 90000)"]
)
def test_one_bad_batch_is_reported_and_does_not_blind(damage):
    history = {f"day {seed}": orders(seed=seed) for seed in range(8)}
    history["day 3"] = history["day 3"].eval(damage, engine="python")
    with pytest.warns(dq.DataQualityWarning, match="day 3 is unlike"):
        suite = dq.suggest(history)
    assert "# day 3 is unlike" in suite.to_yaml()
    assert suite.validate(orders(seed=30).eval(damage, engine="python")).status == "fail"


def test_suggest_and_backtest_on_the_command_line(cli):
    pd.concat([orders(300, seed).assign(load=seed) for seed in range(5)]).to_csv(
        "good.csv", index=False
    )
    pd.concat(
        [orders(300, 7).assign(load=7), orders(300, 8).eval("kg = kg * 1000").assign(load=8)]
    ).to_parquet("later.parquet")
    assert cli("suggest", "good.csv", "--batch-by", "load", "--output", "orders.yaml")[0] == 0
    status, shown, _ = cli(
        "backtest", "later.parquet", "--suite", "orders.yaml", "--batch-by", "load"
    )
    assert status == 0
    assert shown.splitlines()[:2] == ["orders would have stopped 1 of 2 batches.", "PASS  load=7"]
    assert "load=8: All of `kg` is about 1,000 times too large" in shown


@pytest.mark.parametrize(
    "damage",
    [
        lambda t: t.assign(celsius=t["celsius"] * 1000),
        lambda t: t.assign(region=[f"r{row}" for row in t.index]),
        lambda t: t.assign(currency="USD"),
        lambda t: t.assign(day=t["day"].mask(t.index == 5, pd.Timestamp("1970-01-01"))),
        lambda t: t.assign(id=t["id"].mask(t.index == 5, -999)),
        lambda t: pd.concat([t, t]),
    ],
)
def test_columns_that_move_or_never_change_are_still_watched(damage):
    def batch(day):
        noise = np.random.default_rng(day).normal(0.5 * day, 2, 400).round(1)
        return orders(400, day).assign(celsius=noise, currency="EUR", month=1 + day // 12)

    suite = dq.suggest([batch(day) for day in range(12)])
    assert suite.validate(batch(30)).status == "pass"
    assert suite.validate(damage(batch(30))).status == "fail"


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([np.finfo(float).max, 1e308, 1e307, 0, 5] * 20),
        pd.Series([2**63 - 1] * 30 + list(range(70)), dtype="int64[pyarrow]"),
    ],
    ids=["floats", "integers"],
)
def test_the_largest_numbers_can_be_learned_and_judged(values):
    frame = values.sample(frac=1, random_state=0).to_frame("x")
    assert dq.suggest(frame).validate(frame).status == "pass"
    assert dq.Suite([dq.UsualSpikes()]).validate(frame).results[0].flagged >= 20


def test_durations_of_decades_can_be_learned_and_judged():
    """A wide margin above them passes the 292 years that nanoseconds can count."""
    days = np.random.default_rng(0).permutation([0] * 14 + [7000] * 6)
    frame = pd.DataFrame({"x": pd.to_timedelta(days, "D")})
    run = dq.suggest(frame).validate(frame)
    assert run.status == "pass", str(run)


def test_a_column_that_one_batch_had_by_mistake_is_not_expected():
    batches = [orders(500, seed) for seed in range(4)]
    batches[1]["debug"] = np.random.default_rng(0).normal(size=500)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dq.DataQualityWarning)
        suite = dq.suggest(batches)
    assert not any("debug" in rule.named_columns() for rule in suite.rules)
    assert suite.validate(orders(500, 5)).status == "pass"


def test_columns_that_go_missing_together_may_not_go_missing_apart():
    def cancelled(seed, share):
        table = orders(2000, seed)
        table.loc[np.random.default_rng(seed).random(2000) < share, ["amount", "kg"]] = np.nan
        return table

    suite = dq.suggest([cancelled(seed, 0.04 + 0.02 * seed) for seed in range(6)])
    assert suite.validate(cancelled(7, 0.12)).status == "pass"
    apart = cancelled(7, 0.08)
    apart.loc[::25, "kg"] = np.nan  # as many missing in all, but 4% in rows that have an amount
    failed = [one for one in suite.validate(apart).results if one.status == "fail"]
    assert [(one.rule, one.columns) for one in failed] == [("usual_missing", ["kg"])]


def test_an_audit_that_every_good_batch_breaches_is_left_out():
    def lagging(seed):
        table = orders(1000, seed)
        return table.assign(fuel=table["fuel"].shift())

    assert dq.Suite([dq.SlippedColumns()]).validate(lagging(0)).status == "fail"
    suite = dq.suggest([lagging(seed) for seed in range(3)])
    assert suite.validate(lagging(4)).status == "pass"
