"""Array types, and array routines that work in chunks to keep temporary arrays small."""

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
"""Returns the values at the given positions, with NaN for those to be ignored."""

EPSILON = float(np.finfo(float).eps)

_MAX_CACHED_SAMPLE = 50_000
"""Samples of positions up to this size are cached. Higher saves redrawing, and holds more memory."""
_MAX_DECIMAL_PLACES = 6
"""Higher recognises finer rounding, but large unrounded values begin to pass for rounded."""
_DECIMAL_SAMPLE = 20_000
"""Values examined for their decimal places. Fewer are faster, and can miss a rare finer value."""
_DECIMAL_TOLERANCE = 1e-12
"""The relative error allowed in a rounded value. Lower, and earlier arithmetic hides the rounding."""


@dataclass(frozen=True)
class LazyArray:
    """An array whose values are computed on each access, and never stored whole."""

    read: Reader
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self.read(rows)


def true_positions(mask: Bools) -> Ints:
    """Like `np.flatnonzero`, but with 32-bit positions where they fit."""
    return search_chunks(mask.__getitem__, len(mask))


def finite_values(read: Reader, length: int) -> Floats:
    """A new array of the values that are neither NaN nor infinite."""
    values = np.empty(length)
    count = 0
    for chunk in chunks(length):
        part = read(chunk)
        finite = np.isfinite(part)
        if not finite.all():
            part = part.take(np.flatnonzero(finite))
        values[count : count + len(part)] = part
        count += len(part)
    return values[:count]


def sorted_finite(read: Reader, length: int) -> Floats:
    """A new array of the finite values, in ascending order."""
    values = finite_values(read, length)
    values.sort()
    return values


def count_codes(codes: Ints, code_count: int) -> Ints:
    """Like `np.bincount`, without first copying all the codes to 64 bits."""
    counts = np.zeros(code_count, int)
    for chunk in chunks(len(codes), max(CHUNK, code_count)):
        counts += np.bincount(codes[chunk], minlength=code_count)
    return counts


def sorted_value_counts(ordered: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values of a sorted array, and their counts. Overwrites `ordered`."""
    ends_run = np.ones(len(ordered), bool)
    np.not_equal(ordered[:-1], ordered[1:], out=ends_run[:-1])
    if ends_run.all():
        return ordered, np.broadcast_to(np.int32(1), len(ordered))
    counts = np.empty(np.count_nonzero(ends_run), position_type(len(ordered)))
    written, previous_end = 0, -1
    for chunk in chunks(len(ordered)):
        run_ends = np.flatnonzero(ends_run[chunk]) + chunk.start
        if len(run_ends):
            target = slice(written, written + len(run_ends))
            ordered[target] = ordered[run_ends]
            counts[target] = np.diff(run_ends, prepend=previous_end)
            written, previous_end = target.stop, run_ends[-1]
    return ordered[:written], counts


def sample_positions(length: int, size: int) -> Ints:
    """A seeded stratified sample: one position from each of `size` equal ranges, ascending.

    If there are no more than `size` positions, all are returned.
    """
    if length <= size:
        return np.arange(length)
    if size <= _MAX_CACHED_SAMPLE:
        return _cached_stratified_sample(length, size)
    return _stratified_sample(length, size)


def _stratified_sample(length: int, size: int) -> Ints:
    rng = np.random.default_rng(0)
    positions = np.empty(size, position_type(length))
    for chunk in chunks(size, CHUNK // 4):
        edges = np.arange(chunk.start, chunk.stop + 1) * length // size
        positions[chunk] = edges[:-1] + (rng.random(len(edges) - 1) * np.diff(edges)).astype(int)
    positions.flags.writeable = False  # callers may share it through the cache
    return np.asarray(positions)


_cached_stratified_sample = lru_cache(maxsize=16)(_stratified_sample)


def original_positions(deleted: Ints, positions: Ints) -> Ints:
    """Map positions in `np.delete(array, deleted)` back to `array`. `deleted` must be ascending."""
    if not len(deleted):
        return positions
    kept_before = deleted - np.arange(len(deleted), dtype=deleted.dtype)
    return positions + np.searchsorted(kept_before, positions, "right").astype(positions.dtype)


def true_runs(mask: Bools) -> tuple[Ints, Ints]:
    """The starts and the (exclusive) stops of the runs of consecutive True values."""
    edges = true_positions(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def nearest_quantiles(ordered: Floats, levels: Sequence[float]) -> Floats:
    """Quantiles of a sorted array, each the nearest order statistic, without interpolation."""
    values: Floats = ordered[np.round(np.multiply(levels, len(ordered) - 1)).astype(int)]
    return values


def top_positions(values: Floats | Ints | LazyArray, k: int) -> Ints:
    """The positions of the `k` largest values, largest first. Equal values keep their order."""
    chunk_size = max(CHUNK // 2, 4 * k)  # well above k, so that each recursion shrinks the input
    if len(values) > chunk_size:
        candidates = np.concatenate(
            [top_positions(values[c], k) + c.start for c in chunks(len(values), chunk_size)]
        )
        return candidates[top_positions(values[candidates], k)]
    array = values[:]
    if not 0 < k < len(array):
        return np.argsort(-array, kind="stable")[:k]
    kth = np.partition(array, -k)[-k]
    candidates = np.concatenate([np.flatnonzero(array > kth), np.flatnonzero(array == kth)[:k]])
    return candidates[np.argsort(-array[candidates], kind="stable")[:k]]


def next_above(values: Floats) -> Floats:
    """The next float above each value, so that `x < next_above(v)` means `x <= v`.

    After 0 it is the smallest normal float, because some engines refuse subnormal ones.
    """
    return np.where(values == 0, np.finfo(float).tiny, np.nextafter(values, np.inf))


def decimal_places(values: Floats) -> int | None:
    """The number of decimal places to which a sample of the values was rounded, if any."""
    sample = values[:: max(1, len(values) // _DECIMAL_SAMPLE)]
    for places in range(_MAX_DECIMAL_PLACES + 1):
        if (abs(sample.round(places) - sample) <= _DECIMAL_TOLERANCE * abs(sample)).all():
            return places
    return None
