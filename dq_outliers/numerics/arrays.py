"""Array types, and passes over long arrays in blocks that stay in the processor's cache."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)
BLOCK = 1 << 18

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_THREADS = min(_CORES, 8)
_this_thread = threading.local()


def in_threads(
    work: Callable[[_Item], _Answer], items: Sequence[_Item], worthwhile: bool = True
) -> list[_Answer]:
    """Map in order. A call from within another stays on its thread."""
    if not worthwhile or len(items) < 2 or _THREADS < 2 or hasattr(_this_thread, "is_worker"):
        return [work(item) for item in items]
    float_errors = np.geterr()

    def start() -> None:
        _this_thread.is_worker = True
        np.seterr(**float_errors)

    pool = ThreadPoolExecutor(_THREADS, initializer=start)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def by_block(work: Callable[[slice], _Answer], length: int, size: int = BLOCK) -> list[_Answer]:
    """The answer for each block of positions, in order. There is always at least one."""
    blocks = [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]
    shares = [blocks[start : start + 2] for start in range(0, len(blocks), 2)]
    answers = in_threads(lambda share: [work(block) for block in share], shares, len(shares) > 3)
    return [answer for share in answers for answer in share]


def some_positions(length: int, most: int) -> Ints:
    """All positions, or a seeded sample with one from each of `most` equal stretches."""
    if length <= most:
        return np.arange(length)
    edges = np.arange(most + 1) * length // most
    return np.asarray(
        edges[:-1] + (np.random.default_rng(0).random(most) * np.diff(edges)).astype(int)
    )


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each unbroken run of True starts, and where it stops (exclusive)."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def best_stretch(gains: Floats) -> tuple[int, int, float]:
    """The start, stop and sum of the stretch whose sum is greatest."""
    total = np.concatenate([[0.0], np.cumsum(gains, dtype=float)])
    rise = total - np.minimum.accumulate(total)
    stop = int(rise.argmax())
    return stop - int(total[stop::-1].argmin()), stop, float(rise[stop])


def greatest(values: Floats | Ints, most: int) -> Ints:
    """The positions of the greatest values, greatest first. Equal values keep their order."""
    if not 0 < most < len(values):
        return np.argsort(-values, kind="stable")[:most]
    least = np.partition(values, -most)[-most]
    among = np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)[:most]])
    return among[np.argsort(-values[among], kind="stable")[:most]]


def next_above(values: Floats) -> Floats:
    """A bound that turns "less than" into "at most". Some engines refuse the very next float after 0."""
    return np.where(values == 0, np.finfo(float).tiny, np.nextafter(values, np.inf))
