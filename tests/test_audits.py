from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dq_outliers as dq
from tests.helpers import B, flagged, orders, result, results, slide


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("step", [-2, -1, 1, 2])
@pytest.mark.parametrize(
    "rows", [[700], [300, 900, 1500], list(range(400, 1000))], ids=["one", "some", "stretch"]
)
@pytest.mark.parametrize("numeric", [False, True])
def test_slid_rows(step, rows, numeric):
    table = orders().select_dtypes("number") if numeric else orders()
    found = result(dq.MisalignedRows(), slide(table, rows, 1, step))
    assert sorted(found.rows) == rows
    assert found.evidence["slides"][0] == {
        "first_column": table.columns[1],
        "direction": "left" if step < 0 else "right",
        "fields": abs(step),
        "count": len(rows),
    }


def test_a_rotated_stretch_among_columns_that_look_alike():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 6)) + 0.5 * np.arange(6))
    found = result(dq.MisalignedRows(), slide(table, list(range(1000, 1200)), 0, -1, wrap=True))
    assert len(set(found.rows) ^ set(range(1000, 1200))) < 10


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["alike", "walks", "common factor", "outage"])
def test_clean_tables_are_in_line(kind, seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(2000, 8))
    values = {
        "walks": noise.cumsum(axis=0),
        "common factor": np.exp(rng.normal(size=(2000, 1)) + 0.3 * noise + 0.7 * np.arange(8)),
    }
    table = pd.DataFrame(values.get(kind, noise)).mask(rng.random(noise.shape) < 0.01)
    if kind == "outage":
        table.iloc[500:900, -1] = np.nan
    assert dq.Suite([dq.MisalignedRows(), dq.SlippedColumns()]).validate(table).status == "pass"


@pytest.mark.parametrize("lag", [1, -1, 4, -10])
@pytest.mark.parametrize(("start", "stop"), [(0, 2000), (1200, 2000), (600, 900)])
def test_slipped_columns(lag, start, stop):
    table = orders()
    table.loc[start : stop - 1, "minutes"] = table["minutes"].shift(lag)
    found = result(dq.SlippedColumns(), table)
    (slip,) = found.evidence["slips"]
    assert (found.columns, slip["lag"]) == (["minutes"], lag)
    assert [slip["first_row"], slip["last_row"]] == pytest.approx([start, stop - 1], abs=12)


@pytest.mark.parametrize("moved", ["km", "minutes"])
@pytest.mark.parametrize("lag", [1, -1, 3])
@pytest.mark.parametrize("seam", ["blank", "repeat"])
def test_of_two_columns_the_one_with_a_seam_has_slipped(moved, lag, seam, rng):
    """No third column tells them apart: one running behind looks like the other running ahead."""
    km = rng.normal(300, 40, 1000)
    table = pd.DataFrame({"km": km, "minutes": 0.8 * km + rng.normal(0, 4, 1000)})
    table.loc[400:699, moved] = table[moved].shift(lag)
    if seam == "blank":
        table.loc[range(400, 400 + lag) if lag > 0 else range(700 + lag, 700), moved] = np.nan
    found = result(dq.SlippedColumns(), table)
    (slip,) = found.evidence["slips"]
    assert (found.columns, slip["column"], slip["lag"]) == ([moved], moved, lag)


def test_of_two_columns_without_a_seam_both_are_named(rng):
    km = rng.normal(300, 40, 1001)
    table = {"km": km[1:], "minutes": 0.8 * km[:-1] + rng.normal(0, 4, 1000)}
    assert sorted(result(dq.SlippedColumns(), table).columns) == ["km", "minutes"]


def test_a_lagged_feature_has_not_slipped():
    table = orders().assign(previous=lambda frame: frame["kg"].shift())
    assert result(dq.SlippedColumns(), table).status == "pass"


def test_keys_within_a_table():
    table = {"id": list("aaabbcc"), "spot": [1, 1, 9, 2, 3, 4, None]}
    assert result(dq.KeyMismatch(key="id"), table).rows == [2, 3, 4]


def test_keys_against_a_file_beside_the_suite(tmp_path):
    (tmp_path / "spots.csv").write_text("ID;spot\na;1\nb;2\nc;3\n")
    (tmp_path / "suite.yaml").write_text(
        "rules: [{rule: key_mismatch, key: id, reference: spots.csv}]"
    )
    (found,) = (
        dq.Suite.from_yaml(tmp_path / "suite.yaml")
        .validate(pd.DataFrame({"id": list("cbz"), "spot": [3.0, 7, 1]}))
        .results
    )
    assert (found.rows, found.evaluated) == ([1], 2)
    assert "lacks the key of 1 row" in found.message


def days(rng):
    return pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(300, size=500), "D")


