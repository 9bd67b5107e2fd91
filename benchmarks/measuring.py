"""Time and peak memory of a call. The memory figure needs Linux."""

import re
import resource
import time
from pathlib import Path


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call, patience=3.0):
    """The best time of up to 7 calls, the memory that the first added at its peak, and the answer."""
    Path("/proc/self/clear_refs").write_text("5")
    before, times = _megabytes("VmRSS"), []
    while len(times) < 7 and (
        sum(times) < patience or (len(times) < 2 and times[0] < 4 * patience)
    ):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            added = _megabytes("VmHWM") - before
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return min(times), children if added < 1 and min(times) > 1 else added, answer
