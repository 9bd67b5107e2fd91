"""Learned rules are fitted from a summary of each batch."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import dq_outliers as dq
from dq_outliers.engines.opening import open_table
from dq_outliers.history.baseline import Baseline
from dq_outliers.learning.suggest import summarise_batch
from dq_outliers.numerics.quantile_sketch import QuantileSketch, pooled_values, sketch_ranks
from dq_outliers.rules.learning import learned_rules
from tests.engines import everywhere
from tests.helpers import orders


def summary(table):
    return summarise_batch(open_table(table), learned_rules())


def sketch_of(values):
    return QuantileSketch(len(values), np.sort(values)[sketch_ranks(len(values))])


def test_no_batch_is_kept_while_the_next_is_read():
    alive = []

    def batches():
        for seed in range(5):
            gc.collect()
            assert not any(batch() is not None for batch in alive[:-1])
            table = orders(500, seed)
            alive.append(weakref.ref(table))
            yield table

    assert dq.suggest(batches()).validate(orders(500, 6)).status == "pass"
    assert len(alive) == 5


def test_a_summary_hardly_grows_with_the_rows():
    small, large = (len(pickle.dumps(summary(orders(size)))) for size in (100_000, 800_000))
    assert large < 1.25 * small


def test_rules_are_fitted_from_the_summaries_alone():
    summaries = [summary(orders(500, seed)) for seed in range(3)]
    with np.errstate(all="ignore"):
        fitted, from_copies = (
            [one.rule for rule in learned_rules() for one in rule.learn(Baseline(given), 1e-4)]
            for given in (summaries, pickle.loads(pickle.dumps(summaries)))
        )
    assert fitted == from_copies
    assert {rule.name for rule in fitted} >= {"range", "usual_levels", "usual_relation"}


@everywhere
def test_an_engine_learns_the_rules_that_pandas_does(load):
    batches = [orders(600, seed).drop(columns="id") for seed in range(3)]
    for batch in batches:
        batch.loc[::9, "kg"] = np.nan
    learned, expected = (
        [rule for rule in dq.suggest(given).rules if rule.execution == "pushdown"]
        for given in ([load(batch) for batch in batches], batches)
    )
    assert learned == expected


@pytest.mark.parametrize("size", [1, 200, 258, 5000, 300_000])
def test_a_sketch_places_every_share_closely_and_the_tails_more_so(size):
    values = np.sort(np.random.default_rng(0).lognormal(size=size))
    sketch, levels = sketch_of(values), np.linspace(0, 1, 101)
    found = np.searchsorted(values, sketch.quantiles(levels))
    assert np.abs(found - levels * (size - 1)).max() <= size / 500 + 1
    assert (found[0], found[-1]) == (0, size - 1)
    counted, true = sketch.count_below(values), np.arange(size)
    nearest_end = np.minimum(true, size - true)
    assert np.all(np.abs(counted - true) <= np.minimum(size / 256, 0.2 * nearest_end) + 1)


def test_pooled_sketches_weigh_each_batch_by_its_size():
    rng = np.random.default_rng(0)
    samples = [rng.normal(0, 1, 450_000), rng.normal(10, 1, 50_000)]
    levels = [0, 0.1, 0.5, 0.85, 0.95, 1]
    pooled = pooled_values([sketch_of(sample) for sample in samples])
    expected = np.quantile(np.concatenate(samples), levels)
    assert np.quantile(pooled, levels) == pytest.approx(expected, abs=0.03)
