"""The data docs' plots as matplotlib figures, for use from Python."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from dq_outliers import wording
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.types import label_text
from dq_outliers.errors import InputError
from dq_outliers.report.drawing import chart_figure
from dq_outliers.report.profile_plot import ProfilePlot
from dq_outliers.rules.detector import as_frame
from dq_outliers.validation.details import chart_of
from dq_outliers.validation.profiles import profile
from dq_outliers.validation.result import Result
from dq_outliers.validation.strict_json import jsonable


def plot_result(result: Result) -> Figure:
    """The chart that suits a result, as on its run's page."""
    if not (chart := chart_of(result)):
        raise InputError(f"This result of {result.rule} has no chart.")
    return chart_figure(chart)


def plot_column(data: Any, column: Any = None) -> Figure:
    """A histogram, a box plot and a normal probability plot of a column, or of plain values."""
    table = open_table(as_frame(data, None))
    name = table.names[0] if column is None else label_text(column)
    found = table.run([lambda: profile(table, name)])[0] if name in table.names else {}
    if "plots" not in found:
        raise InputError(
            f"There is no column {wording.named(name)} with numbers or dates that vary."
        )
    return ProfilePlot().of(jsonable(found))
