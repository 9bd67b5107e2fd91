"""Small inputs on which other tools fail."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers.numerics.medcouple import medcouple
from tests.helpers import B, flagged, result, results
from tests.rules import DETECTORS

every_detector = pytest.mark.parametrize("detector", DETECTORS, ids=repr)
SPIKE = np.array([*B * 3, 90])


@every_detector
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (B * 3, []),
        ([0.1] * 60, []),
        ([0.3] * 30 + [0.1 + 0.2], []),
        ([90, *B * 3], [0]),
        ([*B * 3, np.nan, 90], [25]),
        ([*B * 3, np.inf, 90], [24, 25]),
        ([*B * 3, 1e300], [24]),
        (1e9 + SPIKE / 1000, [24]),
        (SPIKE * 1e-200, [24]),
        (2**60 + SPIKE, [24]),
        (SPIKE.astype(np.uint64) + np.uint64(2**63), [24]),
        (SPIKE.astype(np.float32), [24]),
        ([10] * 20 + [100], [20]),
        *(
            (pd.Series([*B * 3, None, 90], dtype=dtype), [25])
            for dtype in ("Int64", "Float64", "double[pyarrow]", "category")
        ),
        ([*map(Decimal, B * 3), None, Decimal(90)], [25]),
        (pd.Timestamp("2026-01-01", tz="Asia/Tokyo") + pd.to_timedelta(SPIKE, "D"), [24]),
        (pd.to_timedelta(SPIKE, "ms"), [24]),
    ],
)
def test_every_detector_on_awkward_values(detector, values, expected):
    found = detector.detect(values)
    assert found.mask.dtype == bool
    assert found.mask.shape == found.scores.shape == (len(values),)
    assert np.flatnonzero(found.mask).tolist() == expected


@pytest.mark.parametrize(
    ("detector", "values", "expected"),
    [
        (dq.GeneralizedESD(max_outliers=2), [90, *B], [0]),
        (dq.Grubbs(), [1, 2, 3, 4, 9], []),
        (dq.Grubbs(), [7] * 6, []),
        (dq.Grubbs(), [*B * 3, 90, 1e18], [24, 25]),
        (dq.Hampel(), [*B, 1e6], [8]),
        (dq.Hampel(), [*B, np.nan, 90], [9]),
        (dq.Hampel(), [5] * 8 + [5.1, 90], [9]),
        (dq.Boxplot(), [5] * 8 + [5.1, 90], [9]),
        (dq.Hampel(), [0] * 97 + [1] * 3, []),
        (dq.Boxplot(), [*B, 7], []),
        (dq.RollingHampel(window=5), [*B, 90], [8]),
        (dq.Mahalanobis(), [(i, 2 * i) for i in range(12)] + [(2, 12)], [12]),
        (dq.RobustMahalanobis(), [(i, 2 * i) for i in range(12)] + [(2, 12)], [12]),
    ],
)
def test_particular_cases(detector, values, expected):
    assert flagged(detector, values) == expected


def test_a_value_cannot_hide_behind_itself():
    with pytest.warns(dq.DataQualityWarning, match="9 values, too few"):
        dq.ThreeSigma().detect([*B, 1e6])
    assert result(dq.ThreeSigma(), {"x": [*B, 2, 1e6]}).status == "warn"


def test_labels_are_not_positions():
    frame = pd.DataFrame({"x": [*B * 3, np.nan, 90]}, index=[0] * 26)
    run = dq.Suite([dq.Hampel()]).validate(frame)
    clean, bad = run.split(frame)
    assert (run.results[0].rows, len(clean), bad["x"].tolist()) == ([25], 25, [90])


@every_detector
def test_groups_are_not_pooled(detector):
    frame = pd.DataFrame({"g": ["a"] * 25 + [None] * 24, "x": [*SPIKE, *(1000 + SPIKE[:-1])]})
    assert flagged(detector.model_copy(update={"by": ["g"]}), frame) == [24]


@pytest.mark.parametrize("detector", [dq.Hampel(), dq.Boxplot(), dq.Outliers()], ids=repr)
def test_zeros_do_not_condemn_every_amount(detector):
    amounts = np.random.default_rng(0).gamma(2, 50, 400)
    assert len(flagged(detector, [0] * 600 + list(amounts))) < 200


def test_fences_are_in_the_columns_own_units():
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta([*B, 90], "D")
    assert dq.Boxplot().detect(days).evidence["upper"] == pd.Timestamp("2026-01-08")
    assert dq.Boxplot().detect(2**60 + np.array([*B, 90])).evidence["upper"] == 2**60 + 7


def test_near_and_textual_copies_are_not_duplicates():
    big = 2**60 + np.arange(3)
    assert result(dq.DuplicateColumns(), {"a": big, "b": big + 1}).status == "pass"
    assert result(dq.DuplicateColumns(), {"a": [1, 2, 3], "b": ["1", "2", "3"]}).status == "pass"


def test_an_empty_column_does_not_stop_the_run():
    assert [one.status for one in results(dq.Hampel(), {"a": [None] * 25, "b": SPIKE})] == [
        "warn",
        "fail",
    ]


def test_a_null_does_not_hide_a_constant():
    assert (
        result(dq.ConstantColumns(), {"a": [4, np.nan, 4]}).evidence["constant"]["a"]["missing"]
        == 1
    )


def test_medcouple_with_ties_and_a_huge_value():
    assert medcouple(np.array([1.0, 4, 4, 4, 6, 9])) == 0.125
    assert medcouple(np.array([7.0] * 6)) == 0
    assert medcouple(np.array([1, 2, 3, 5, 8, 13, 1e30])) == pytest.approx(
        medcouple(np.array([1, 2, 3, 5, 8, 13, 1e9]))
    )


def test_mostly_identical_rows_are_an_exact_fit():
    rows = [[2, 2]] * 7 + [[1, 3], [3, 1], [9, 9]]
    assert "exact fit: 7 of 10" in result(dq.RobustMahalanobis(), rows).message
    assert "fit exactly" in result(dq.Mahalanobis(), rows).message


@pytest.mark.parametrize("detector", [dq.Mahalanobis(), dq.RobustMahalanobis()], ids=repr)
def test_units_do_not_change_multivariate_answers(detector):
    rows = np.random.default_rng(0).multivariate_normal([0, 0, 0], np.eye(3) * 0.05 + 0.95, 200)
    rows[5] = [1.5, -1.5, 1.5]
    for factors in (1, [1e9, 1, 1], 1e-5):
        assert flagged(detector, rows * factors) == [5]
    assert result(detector, rows).evidence["odd_columns"] == [["1"]]


def test_simulations_are_seeded():
    from dq_outliers.numerics.critical import tietjen_moore

    assert len({tietjen_moore.__wrapped__(15, 2, 0.05, "both") for _ in range(3)}) == 1


def test_a_far_value_leaves_the_histogram_readable():
    (profile,) = (
        dq.Suite([dq.Hampel()]).validate(pd.DataFrame({"x": [*B * 3, 1e15]})).record()["profiles"]
    )
    assert (profile["plots"]["counts"], profile["plots"]["beyond"]) == ([3, 6, 6, 6, 3], [0, 1])


def test_a_spelled_null_is_not_a_real_one():
    assert result(dq.DisguisedMissing(), {"a": ["ok", "null", None]}).rows == [1]
