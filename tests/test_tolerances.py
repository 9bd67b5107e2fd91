"""How much a learned suite lets through. The margins come from sampling theory."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dq_outliers as dq
from tests.helpers import orders, result


def normal_scores(size):
    """A standard normal sample without sampling error, in a shuffled order."""
    return np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(size) + 0.5) / size))


def with_gaps(size, share):
    """A column of which exactly this share is missing."""
    rng = np.random.default_rng(0)
    is_missing = rng.permutation(size) < round(share * size)
    return pd.DataFrame({"x": np.where(is_missing, np.nan, rng.normal(size=size))})


def alphas(suite):
    return np.array([rule.alpha for rule in suite.rules if hasattr(rule, "alpha")])


def test_each_alpha_is_in_proportion_to_the_false_alarm_budget():
    strict, loose = (alphas(dq.suggest(orders(), false_alarms=one)) for one in (0.001, 0.1))
    assert len(strict) == len(loose) > 0
    # Wide enough for alphas that are written with one significant digit.
    assert ((loose > 50 * strict) & (loose < 200 * strict)).all()


@pytest.mark.parametrize("budget", [0.0001, 0.01, 0.3])
def test_the_alphas_add_up_to_about_the_false_alarm_budget(budget):
    suite = dq.suggest(with_gaps(2000, 0.1), false_alarms=budget)
    assert budget / 2 < alphas(suite).sum() < 1.5 * budget


@pytest.mark.parametrize(("budget", "status"), [(0.2, "fail"), (1e-6, "pass")])
def test_the_false_alarm_budget_decides_a_borderline_batch(budget, status):
    chance = stats.fisher_exact([[130, 870], [90, 910]], alternative="greater").pvalue
    assert 1000 * 1e-6 < chance < 0.2 / 50
    suite = dq.suggest(with_gaps(1000, 0.09), false_alarms=budget)
    assert suite.validate(with_gaps(1000, 0.13)).status == status


@pytest.mark.parametrize(
    ("deviations", "status"), [(-8, "fail"), (-2.5, "pass"), (2.5, "pass"), (8, "fail")]
)
def test_a_shift_is_judged_by_how_much_the_levels_of_good_batches_differ(deviations, status):
    """With 30 batches, Student's t gives 2.5 deviations a chance of 1%, and 8 one below 1e-8."""
    between, rng = 0.15, np.random.default_rng(0)

    def batch(level):
        return pd.DataFrame({"x": rng.normal(level, 1, 4000)})

    suite = dq.suggest([batch(level) for level in between * normal_scores(30)])
    assert suite.validate(batch(deviations * between)).status == status


@pytest.mark.parametrize(("deviations", "status"), [(2.5, "pass"), (8, "fail")])
def test_gaps_are_judged_by_how_much_the_shares_of_good_batches_differ(deviations, status):
    usual, between = 0.2, 0.02
    suite = dq.suggest([with_gaps(4000, usual + between * score) for score in normal_scores(30)])
    assert suite.validate(with_gaps(4000, usual + deviations * between)).status == status


@pytest.mark.parametrize(("factor", "status"), [(1.02, "pass"), (1.5, "fail")])
def test_a_share_is_never_trusted_to_a_fiftieth_of_itself(factor, status):
    """Not even when so many rows make the change certain."""
    size, usual = 2_000_000, 0.2
    assert stats.binom.sf(1.02 * usual * size, size, usual) < 1e-40
    rule = dq.UsualMissing(share=usual, weight=10**9)
    assert result(rule, with_gaps(size, factor * usual)).status == status


@pytest.mark.parametrize(("factor", "status"), [(1.02, "pass"), (1.5, "fail")])
def test_a_suite_learned_from_a_huge_batch_ignores_a_slight_change_of_a_share(factor, status):
    suite = dq.suggest(with_gaps(1_000_000, 0.4))
    assert suite.validate(with_gaps(1_000_000, factor * 0.4)).status == status
