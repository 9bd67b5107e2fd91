"""Long tables take other paths, in blocks and on threads. They must give the plain answer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers.engines.memory import column
from dq_outliers.engines.memory.blocks import BLOCK
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.statistics import TopValues
from tests.helpers import flagged, orders, result

LONG = 2 * BLOCK + 777


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["real", "colliding"])
def text_hashes(request, monkeypatch):
    """Hashes only sieve, so even very bad ones must change no answer."""
    if request.param == "colliding":
        real = column.text_hashes
        monkeypatch.setattr(column, "text_hashes", lambda text: real(text) >> 54 << 54)


def words(rng, kinds):
    text = "word " + pd.Series(rng.integers(kinds, size=LONG)).astype(str)
    return text.mask(rng.random(LONG) < 0.01)


@pytest.mark.parametrize("groups", [3, 5000, 100_000])
def test_hampel_by_group_equals_pandas(rng, groups):
    x = pd.Series(rng.standard_t(3, LONG)).mask(rng.random(LONG) < 0.1)
    g = rng.integers(groups, size=LONG) ** 2 // groups
    apart = (x - x.groupby(g).transform("median")).abs()
    past = apart > 3 * 1.4826 * apart.groupby(g).transform("median") * (1 + 1e-9)
    judged = x.groupby(g).transform("count") >= 3
    found = result(dq.Hampel(by="g"), {"x": x, "g": g})
    assert sorted(found.rows) == np.flatnonzero(past & judged).tolist()


@pytest.mark.parametrize("window", [5, 11, 15, 17])
def test_rolling_hampel_across_blocks(rng, window):
    values = rng.standard_t(2, 70_000)
    windows = np.lib.stride_tricks.sliding_window_view(values, window)
    windows = windows[np.clip(np.arange(len(values)) - window // 2, 0, len(windows) - 1)]
    medians = np.median(windows, axis=1)
    scores = abs(values - medians) / 1.4826 / np.median(abs(windows - medians[:, None]), axis=1)
    found = dq.RollingHampel(window=window).detect(values)
    assert found.mask.tolist() == (scores > 3).tolist()
    assert found.scores == pytest.approx(scores)


@pytest.mark.parametrize("rule", [dq.Grubbs(alpha=0.001), dq.GeneralizedESD(alpha=0.001)], ids=repr)
@pytest.mark.parametrize("signs", [[1], [-1], [1, -1]])
def test_peeling_through_many_rounds(rng, rule, signs):
    values = rng.normal(size=LONG)
    values[:20_000] = rng.choice(signs, 20_000) * 10 * np.exp(rng.exponential(1.5, 20_000))
    assert flagged(rule, values) == list(range(20_000))


@pytest.mark.parametrize("rule", [dq.Mahalanobis, dq.RobustMahalanobis])
def test_ellipsoids_with_gaps_and_many_outliers(rng, rule):
    rows = rng.normal(size=(LONG, 3))
    rows[:9000] = rng.choice([-1, 1], (9000, 3)) * 8 * np.exp(rng.exponential(size=(9000, 3)))
    rows[9000::50, 1], rows[-1, 0] = np.nan, np.inf
    assert flagged(rule(alpha=0.001), rows) == [*range(9000), LONG - 1]


@pytest.mark.parametrize("keys", [20, LONG // 3])
def test_key_mismatch_equals_pandas(rng, keys, text_hashes):
    key = pd.Series(rng.integers(keys, size=LONG))
    odd = rng.random(LONG) < (0.02 if keys > 20 else 0.999)
    text = ("word " + key.astype(str)).mask(odd, words(rng, LONG))
    frame = pd.DataFrame({"key": key, "text": text, "number": text.str[5:].astype(float)})
    support = frame.groupby(["key", "text"])["key"].transform("size")
    leads = support == support.groupby(key).transform("max")
    is_tied = text.where(leads).groupby(key).transform("nunique") > 1
    expected = np.flatnonzero(text.notna() & (~leads | is_tied)).tolist()
    for name in ("text", "number"):
        assert sorted(result(dq.KeyMismatch(key="key", columns=name), frame).rows) == expected


@pytest.mark.parametrize("columns", [["text"], ["number"], ["few", "text"], ["few"]])
def test_duplicate_rows_equal_pandas(rng, columns, text_hashes):
    frame = pd.DataFrame(
        {
            "text": words(rng, 20 * LONG),
            "number": rng.integers(-10 * LONG, 10 * LONG, LONG) / 2,
            "few": rng.integers(9, size=LONG),
        }
    )
    found = result(dq.DuplicateRows(columns=columns), frame)
    assert sorted(found.rows) == np.flatnonzero(frame.duplicated(columns)).tolist()


def test_commonest_text_equals_pandas(rng, text_hashes):
    text = words(rng, 10 * LONG)
    text[:300], text[300:400] = "often", "less often"
    found = MemoryTable(text.to_frame("text")).get(TopValues("text", 5))[0]
    assert found[:2] == [("often", 300), ("less often", 100)]
    assert [count for _, count in found] == text.value_counts()[:5].tolist()


def test_faults_are_found_where_blocks_meet():
    frame = orders(LONG).drop(columns=["day", "region"]).astype(float)
    slipped, slid = frame.copy(), frame.copy()
    slipped.loc[BLOCK - 20 :, "minutes"] = frame["minutes"].shift()
    assert result(dq.SlippedColumns(), slipped).evidence["slips"][0]["first_row"] == BLOCK - 20
    rows = list(range(BLOCK - 20, BLOCK + 20))
    slid.iloc[rows, 2:] = frame.iloc[rows, 2:].shift(-1, axis=1)
    assert sorted(result(dq.MisalignedRows(), slid).rows) == rows


@pytest.fixture(scope="module")
def million():
    frame = orders(1_000_000).drop(columns="region")
    return frame.assign(kg=frame["kg"].mask(frame["id"] % 5 == 0))


def peak(suite, frame):
    suite.validate(frame[:1000])
    tracemalloc.start()
    try:
        assert suite.validate(frame).status != "error"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def one_thread(monkeypatch):
    monkeypatch.setattr("dq_outliers.engines.memory.threads.THREADS", 1)


@pytest.mark.parametrize(
    "rule",
    [
        dq.Hampel(),
        dq.Hampel(by="items"),
        dq.Boxplot(variant="adjusted"),
        dq.FragileScale(),
        dq.GeneralizedESD(),
        dq.Outliers(),
        dq.RollingHampel(),
    ],
    ids=repr,
)
def test_a_column_rule_needs_three_columns_at_most(million, one_thread, rule):
    suite = dq.Suite([rule.model_copy(update={"columns": ["kg", "amount"]})])
    assert peak(suite, million) < 3 * million["kg"].nbytes


def test_a_suite_needs_less_than_the_table(million, one_thread):
    rules = [*dq.default_suite().rules, dq.Mahalanobis(columns=["km", "kg", "fuel"])]
    assert peak(dq.Suite(rules), million) < million.memory_usage().sum()
