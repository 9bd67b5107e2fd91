"""Renders run records as HTML. Templates escape everything; only our own SVG is marked safe."""

from __future__ import annotations

import html
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dq_outliers import wording
from dq_outliers.files import FilePath, write_atomically
from dq_outliers.report.outline import OUTCOMES, Outline, Record
from dq_outliers.report.rendering import render_svgs


def render(template: str, **values: Any) -> str:
    """Fill in the template with this file name."""
    return _environment().get_template(template).render(**values)


def run_page(record: Record, in_site: bool) -> str:
    """The HTML page of a run, with its charts inline. If `in_site`, it links to the site's index."""
    outline = Outline(record)
    non_normal = {one["name"] for one in record["profiles"] if one.get("far_from_normal")}
    columns = dict.fromkeys(name for result in record["results"] for name in result["columns"])
    charts = [one["pictured"]["chart"] for one in outline.incidents if one["pictured"]]
    plots = [chart for chart in charts if chart["kind"] != "realigned"]
    plots += [profile for profile in record["profiles"] if "plots" in profile]
    svgs = dict(zip(map(id, plots), render_svgs(plots, _compile_templates), strict=True))
    return render(
        "run.html",
        picture=lambda plot: Markup(svgs[id(plot)]),
        record=record,
        outline=outline,
        in_site=in_site,
        columns={name: place for place, name in enumerate(columns)},
        unlike_normal=non_normal,
    )


def single_page(record: Record, path: FilePath | None) -> str:
    """The page of a run as one self-contained document, also written to `path` if one is given."""
    page = run_page(record, in_site=False)
    if path is not None:
        write_atomically(path, page)
    return page


def notebook_view(record: Record) -> str:
    """The page of a run in an iframe, so that its styles and a notebook's do not mix."""
    page = html.escape(run_page(record, in_site=False))
    return (
        '<iframe title="Data docs" sandbox="allow-scripts"'
        f' style="width:100%;height:640px;border:0" srcdoc="{page}"></iframe>'
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dq_outliers.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        sentence=_message_html,
        number=wording.number,
        percent=wording.percent,
        counted=wording.counted,
    )
    environment.globals["outcomes"] = OUTCOMES
    return environment


def _compile_templates() -> None:
    for name in _environment().list_templates():
        _environment().get_template(name)


def _message_html(text: str) -> Markup:
    """Escape a message, and set its backquoted names as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(wording.printable(text)))))
