"""Critical values of the classical outlier tests."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints
from dq_outliers.numerics.sequential_esd import Side

_SIMULATED_VALUES = 4_000_000


def grubbs_critical(size: Ints, tail: Floats | float) -> Floats:
    """Grubbs's G, and Thompson's tau, for the upper `tail` point of t on size - 2 degrees."""
    from scipy.special import stdtrit

    t = -stdtrit(size - 2, tail)
    critical: Floats = (size - 1) / np.sqrt(size * (1 + (size - 2) / t**2))
    return critical


@lru_cache(maxsize=4096)
def esd_inflation(size: int, steps: int, alpha: float) -> float:
    """How far Rosner's critical values must rise for a small sample to hold `alpha`.

    His approximation is good while some 25 values remain (Rosner 1983).
    """
    if steps == 1 or size - steps >= 25 or size > 100:
        return 1.0
    samples = np.random.default_rng(0).normal(size=(20_000, size))
    sizes = size - np.arange(steps)
    worst = np.zeros(len(samples))
    for left, critical in zip(sizes, grubbs_critical(sizes, alpha / (2 * sizes)), strict=True):
        kept = samples[:, :left]
        distance = np.abs(kept - kept.mean(axis=1, keepdims=True))
        worst = np.maximum(worst, distance.max(axis=1) / kept.std(axis=1, ddof=1) / critical)
        kept[np.arange(len(kept)), distance.argmax(axis=1)] = kept[:, -1]
    return max(1.0, float(np.quantile(worst, 1 - alpha)))


@lru_cache(maxsize=4096)
def tietjen_moore(size: int, k: int, alpha: float, side: Side) -> float:
    """The lower `alpha` point of E, from a seeded simulation whose cost is bounded by k."""
    rng = np.random.default_rng(0)
    whole = size <= max(100, 6 * k)
    width = size if whole else 2 * k
    trials = int(np.clip(_SIMULATED_VALUES // width, 2_000, 200_000 if size <= 100 else 20_000))
    batch = max(1, 500_000 // width)
    simulate = _whole_samples if whole else _tails_of_samples
    ratios = []
    for _ in range(-(-trials // batch)):
        ends, total, squares = simulate(rng, min(batch, trials), size, k)
        if side == "both":
            order = np.argpartition(np.abs(ends - (total / size)[:, None]), k, axis=1)
            suspects = np.take_along_axis(ends, order[:, k:], axis=1)
        else:
            suspects = ends[:, :k]
        # Standard normal values have no offset, so sums of squares are safe here.
        rest = (
            squares - (suspects**2).sum(axis=1) - (total - suspects.sum(axis=1)) ** 2 / (size - k)
        )
        ratios.append(rest / (squares - total**2 / size))
    return float(np.quantile(np.concatenate(ratios), alpha))


def _whole_samples(
    rng: np.random.Generator, trials: int, size: int, k: int
) -> tuple[Floats, Floats, Floats]:
    samples = np.sort(rng.normal(size=(trials, size)), axis=1)
    ends = np.hstack([samples[:, :k], samples[:, -k:]])
    return ends, samples.sum(axis=1), np.einsum("ij,ij->i", samples, samples)


def _tails_of_samples(
    rng: np.random.Generator, trials: int, size: int, k: int
) -> tuple[Floats, Floats, Floats]:
    """Draw the k values at each end exactly, and the sums of the rest from their limit law."""
    from scipy.special import ndtri

    spacings = rng.exponential(size=(2, trials, k)).cumsum(axis=2)
    shares = (
        spacings
        / (spacings[:, :, -1].sum(axis=0) + rng.gamma(size + 1 - 2 * k, size=trials))[:, None]
    )
    low, high = ndtri(shares[0]), -ndtri(shares[1])
    cuts = np.stack([low[:, -1], high[:, -1]])
    density = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi) / (1 - shares[:, :, -1].sum(axis=0))
    edge = [-np.diff(cuts**power * density, axis=0)[0] for power in (0, 1, 3)]
    first, second = edge[0], 1 + edge[1]
    fourth = 3 * second + edge[2]
    inner = size - 2 * k
    ends = np.hstack([low, high])
    total = rng.normal(inner * first, np.sqrt(inner * (second - first**2)))
    spread = (fourth - second**2) / second
    squares = rng.gamma(inner * second / spread, spread)
    return ends, total + ends.sum(axis=1), squares + (ends**2).sum(axis=1)
