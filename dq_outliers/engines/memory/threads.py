"""Work shared among threads, which pays because numpy and Arrow release the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

_MOST_THREADS = 8
"""Past this, passes over a column wait for memory, and each thread still needs its own buffers."""
_FEWEST_ROWS_FOR_THREADS = 50_000
"""On shorter columns, threads would only take turns at the interpreter."""

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(_CORES, _MOST_THREADS)

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_is_worker = ContextVar("is_worker", default=False)


def map_threads(
    work: Callable[[_Item], _Answer], items: Sequence[_Item], most: int = THREADS
) -> list[_Answer]:
    """Map in order, on at `most` so many threads. A call from within another stays on its thread.

    The work sees the caller's context, which holds redaction and numpy's error settings.
    """
    threads = min(most, THREADS, len(items))
    if threads < 2 or _is_worker.get():
        return [work(item) for item in items]
    context = copy_context()
    context.run(_is_worker.set, True)
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(lambda item: context.copy().run(work, item), items))
    finally:
        pool.shutdown(cancel_futures=True)


def threads_for(rows: int) -> int:
    """How many threads are worth starting for columns of this length."""
    return THREADS if rows >= _FEWEST_ROWS_FOR_THREADS else 1
