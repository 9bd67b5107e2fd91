"""Critical values of the classical outlier tests: Grubbs, Thompson, Rosner and Tietjen-Moore."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.sequential_esd import Side

_ROSNER_MIN_REMAINING = 25
"""Rosner's approximation is good while about this many values remain (Rosner 1983)."""
_SMALL_SAMPLE = 100
"""Samples up to this size are simulated in full. Higher is more exact, and slower."""
_ESD_TRIALS = 20_000
"""Simulated samples behind `esd_inflation`. More reduce its Monte Carlo error, and take longer."""

_SIMULATED_VALUES = 4_000_000
"""The budget of random values for one Tietjen-Moore critical value: time against Monte Carlo error."""
_MIN_TRIALS = 2_000
"""Simulated even when over budget. Fewer would leave too few below a small `alpha`."""
_MAX_TRIALS_SMALL_SAMPLE, _MAX_TRIALS_LARGE_SAMPLE = 200_000, 20_000
"""Limits that apply even within the budget. Higher reduces Monte Carlo error, and takes longer."""
_VALUES_PER_BATCH = 500_000
"""Random values held at once. More use more memory; fewer, more Python calls."""
_MAX_SIZE_PER_SUSPECT = 6
"""Samples up to this multiple of k are also simulated in full. Lower leaves too few values between
the tails for their sums to follow the limit distribution; higher is slower."""


def grubbs_critical(size: Ints, tail_probability: Floats | float) -> Floats:
    """The critical value of Grubbs's G, which is also Thompson's tau.

    It is (n - 1) / sqrt(n) * sqrt(t^2 / (n - 2 + t^2)), where t is the upper `tail_probability`
    point of Student's t on n - 2 degrees of freedom.
    """
    from scipy.special import stdtrit

    t = -stdtrit(size - 2, tail_probability)
    critical: Floats = (size - 1) / np.sqrt(size * (1 + (size - 2) / t**2))
    return critical


@lru_cache(maxsize=4096)
def esd_inflation(size: int, steps: int, alpha: float) -> float:
    """The factor on Rosner's critical values that holds a small sample's false-alarm rate to `alpha`.

    This correction is our own. It comes from a seeded simulation of normal samples.
    """
    if steps == 1 or size - steps >= _ROSNER_MIN_REMAINING or size > _SMALL_SAMPLE:
        return 1.0
    samples = np.random.default_rng(0).normal(size=(_ESD_TRIALS, size))
    sizes = size - np.arange(steps)
    max_ratio = np.zeros(len(samples))
    for remaining, critical in zip(sizes, grubbs_critical(sizes, alpha / (2 * sizes)), strict=True):
        kept = samples[:, :remaining]
        distance = np.abs(kept - kept.mean(axis=1, keepdims=True))
        statistic = distance.max(axis=1) / kept.std(axis=1, ddof=1)
        max_ratio = np.maximum(max_ratio, statistic / critical)
        # The last value takes the place of the extreme, which the next step then leaves out.
        kept[np.arange(len(kept)), distance.argmax(axis=1)] = kept[:, -1]
    return max(1.0, float(np.quantile(max_ratio, 1 - alpha)))


class _NormalSamples(NamedTuple):
    """Simulated standard normal samples, one in each row, reduced to what the statistic needs."""

    extremes: Floats
    """The k lowest values, then the k highest."""
    total: Floats
    sum_of_squares: Floats


@lru_cache(maxsize=4096)
def tietjen_moore(size: int, k: int, alpha: float, side: Side) -> float:
    """The lower `alpha` point of the Tietjen-Moore statistic E for `k` suspects.

    It comes from a seeded simulation whose cost depends on `k`, and does not grow with `size`.
    """
    if size <= max(_SMALL_SAMPLE, _MAX_SIZE_PER_SUSPECT * k):
        simulate, values_per_trial = _simulate_in_full, size
    else:
        simulate, values_per_trial = _simulate_tails, 2 * k
    max_trials = _MAX_TRIALS_SMALL_SAMPLE if size <= _SMALL_SAMPLE else _MAX_TRIALS_LARGE_SAMPLE
    trials = int(np.clip(_SIMULATED_VALUES // values_per_trial, _MIN_TRIALS, max_trials))
    batch = min(max(1, _VALUES_PER_BATCH // values_per_trial), trials)
    rng = np.random.default_rng(0)
    statistics = [
        _tietjen_moore_statistic(simulate(rng, batch, size, k), size, k, side)
        for _ in range(math.ceil(trials / batch))
    ]
    return float(np.quantile(np.concatenate(statistics), alpha))


def _tietjen_moore_statistic(samples: _NormalSamples, size: int, k: int, side: Side) -> Floats:
    """E: the sum of squared deviations without the k suspects, over that of the whole sample."""
    extremes, total, squares = samples
    if side == "both":
        order = np.argpartition(np.abs(extremes - (total / size)[:, None]), k, axis=1)
        suspects = np.take_along_axis(extremes, order[:, k:], axis=1)
    else:
        suspects = extremes[:, :k]  # by symmetry, the low side serves for either
    # Standard normal values have no offset, so raw sums of squares lose no precision here.
    rest = squares - (suspects**2).sum(axis=1) - (total - suspects.sum(axis=1)) ** 2 / (size - k)
    return np.asarray(rest / (squares - total**2 / size))


def _simulate_in_full(rng: np.random.Generator, trials: int, size: int, k: int) -> _NormalSamples:
    samples = np.sort(rng.normal(size=(trials, size)), axis=1)
    extremes = np.hstack([samples[:, :k], samples[:, -k:]])
    return _NormalSamples(extremes, samples.sum(axis=1), np.einsum("ij,ij->i", samples, samples))


def _simulate_tails(rng: np.random.Generator, trials: int, size: int, k: int) -> _NormalSamples:
    """Draw the k values at each end exactly, and the sums of the rest from limit distributions."""
    from scipy.special import ndtri

    # Uniform order statistics are cumulative sums of exponentials, divided by the sum of n + 1.
    spacings = rng.exponential(size=(2, trials, k)).cumsum(axis=2)
    all_spacings = spacings[:, :, -1].sum(axis=0) + rng.gamma(size + 1 - 2 * k, size=trials)
    tail_levels = spacings / all_spacings[:, None]
    low, high = ndtri(tail_levels[0]), -ndtri(tail_levels[1])

    # The other values are normal, truncated at the innermost extremes. These are their moments.
    limits = np.stack([low[:, -1], high[:, -1]])
    mass_between = 1 - tail_levels[:, :, -1].sum(axis=0)
    density = np.exp(-(limits**2) / 2) / np.sqrt(2 * np.pi) / mass_between

    def boundary_term(power: int) -> Floats:
        return np.asarray(-np.diff(limits**power * density, axis=0)[0])

    first = boundary_term(0)
    second = 1 + boundary_term(1)
    fourth = 3 * second + boundary_term(3)

    # Their sum is drawn as normal and their sum of squares as gamma, matching mean and variance.
    inner_size = size - 2 * k
    total = rng.normal(inner_size * first, np.sqrt(inner_size * (second - first**2)))
    gamma_scale = (fourth - second**2) / second
    squares = rng.gamma(inner_size * second / gamma_scale, gamma_scale)
    extremes = np.hstack([low, high])
    return _NormalSamples(
        extremes, total + extremes.sum(axis=1), squares + (extremes**2).sum(axis=1)
    )
