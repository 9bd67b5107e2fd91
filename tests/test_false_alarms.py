"""Seeded simulations of clean samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dq_outliers as dq
from tests.helpers import flagged


def alarms(rule, samples):
    """How many of the samples have anything flagged, each judged as a group of its own."""
    trials, size = samples.shape[:2]
    frame = pd.DataFrame(samples.reshape(trials * size, -1)).assign(
        trial=np.repeat(np.arange(trials), size)
    )
    return int(
        rule.model_copy(update={"by": ["trial"]})
        .detect(frame)
        .mask.reshape(trials, size)
        .any(axis=1)
        .sum()
    )


@pytest.mark.parametrize("size", [10, 100, 10_000])
@pytest.mark.parametrize(
    "rule",
    [
        dq.Grubbs(),
        dq.Grubbs(side="high"),
        dq.ThompsonTau(),
        dq.TietjenMoore(k=2),
        dq.GeneralizedESD(),
        dq.GeneralizedESD(max_outliers=4),
    ],
    ids=repr,
)
def test_alpha_holds_for_the_classical_tests(rule, size):
    trials = 300 if size > 100 else 1500
    count = alarms(rule, np.random.default_rng(size).normal(size=(trials, size)))
    assert stats.binom.ppf(0.0005, trials, 0.04) <= count <= stats.binom.isf(0.001, trials, 0.05)


@pytest.mark.parametrize(("size", "width"), [(10, 2), (30, 5), (100, 3), (400, 3), (10_000, 3)])
@pytest.mark.parametrize(
    "rule", [dq.Mahalanobis(), dq.RobustMahalanobis(), dq.CommonModeOutliers()], ids=repr
)
def test_alpha_holds_for_the_multivariate_rules(rule, size, width):
    trials = 80 if size > 400 else 200
    assert alarms(
        rule, np.random.default_rng(size).normal(size=(trials, size, width))
    ) <= stats.binom.isf(0.001, trials, 0.05)


CLEAN = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "t5": lambda rng, shape: rng.standard_t(5, shape),
    "poisson": lambda rng, shape: rng.poisson(3, shape),
    "rare counts": lambda rng, shape: rng.poisson(0.3, shape),
    "zero-inflated": lambda rng, shape: rng.gamma(2, 50, shape) * (rng.random(shape) < 0.4),
}


@pytest.mark.parametrize(("size", "trials"), [(50, 2000), (500, 1000), (20_000, 100)])
@pytest.mark.parametrize("shape", CLEAN)
def test_outliers_is_quiet_on_clean_samples(shape, size, trials):
    assert (
        alarms(dq.Outliers(columns=["0"]), CLEAN[shape](np.random.default_rng(0), (trials, size)))
        <= 0.05 * trials
    )


@pytest.mark.parametrize("size", [50, 1000, 100_000])
@pytest.mark.parametrize("shape", CLEAN)
def test_outliers_finds_a_slipped_decimal(shape, size):
    for seed in range(5):
        values = CLEAN[shape](np.random.default_rng(seed), size).astype(float)
        values[7] = 1000 * max(np.quantile(values, 0.9), 1)
        assert 7 in flagged(dq.Outliers(), values)


@pytest.mark.parametrize(("size", "level"), [(50, 100), (1000, 55), (100_000, 50)])
def test_outliers_finds_a_shutdown(size, level):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = np.concatenate(
            [rng.uniform(0, 2, size // 5), rng.normal(level, 5, size - size // 5)]
        )
        assert flagged(dq.Outliers(), values) == list(range(size // 5))


def test_robust_distances_follow_a_skewed_tail():
    rows = np.random.default_rng(0).lognormal(size=(5000, 4))
    rows[9] = 5000
    assert flagged(dq.RobustMahalanobis(), rows) == [9]


def cohorts(rng, size, width):
    """Each row decays, and later rows have had fewer periods."""
    values = rng.normal(1000, 100, (size, 1)) * 0.8 ** np.arange(width)
    values *= rng.lognormal(0, 0.05, (size, width))
    is_future = np.add.outer(np.arange(size), np.arange(width) * size // (3 * width)) >= size
    return np.where(is_future, np.nan, values.round(1))


def unfinished_forms(rng, size, width):
    answers = np.clip(np.round(rng.normal(3, 0.7, width) + rng.normal(0, 1, (size, width))), 1, 5)
    reached = np.where(rng.random(size) < 0.1, rng.integers(1, width, size), width)
    return np.where(np.arange(width) < reached[:, None], answers, np.nan)


def seasons(rng, size, width):
    angles = 40 * np.pi * np.arange(size)[:, None] / size + rng.uniform(0, 6, width)
    return (15 + 6 * np.sin(angles) + rng.normal(0, 1, (size, width))).round(2)


@pytest.mark.parametrize("make", [cohorts, unfinished_forms, seasons])
@pytest.mark.parametrize(("size", "width"), [(120, 6), (365, 10), (3000, 16)])
def test_orderly_tables_are_not_called_misaligned_or_repeated(make, size, width):
    rules = [dq.MisalignedRows(), dq.SlippedColumns(), dq.DuplicateRows(unless_by_chance=True)]
    tables = (pd.DataFrame(make(np.random.default_rng(seed), size, width)) for seed in range(20))
    assert sum(dq.Suite(rules).validate(table).status != "pass" for table in tables) <= 1
