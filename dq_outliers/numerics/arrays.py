"""Array types, and passes over long arrays in blocks that stay in the processor's cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers.numerics.chunks import CHUNK, chunks, position_type, search_chunks

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Reader = Callable[[slice | Ints], Floats]
"""Gives the values at some positions. NaN stands for a value that takes no part."""

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class LazyArray:
    """Stands in for a long array that is cheaper to compute again than to keep."""

    read: Reader
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self.read(rows)


def true_positions(mask: Bools) -> Ints:
    """Like `flatnonzero`, in half the memory."""
    return search_chunks(mask.__getitem__, len(mask))


def finite_values(read: Reader, length: int) -> Floats:
    """A copy that the caller may sort or change."""
    values, count = np.empty(length), 0
    for block in chunks(length):
        part = read(block)
        if not (finite := np.isfinite(part)).all():
            part = part.take(np.flatnonzero(finite))
        values[count : count + len(part)] = part
        count += len(part)
    return values[:count]


def count_codes(codes: Ints, kinds: int) -> Ints:
    """Like `bincount`, which would first copy all the codes to 64 bits."""
    counts = np.zeros(kinds, int)
    for block in chunks(len(codes), max(CHUNK, kinds)):
        counts += np.bincount(codes[block], minlength=kinds)
    return counts


def sorted_value_counts(ordered: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values of an ascending array, written over its start, and their counts."""
    is_last = np.ones(len(ordered), bool)
    np.not_equal(ordered[:-1], ordered[1:], out=is_last[:-1])
    if is_last.all():
        return ordered, np.broadcast_to(np.int32(1), len(ordered))
    counts = np.empty(np.count_nonzero(is_last), position_type(len(ordered)))
    done, before = 0, -1
    for block in chunks(len(ordered)):
        if len(lasts := np.flatnonzero(is_last[block]) + block.start):
            here = slice(done, done + len(lasts))
            ordered[here], counts[here] = ordered[lasts], np.diff(lasts, prepend=before)
            done, before = here.stop, lasts[-1]
    return ordered[:done], counts


@lru_cache(maxsize=16)
def _stratified(length: int, most: int) -> Ints:
    rng, positions = np.random.default_rng(0), np.empty(most, position_type(length))
    for block in chunks(most, CHUNK // 4):
        edges = np.arange(block.start, block.stop + 1) * length // most
        positions[block] = edges[:-1] + (rng.random(len(edges) - 1) * np.diff(edges)).astype(int)
    positions.flags.writeable = False
    return np.asarray(positions)


def sample_positions(length: int, most: int) -> Ints:
    """All positions, or a seeded sample with one from each of `most` equal stretches."""
    if length <= most:
        return np.arange(length)
    return (_stratified if most <= 50_000 else _stratified.__wrapped__)(length, most)


def original_positions(gaps: Ints, places: Ints) -> Ints:
    """Where the values at some places stood before the ascending `gaps` were taken out."""
    if not len(gaps):
        return places
    before = gaps - np.arange(len(gaps), dtype=gaps.dtype)
    return places + np.searchsorted(before, places, "right").astype(places.dtype)


def true_runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each unbroken run of True starts, and where it stops (exclusive)."""
    edges = true_positions(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def nearest_quantiles(ordered: Floats, shares: Sequence[float]) -> Floats:
    values: Floats = ordered[np.round(np.multiply(shares, len(ordered) - 1)).astype(int)]
    return values


def top_positions(given: Floats | Ints | LazyArray, most: int) -> Ints:
    """The positions of the greatest values, greatest first. Equal values keep their order."""
    if len(given) > (size := max(CHUNK // 2, 4 * most)):
        among = np.concatenate(
            [top_positions(given[block], most) + block.start for block in chunks(len(given), size)]
        )
        return among[top_positions(given[among], most)]
    values = given[:]
    if not 0 < most < len(values):
        return np.argsort(-values, kind="stable")[:most]
    least = np.partition(values, -most)[-most]
    among = np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)[:most]])
    return among[np.argsort(-values[among], kind="stable")[:most]]


def next_above(values: Floats) -> Floats:
    """A bound that turns "less than" into "at most". Some engines refuse the very next float after 0."""
    return np.where(values == 0, np.finfo(float).tiny, np.nextafter(values, np.inf))


def decimal_places(values: Floats) -> int | None:
    """To how many places the values were rounded, going by a spread of them."""
    some = values[:: max(1, len(values) // 20_000)]
    for places in range(7):
        # A glance settles most of the places, at a fraction of the cost.
        if all((abs(v.round(places) - v) <= 1e-12 * abs(v)).all() for v in (some[::100], some)):
            return places
    return None
