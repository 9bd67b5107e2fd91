"""Turns chart data into SVG, in this process or in one that was started ahead.

matplotlib takes as long to import as pandas, so the command line has another core do it meanwhile.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_log = logging.getLogger("dq_outliers")
_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def started_ahead() -> Iterator[None]:
    """The process ends when its input does, so it cannot outlive a run that is killed."""
    with ExitStack() as ending:
        if "matplotlib" not in sys.modules and sys.executable:
            with suppress(OSError):  # drawing here only takes longer
                _waiting.append(process := ending.enter_context(_start()))
                ending.callback(process.kill)
                ending.callback(_waiting.clear)
        yield


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P keeps the working folder off its path
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def painted(subjects: Sequence[dict[str, Any]]) -> list[str]:
    """The SVG of each chart or profile. One whose values no axis can hold is empty."""
    if not subjects:
        return []
    pictures = _from_waiting(subjects) or _Painter().paint(subjects)
    if not all(pictures):
        _log.warning("A chart was left out, since its values cannot be drawn.")
    return pictures


def _from_waiting(subjects: Sequence[dict[str, Any]]) -> list[str] | None:
    """If that fails, drawing here will succeed or show why."""
    if not _waiting:
        return None
    process = _waiting.pop()
    answer, _ = process.communicate(json.dumps(subjects).encode())
    return None if process.returncode else list(json.loads(answer.splitlines()[-1]))


class _Painter:
    def __init__(self) -> None:
        from dq_outliers.report.canvas import as_svg
        from dq_outliers.report.drawing import chart_figure
        from dq_outliers.report.profile_plot import ProfilePlot

        self._as_svg, self._chart, self._profile = as_svg, chart_figure, ProfilePlot().of

    def paint(self, subjects: Sequence[dict[str, Any]]) -> list[str]:
        return [self._one(subject) for subject in subjects]

    def _one(self, subject: dict[str, Any]) -> str:
        try:
            return self._as_svg((self._profile if "plots" in subject else self._chart)(subject))
        except (ValueError, OverflowError, ZeroDivisionError):
            return ""


if __name__ == "__main__":
    import gc

    gc.disable()
    painter = _Painter()
    # A first picture loads the fonts and the SVG writer.
    painter.paint([{"kind": "bars", "measure": "0", "names": ["a"], "heights": [1], "limit": None}])
    print(json.dumps(painter.paint(json.load(sys.stdin))), flush=True)
    os._exit(0)  # tidying up would only keep the run waiting
