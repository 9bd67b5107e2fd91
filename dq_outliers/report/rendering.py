"""Renders charts and profiles as SVG, in this process or in a worker that was started early.

matplotlib takes as long to import as pandas, so the command line has another core do it meanwhile.
On two idle cores, that takes a fifth off the time to validate a CSV file of 200,000 rows.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_log = logging.getLogger("dq_outliers")
_worker: ContextVar[subprocess.Popen[bytes] | None] = ContextVar("worker", default=None)
_WARM_UP_CHART = {"kind": "bars", "measure": "0", "names": ["a"], "heights": [1], "limit": None}
"""Drawing this loads the fonts and the SVG writer while the worker has nothing else to do."""


@contextmanager
def background_renderer() -> Iterator[None]:
    """Start a worker process that serves the first call of `render_svgs` in a `with` block.

    The worker ends when its input does, so it cannot outlive a run that is killed.
    """
    with ExitStack() as cleanup:
        if "matplotlib" not in sys.modules and sys.executable:
            with suppress(OSError):  # rendering in this process only takes longer
                worker = cleanup.enter_context(_start_worker())
                cleanup.callback(worker.kill)
                cleanup.callback(_worker.reset, _worker.set(worker))
        yield


def render_svgs(
    plots: Sequence[dict[str, Any]], meanwhile: Callable[[], None] = lambda: None
) -> list[str]:
    """The themed SVG of each chart or column profile. It is empty if no axis can hold the values.

    `meanwhile` is called if a worker draws them, so that this process does not idle.
    """
    if not plots:
        return []
    svgs = _render_in_worker(plots, meanwhile) or _Renderer().render_all(plots)
    if not all(svgs):
        _log.warning("A chart was left out, since its values cannot be drawn.")
    return svgs


def _start_worker() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P keeps the working folder off its path
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def _render_in_worker(
    plots: Sequence[dict[str, Any]], meanwhile: Callable[[], None]
) -> list[str] | None:
    """None if there is no worker or it fails. Rendering here will then succeed, or show why not."""
    worker = _worker.get()
    if worker is None or worker.returncode is not None:  # it ends after one request
        return None
    threading.Thread(target=meanwhile).start()
    output, _ = worker.communicate(json.dumps(plots).encode())
    if worker.returncode != 0:
        return None
    return list(json.loads(output.splitlines()[-1]))


class _Renderer:
    """Imports matplotlib when it is made, and not before."""

    def __init__(self) -> None:
        from dq_outliers.report.canvas import UNDRAWABLE, as_svg
        from dq_outliers.report.drawing import chart_figure
        from dq_outliers.report.profile_plot import ProfilePlot

        self._as_svg, self._undrawable = as_svg, UNDRAWABLE
        self._chart_figure = chart_figure
        self._profile_figure = ProfilePlot().of

    def render_all(self, plots: Sequence[dict[str, Any]]) -> list[str]:
        """The SVG of each chart or column profile."""
        return [self._render(plot) for plot in plots]

    def _render(self, plot: dict[str, Any]) -> str:
        is_profile = "plots" in plot
        try:
            figure = self._profile_figure(plot) if is_profile else self._chart_figure(plot)
            return self._as_svg(figure, themed=True)
        except self._undrawable:
            return ""


def _serve_one_request() -> None:
    """The worker: read plots as JSON from standard input, and print their SVG as JSON."""
    import gc

    gc.disable()
    renderer = _Renderer()
    renderer.render_all([_WARM_UP_CHART])
    print(json.dumps(renderer.render_all(json.load(sys.stdin))), flush=True)
    os._exit(0)  # tidying up would only keep the run waiting


if __name__ == "__main__":
    _serve_one_request()
