"""Our fast routines against slow, plain ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import dq_outliers as dq
from dq_outliers.engines.memory.hashing import text_hashes
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.opening import numbers_of
from dq_outliers.numerics.association import chi_square_test
from dq_outliers.numerics.beta_binomial import beta_binomial_upper_bound
from dq_outliers.numerics.critical import tietjen_moore
from dq_outliers.numerics.jackknife import deletions, scales_after_deletions
from dq_outliers.numerics.max_subarray import chunk_sums, max_subarray, max_subarray_bound
from dq_outliers.numerics.medcouple import medcouple
from dq_outliers.numerics.selection import select
from tests.helpers import flagged

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(2, size=n),
    "tied": lambda rng, n: rng.poisson(2, n).astype(float),
    "sorted": lambda rng, n: np.sort(rng.lognormal(size=n)),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
}
shapes = pytest.mark.parametrize("shape", SHAPES)


def sample(shape, size, seed=0):
    return SHAPES[shape](np.random.default_rng(seed), size)


@shapes
@pytest.mark.parametrize("size", [7, 100, 300_001, 2_200_000])
def test_statistics_equal_numpy(shape, size):
    values = sample(shape, size)
    numbers, median = numbers_of(values), np.nanmedian(values)
    assert numbers.quantiles([0.25, 0.75])[:, 0] == pytest.approx(
        np.nanquantile(values, [0.25, 0.75]), rel=1e-14
    )
    assert numbers.distances(numbers.median()).median()[0] == pytest.approx(
        np.nanmedian(abs(values - median)), rel=1e-14
    )
    assert np.ravel(numbers.moments()) == pytest.approx(
        [np.nanmean(values), np.nanstd(values, ddof=1)]
    )


def test_selection_admits_a_misleading_sample():
    values = np.arange(50_000.0)
    misleading = lambda rows: values[rows] if isinstance(rows, slice) else values[rows] / 10  # noqa: E731
    assert select(misleading, len(values), len(values), np.array([25_000])) is None


@shapes
def test_grouped_statistics_equal_pandas(shape):
    frame = pd.DataFrame(
        {"x": sample(shape, 5000), "g": np.random.default_rng(1).zipf(1.5, 5000) % 300}
    )
    numbers, groups = (
        MemoryTable(frame).view((), ("g",)).numbers("x"),
        frame.groupby("g")["x"],
    )
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(numbers.quantiles([0.3])[0], groups.quantile(0.3))
        np.testing.assert_allclose(numbers.moments().mean, groups.mean(), atol=1e-12)
        np.testing.assert_allclose(
            numbers.moments().deviation[groups.count() > 1], groups.std().dropna(), atol=1e-12
        )


@shapes
@pytest.mark.parametrize("size", [5, 40, 901])
def test_medcouple_equals_its_definition(shape, size):
    values = np.sort(sample(shape, size))
    values = values[~np.isnan(values)] - np.nanmedian(values)
    above, below = values[values >= 0], values[values <= 0]
    with np.errstate(invalid="ignore"):
        kernel = np.add.outer(above, below) / np.subtract.outer(above, below)
    ties = np.arange((values == 0).sum())
    kernel[np.isnan(kernel)] = np.sign(np.add.outer(ties, ties) - (len(ties) - 1)).ravel()
    assert medcouple(values) == pytest.approx(np.median(kernel), abs=1e-12)


@pytest.mark.parametrize("size", [30, 700, 4000])
@pytest.mark.parametrize("correction", ["bonferroni", "none"])
def test_repeated_removal_equals_the_plain_loop(size, correction):
    values = sample("heavy", size)
    kept = np.arange(size)
    while (n := len(kept)) > 2:
        t = stats.t.isf(0.025 / (n if correction == "bonferroni" else 1), n - 2)
        apart = abs(values[kept] - values[kept].mean()) / values[kept].std(ddof=1)
        if apart.max() <= t * (n - 1) / np.sqrt(n * (n - 2 + t**2)):
            break
        kept = np.delete(kept, apart.argmax())
    assert flagged(dq.ThompsonTau(correction=correction), values) == sorted(
        set(range(size)) - set(kept)
    )


@pytest.mark.parametrize("correction", ["bonferroni", "none"])
def test_mahalanobis_equals_the_plain_loop(correction):
    rows, kept = np.random.default_rng(0).standard_t(4, size=(90, 3)), np.arange(90)
    while True:
        n, squared = len(kept), []
        for row in kept:
            others = rows[kept[kept != row]]
            apart = rows[row] - others.mean(axis=0)
            squared.append(apart @ np.linalg.solve(np.cov(others.T), apart))
        if (n - 1) * (n - 4) * max(squared) / (n * (n - 2) * 3) <= stats.f.isf(
            0.05 / (n if correction == "bonferroni" else 1), 3, n - 4
        ):
            break
        kept = np.delete(kept, np.argmax(squared))
    assert flagged(dq.Mahalanobis(correction=correction), rows) == sorted(
        set(range(90)) - set(kept)
    )


def test_mahalanobis_removes_many_outliers_in_batches():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60_000, 4))
    rows[:600] = rng.choice([-1, 1], (600, 4)) * rng.uniform(8, 40, (600, 4))
    assert flagged(dq.Mahalanobis(alpha=0.001), rows) == list(range(600))


@pytest.mark.parametrize("window", [3, 11, 101])
def test_rolling_hampel_equals_the_plain_loop(window):
    values, expected = sample("heavy", 700), []
    for row, value in enumerate(values):
        near = values[(start := np.clip(row - window // 2, 0, 700 - window)) : start + window]
        if abs(value - np.median(near)) > 3 * 1.4826 * stats.median_abs_deviation(near):
            expected.append(row)
    assert flagged(dq.RollingHampel(window=window), values) == expected


@pytest.mark.parametrize("side", ["both", "low"])
def test_tietjen_moore_shortcut_holds_its_level(side):
    samples = np.random.default_rng(1).normal(size=(6000, 400))
    order = np.argsort(
        abs(samples - samples.mean(axis=1, keepdims=True)) if side == "both" else -samples
    )
    rest = np.take_along_axis(samples, order[:, :-5], axis=1)
    ratios = rest.var(axis=1) * 395 / (samples.var(axis=1) * 400)
    assert np.mean(ratios < tietjen_moore(400, 5, 0.05, side)) == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("size", "share", "weight"),
    [(200, 0.0, 200), (900, 0.02, 15), (50_000, 0.5, 600), (50_000, 0, 1e6)],
)
def test_plausible_counts_follow_the_beta_binomial(size, share, weight):
    expected = stats.betabinom.isf(1e-4, size, share * weight + 0.3, (1 - share) * weight + 0.3)
    assert beta_binomial_upper_bound(size, share, weight, 1e-4) == pytest.approx(
        expected, rel=0.005, abs=1
    )


@pytest.mark.parametrize("shape", ["heavy", "tied"])
@pytest.mark.parametrize(("size", "k"), [(5, 2), (8, 5), (9, 1), (12, 3)])
def test_deletions_equal_the_plain_loop(shape, size, k):
    ordered = np.sort(np.append(sample(shape, size - 1), 1e12))
    chosen, is_complete = deletions(size, k)
    rests = np.array([np.delete(ordered, ranks) for ranks in chosen])
    mad = stats.median_abs_deviation(rests, axis=1)
    assert is_complete
    np.testing.assert_allclose(
        scales_after_deletions(ordered, chosen),
        [rests.std(axis=1, ddof=1), stats.iqr(rests, axis=1), 1.4826 * mad],
        rtol=1e-9,
    )


@pytest.mark.parametrize("seed", range(6))
def test_best_stretch_equals_kadane_and_keeps_its_bound(seed):
    gains = np.random.default_rng(seed).normal(-0.002 * seed**2, 1, 100_000)
    best = running = 0.0
    for gain in gains.tolist():
        running = max(0.0, running + gain)
        best = max(best, running)
    start, stop, found = max_subarray(gains)
    assert (found, gains[start:stop].sum()) == pytest.approx((best, best))
    assert best <= max_subarray_bound(chunk_sums(gains)) < best + 50


@pytest.mark.parametrize("shape", [(2, 2), (2, 3), (4, 4), (3, 300)])
@pytest.mark.parametrize("link", [0, 0.05])
def test_association_equals_scipy(shape, link):
    rng = np.random.default_rng(0)
    left, right = (rng.integers(size, size=20_000) for size in shape)
    found = chi_square_test(left, np.where(rng.random(20_000) < link, left, right))
    expected = stats.chi2_contingency(found.table, correction=False).pvalue
    assert found.p_value == pytest.approx(expected, rel=1e-9, abs=0)


def test_text_hashes_depend_on_the_text_alone():
    texts = ["", "a", "a\0", "é" * 4, "12345678", "123456789", "x" * 200, "x" * 199 + "y"]
    together = text_hashes(pa.array(["before", *texts], pa.large_string())[1:]).tolist()
    assert together == [text_hashes(pa.array([text], pa.large_string()))[0] for text in texts]
    assert len(set(together)) == len(texts)


def test_robust_distances_ignore_row_order_in_a_degenerate_table():
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.geomspace(0.05, 20, 20), (120, 20)) * rng.lognormal(size=20)
    order = rng.permutation(len(rows))
    shuffled = dq.RobustMahalanobis().detect(rows[order]).scores
    assert shuffled == pytest.approx(dq.RobustMahalanobis().detect(rows).scores[order], rel=1e-4)
