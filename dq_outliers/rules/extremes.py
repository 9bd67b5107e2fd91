"""Tests that remove a sample's most extreme values. Their verdict, too, is two fences."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.types import Units
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.critical import grubbs_critical
from dq_outliers.numerics.sequential_esd import Side, Steps, Tails, remove_extremes
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Alpha

_STEPS_IN_EVIDENCE = 50
_GROUPS_WITH_STEPS = 100


class Removed(NamedTuple):
    """How many values go from each end, and how many deviations the rest may reach."""

    low: int
    high: int
    reach: float
    evidence: dict[str, Any]


class Round(NamedTuple):
    """Some steps of a test, and how many came before them: in all, and from the top."""

    steps: Steps
    statistic: Floats
    past: Bools
    before: int
    high_before: int


class ExtremesTest(FenceDetector):
    assumes_normality = True

    alpha: Alpha = 0.05

    @abstractmethod
    def first_depth(self, size: int) -> int:
        """How many values at each end to look at first."""

    @abstractmethod
    def test(self, tails: Tails, depth: int, units: Units) -> Removed | None:
        """The verdict, or None if it takes more than `depth` values from each end."""

    def tested_side(self) -> Side:
        return "both"

    def clear(self, values: Numbers) -> Floats:
        """For groups that plainly have no outlier, their reach in deviations. NaN for the rest."""
        return np.full(len(values.count), np.nan)

    def fences(self, values: Numbers) -> Fences:
        table = np.full((4, len(values.count)), np.nan)
        if len(values.count) > _GROUPS_WITH_STEPS:
            (mean, deviation), reach = values.moments(), self.clear(values)
            table[:] = mean - reach * deviation, mean + reach * deviation, mean, deviation
        waiting = np.flatnonzero(
            (values.count >= self.fewest_values()) & np.isnan(table[0])
        ).tolist()
        depth, details = self.first_depth(int(values.count.max())), {}
        splits_tie = np.zeros((2, len(values.count)), bool)
        while waiting:
            tails = values.tails(depth + 1)
            for group in waiting:
                at_hand = depth if tails[group].core.size else int(values.count[group])
                if removed := self.test(tails[group], at_hand, values.units):
                    table[:, group], splits_tie[:, group] = _separating(tails[group], removed)
                    details[group] = removed.evidence
            waiting, depth = [group for group in waiting if group not in details], depth * 6
        for side in np.flatnonzero(splits_tie.any(axis=1)).tolist():
            table[side] = np.where(
                splits_tie[side], _inside_of(values, table[side], side), table[side]
            )
        if self.tested_side() != "both":
            table[int(self.tested_side() == "low")] = (
                np.inf if self.tested_side() == "low" else -np.inf
            )
        return Fences(table[0], table[1], table[2], table[3], details=details)


def _separating(tails: Tails, removed: Removed) -> tuple[list[float], list[bool]]:
    """Fences with the removed values outside and the others inside, then the mean and deviation.

    Beside them: whether each fence stands on a value of which only some copies were removed.
    """
    rest, ends = tails.without(removed.low, removed.high), tails.ends
    deviation = rest.root / np.sqrt(max(rest.size - 1, 1))
    fences, ties = [], []
    for sign, count, inward in ((-1, removed.low, ends), (1, removed.high, ends[::-1])):
        fence = max(sign * rest.mean + removed.reach * deviation, kept := sign * inward[count])
        if count and fence >= (nearest := sign * inward[count - 1]):
            fence = nearest / 2 + kept / 2
        fences.append(sign * fence)
        ties.append(bool(count and inward[count] == inward[count - 1]))
    return [*fences, rest.mean, deviation], ties


def _inside_of(values: Numbers, fence: Floats, side: int) -> Floats:
    """Halfway to the next value inward, so that equal values are flagged together."""
    endless = np.full_like(fence, np.inf)
    inner = (values.between(-endless, fence) if side else values.between(fence, endless)).summary()
    following = inner.high if side else inner.low
    return np.where(inner.finite > 0, fence / 2 + following / 2, fence)


class DeviateTest(ExtremesTest):
    """Compares the furthest value's distance from the mean, in deviations, with a critical value."""

    @abstractmethod
    def level(self, size: Ints) -> Floats | float:
        """The upper tail of Student's t at which a sample of this size is tested."""

    def critical(self, size: Ints) -> Floats:
        return grubbs_critical(size, self.level(size))

    def rounds(
        self, tails: Tails, steps: int, units: Units, factor: float = 1.0
    ) -> Iterator[Round]:
        """The steps, a round at a time, against critical values that are raised by a `factor`."""
        before = high_before = 0
        for some in remove_extremes(tails, steps, self.tested_side()):
            spread = some.deviation > units.type.rounding_tolerance * np.abs(some.mean) / np.sqrt(
                some.size
            )
            statistic = np.where(spread, np.abs(some.value - some.mean) / some.deviation, 0)
            yield Round(
                some, statistic, self._past(statistic, some.size, factor), before, high_before
            )
            before, high_before = before + len(statistic), high_before + int(some.from_top.sum())

    def _past(self, statistic: Floats, size: Ints, factor: float) -> Bools:
        """Critical values fall with the size, so only statistics between the two ends are in doubt."""
        highest, lowest = self.critical(size[[0, -1]]) * factor
        past: Bools = statistic > highest
        doubt = np.flatnonzero(~past & (statistic > lowest))
        past[doubt] = statistic[doubt] > self.critical(size[doubt]) * factor
        return past

    def removed(self, first: Round, last: Round, taken: int, shown: int, units: Units) -> Removed:
        """Every step goes up to the `last` round, and of that one as many as are `taken`."""
        steps, count = first.steps, last.before + taken
        shown = min(shown, _STEPS_IN_EVIDENCE)
        critical = self.critical(np.append(steps.size[:shown], max(steps.size[0] - count, 3)))
        listed = [
            {"value": units.restore(value), "statistic": found, "critical": limit}
            for value, found, limit in zip(
                steps.value[:shown].tolist(),
                first.statistic[:shown].tolist(),
                critical.tolist(),
                strict=False,
            )
        ]
        high = last.high_before + int(last.steps.from_top[:taken].sum())
        evidence = {
            "statistic": float(first.statistic[0]),
            "critical": float(critical[0]),
            "steps": listed,
        }
        return Removed(count - high, high, float(critical[-1]), evidence)


class RepeatedTest(DeviateTest):
    """Removes the furthest value while it is significant."""

    def first_depth(self, size: int) -> int:
        return 32 + size // 80

    def clear(self, values: Numbers) -> Floats:
        (mean, deviation), (count, _, low, high) = values.moments(), values.summary()
        sizes, place = np.unique(np.maximum(count, 3), return_inverse=True)
        critical = self.critical(sizes)[place]
        return np.where(
            np.maximum(high - mean, mean - low) < critical * deviation, critical, np.nan
        )

    def test(self, tails: Tails, depth: int, units: Units) -> Removed | None:
        most = tails.core.size + len(tails.ends) - 2
        rounds = self.rounds(tails, min(depth, most), units)
        first = last = next(rounds)
        while last.past.all() and (following := next(rounds, None)):
            last = following
        taken = int(np.append(last.past, False).argmin())
        if (count := last.before + taken) == depth < most:
            return None
        return self.removed(first, last, taken, min(count + 1, most), units)
