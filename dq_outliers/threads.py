"""Work shared among threads, which pays because numpy and Arrow release the interpreter's lock."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(_CORES, 8)
_this_thread = threading.local()


class _Blas:
    """Its own threads would fight ours for the cores. The setting is the whole process's."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        return ThreadpoolController()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


_blas = _Blas()


def in_threads(
    work: Callable[[_Item], _Answer], items: Sequence[_Item], most: int = THREADS
) -> list[_Answer]:
    """Map in order, on at `most` so many threads. A call from within another stays on its thread."""
    threads = min(most, THREADS, len(items))
    if threads < 2 or hasattr(_this_thread, "is_worker"):
        return [work(item) for item in items]
    float_errors = np.geterr()

    def start() -> None:
        _this_thread.is_worker = True
        np.seterr(**float_errors)

    pool = ThreadPoolExecutor(threads, initializer=start)
    try:
        with _blas.on_one_thread():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def threads_for(rows: int) -> int:
    """On short columns, threads would only take turns at the interpreter."""
    return THREADS if rows >= 50_000 else 1


class cached(cached_property[_Answer]):
    """Python 3.11's original has one lock for all instances, at which every column would queue."""

    def __init__(self, compute: Callable[[Any], _Answer]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()