@pytest.mark.parametrize(
    ("draw", "code"),
    [
        (lambda rng: rng.normal(20, 5, 500).round(1), -999),
        (lambda rng: rng.gamma(2, 900, 500).round(), -200),
        (lambda rng: rng.integers(18, 80, 500), 999),
        (lambda rng: rng.normal(70, 12, 500).round(), 0),
        (lambda rng: rng.poisson(0.9, 500), -1),
        (lambda rng: rng.normal(500, 20, 500), 12345),
        (days, pd.Timestamp("1900-01-01")),
        (days, pd.Timestamp("2001-09-09")),
        (lambda rng: rng.choice(["red", "blue"], 500), "N/A"),
        (lambda rng: days(rng).strftime("%Y-%m-%d"), "1900-01-01"),
    ],
)
def test_codes_for_missing(draw, code, rng):
    column = pd.Series(draw(rng))
    assert result(dq.DisguisedMissing(), {"x": column}).status == "pass"
    column[:20] = code
    assert result(dq.DisguisedMissing(), {"x": column}).rows == list(range(20))
    assert result(dq.DisguisedMissing(allow=[code]), {"x": column}).status == "pass"


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(3, 500),
        lambda rng: rng.gamma(2, 50, 500) * (rng.random(500) < 0.4),
        lambda rng: rng.lognormal(3, 1, 500) * (rng.random(500) < 0.7),
        lambda rng: np.minimum(rng.normal(90, 8, 500).round(), 99),
        lambda rng: np.where(rng.random(500) < 0.5, 40, rng.integers(5, 70, 500)),
        lambda rng: rng.choice([-1, 0, 1], 500),
        lambda rng: rng.choice(["NA", "DE", "FR"], 500),
        lambda rng: rng.choice(["None", "Brick", "Stone"], 500),
    ],
)
def test_real_zeros_and_modes(draw, rng):
    assert result(dq.DisguisedMissing(), {"x": draw(rng)}).status == "pass"


def test_gaps_filled_with_the_mean():
    column = orders()["amount"].mask(np.arange(2000) % 10 == 0)
    assert result(dq.DisguisedMissing(), {"x": column.fillna(column.mean())}).flagged == 200


@pytest.mark.parametrize(
    ("gaps", "pattern"),
    [
        (lambda t: t.index % 7 == 3, {"kind": "periodic", "period": 7}),
        (
            lambda t: (t.index >= 300) & (t.index < 420),
            {"kind": "block", "first_row": 300, "last_row": 419},
        ),
        (lambda t: (t["region"] == "east") & (t["kg"] > 65), {"kind": "dependent", "on": "region"}),
        (lambda t: t["kg"] > 78, {"kind": "dependent", "on": "kg"}),
        (lambda t: np.random.default_rng(1).random(len(t)) < 0.3, None),
    ],
)
def test_patterns_of_gaps(gaps, pattern):
    table = orders()
    found = result(dq.MissingPattern(), table.assign(amount=table["amount"].mask(gaps(table))))
    assert (
        found.evidence["patterns"]["amount"].items() >= pattern.items()
        if pattern
        else found.status == "pass"
    )


def test_copies_in_disguise():
    table = orders()
    table["pounds"] = (table["kg"] * 2.20462).round(1)
    table["code"] = table["region"].map({"north": 1, "south": 2, "east": 3, "west": 4})
    table["nearly"] = table["amount"].mask(table.index < 10, 1.0)
    assert result(dq.DuplicateColumns(), table).status == "pass"
    assert result(dq.DuplicateColumns(match="units"), table).evidence["groups"] == [
        ["kg", "pounds"]
    ]
    assert result(dq.DuplicateColumns(match="labels"), table).evidence["groups"] == [
        ["region", "code"],
        ["kg", "pounds"],
    ]
    assert result(dq.DuplicateColumns(min_agreement=0.99), table).evidence["groups"] == [
        ["amount", "nearly"]
    ]


def test_equal_columns_come_in_groups():
    sparse = np.eye(5000, 4, dtype=int)
    table = pd.DataFrame(sparse[:, [0, 1, 0, 2, 1, 0]], columns=list("abcdef")).astype(
        {"c": float, "f": "Int64"}
    )
    assert result(dq.DuplicateColumns(), table).evidence["groups"] == [["a", "c", "f"], ["b", "e"]]


def test_columns_that_say_nothing_within_a_subset():
    table = {
        "g": list("aaabbb"),
        "one": [1, 1, 1, 1, 2, 3],
        "gap": [None] * 3 + [1, 2, 3],
        "x": [4, 5, 6, 7, 8, 9],
        "y": [4, 5, 6, 0, 1, 0],
    }
    for audit, columns in (
        (dq.ConstantColumns, ["one"]),
        (dq.MissingColumns, ["gap"]),
        (dq.DuplicateColumns, ["x", "y"]),
    ):
        assert result(audit(), table).status == "pass"
        assert result(audit(where={"g": "a"}), table).columns == columns
        assert 'where `g` = "a"' in result(audit(by="g"), table).message


