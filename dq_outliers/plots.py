"""The data docs' plots as matplotlib figures, for use from Python."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from dq_outliers import wording
from dq_outliers.engines.frames import as_frame
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.types import label_text
from dq_outliers.errors import InputError
from dq_outliers.report.drawing import chart_figure
from dq_outliers.report.profile_plot import ProfilePlot
from dq_outliers.validation.profiles import profile_column
from dq_outliers.validation.result import Result
from dq_outliers.validation.strict_json import jsonable


def plot_result(result: Result) -> Figure:
    """The chart that suits a result, as on its run's page.

    Args:
        result: One of a run's results. The first 24 have a chart, alarms first. On an engine,
            only alarms do.

    Raises:
        InputError: If the result has no chart.
    """
    if not (chart := jsonable(result.details.chart)):
        raise InputError(f"This result of {result.rule} has no chart.")
    return chart_figure(chart)


def plot_column(data: Any, column: Any = None) -> Figure:
    """A histogram, a box plot and a normal probability plot.

    Args:
        data: A table on any engine, or a list, an array or a Series.
        column: The column to plot. Default: the first.

    Raises:
        InputError: If the column is absent, or has no numbers or dates that vary.
    """
    table = open_table(as_frame(data, None))
    name = table.names[0] if column is None else label_text(column)
    found = table.run([lambda: profile_column(table, name)])[0] if name in table.names else {}
    if "plots" not in found:
        raise InputError(
            f"There is no column {wording.named(name)} with numbers or dates that vary."
        )
    return ProfilePlot().of(jsonable(found))