def test_nearly_constant():
    assert [
        result(dq.ConstantColumns(share=share), {"x": ["a"] * 99 + ["b"]}).status
        for share in (0.99, 0.995)
    ] == ["fail", "pass"]


def test_repeated_rows():
    table = orders(300)
    assert result(dq.DuplicateRows(), pd.concat([table, table[5:7]])).rows == [300, 301]
    assert not results(dq.DuplicateRows(unless_by_chance=True), table[["region", "items"]])[
        0
    ].flagged


def test_irrelevant_columns():
    table = orders().assign(batch=lambda t: t["km"] > 300)
    assert result(
        dq.IrrelevantColumns(columns=["id", "region", "batch"], target="fuel"), table
    ).columns == ["batch"]


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        (lambda x: x + 5, "median"),
        (lambda x: 70 + 2 * (x - 70), "spread"),
        (lambda x: x.mask(x.index % 4 == 0), "missing share"),
    ],
)
def test_a_group_that_disagrees(change, aspect):
    table = orders()
    assert {one.status for one in results(dq.InconsistentGroups(by="region"), table)} == {"pass"}
    table["kg"] = table["kg"].mask(table["region"] == "west", change(table["kg"]))
    assert result(dq.InconsistentGroups(columns=["kg"], by="region"), table).evidence["groups"] == [
        {"group": {"region": "west"}, "aspect": aspect}
    ]


def test_plain_clouds_have_no_noise_columns():
    assert result(dq.NoiseColumns(), orders(400)[["kg", "km", "items"]]).status == "pass"


def test_outliers_skips_what_is_no_measurement(rng):
    table = {
        "id": [*range(499), 10**6],
        "flag": [0] * 499 + [1],
        "code": rng.choice([200, 404, 500], 500, p=[0.8, 0.1, 0.1]),
    }
    run = dq.Suite([dq.Outliers()]).validate(pd.DataFrame(table))
    assert [one.evidence.get("skipped_as") for one in run.results] == [
        "an identifier",
        "a flag",
        "a code",
        None,
    ]
    assert run.status == "warn"


def test_a_frozen_detector_judges_one_row_and_a_whole_batch():
    frozen = dq.Boxplot(by="g").fit(
        pd.DataFrame({"g": [1] * 8 + [2] * 8, "x": [*B, *np.multiply(B, 100)]})
    )
    assert flagged(frozen, pd.DataFrame({"g": [1.0], "x": [300]})) == [0]
    assert flagged(frozen, pd.DataFrame({"g": [2] * 3, "x": [9000] * 3})) == [0, 1, 2]
    assert result(frozen, {"g": [3], "x": [1]}).status == "warn"


def test_a_ledger_is_in_line(rng):
    amount, is_credit = rng.gamma(2, 50, 1000).round(2), rng.random(1000) < 0.1
    ledger = {
        "id": range(1000),
        "debit": np.where(is_credit, np.nan, amount),
        "credit": np.where(is_credit, amount, np.nan),
    }
    assert result(dq.MisalignedRows(), ledger).status == "pass"


def test_text_that_utf8_cannot_hold_is_still_judged():
    table = {"a": pd.Series(["x", "N/A", "\ud800"] * 700, dtype=object)}
    assert result(dq.DisguisedMissing(), table).flagged == 700


def test_any_missing_value_may_stand_among_text():
    table = {"a": pd.Series(["a", "b", np.float32("nan")] * 400, dtype=object)}
    assert result(dq.DuplicateRows(), table).flagged == 1197


@pytest.mark.parametrize(
    "pair",
    [
        pd.to_datetime([17 * 10**17, 17 * 10**17 + 100]),
        pd.Series([2**60, 2**60 + 1]),
        pd.Series([10**20, 10**20 + 1], dtype=object),
        pd.Series([Decimal(10**20), Decimal(10**20 + 1)], dtype=pd.ArrowDtype(pa.decimal128(38))),
    ],
    ids=lambda pair: str(pair.dtype),
)
def test_values_that_floats_would_round_together_stay_apart(pair):
    cells = pd.Series(pair).array
    table = {"key": 1, "a": cells[[0, 0, 1]], "b": cells[[0, 0, 0]]}
    assert result(dq.KeyMismatch(key="key"), table).rows == [2]
    assert result(dq.DuplicateRows(), table).rows == [1]
    assert result(dq.DuplicateColumns(columns=["a", "b"]), table).status == "pass"


def test_a_copy_is_found_whatever_lies_outside_where():
    table = {"a": [1, 2, 3, 4, *[2**60] * 9], "b": [1, 2, 3, 4, *[5] * 9], "row": range(13)}
    assert result(dq.DuplicateColumns(where={"row": range(4)}), table).columns == ["a", "b"]
