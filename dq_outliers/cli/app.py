"""The commands and their options. The work is imported only when it is asked for, to start fast."""

import gc
import sys
from contextlib import nullcontext
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from dq_outliers.cli.input_options import with_input_options
from dq_outliers.cli.streams import guarded_streams, print_error, reason_for

_GC_THRESHOLD = 1_000_000
"""How many new objects start a garbage collection.

Importing makes many objects and hardly any garbage, so a high threshold saves time. The cost is
that reference cycles hold their memory for longer.
"""

app = typer.Typer(
    help="Checks tables for outliers and other anomalies.\n\nExit status: 0 passed or only warned,"
    " 1 the data failed, 2 the run could not be done.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Via(StrEnum):
    """The choices of `--via`: which library runs the suite."""

    native = "native"
    pandera = "pandera"
    gx = "gx"


Batches = Annotated[
    list[str], Argument(metavar="DATA...", help="Files, each a batch, oldest first.")
]
BatchBy = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Cut the data into batches by this column.")
]
Key = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column by which people know a row.")
]
Strict = Annotated[bool, Option("--strict", help="Count a warning as a failure.")]


def _output(name: str, content: str) -> typer.models.OptionInfo:
    """An option that names a file to write."""
    option: typer.models.OptionInfo = Option(name, metavar="FILE", help=f"Write {content}.")
    return option


@app.command()
@with_input_options
def validate(
    context: typer.Context,
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A file or Parquet folder, by path or URL; a database URL; or - for standard input.",
        ),
    ],
    suite: Annotated[
        str | None,
        Option(metavar="FILE", help="A YAML suite. Default: the rules that need no configuration."),
    ] = None,
    via: Annotated[Via, Option(help="Run the suite through a host.")] = Via.native,
    docs: Annotated[str, Option(metavar="DIR", help="The data docs site.")] = "data_docs",
    no_docs: Annotated[bool, Option("--no-docs", help="Write no data docs.")] = False,
    json: Annotated[str | None, _output("--json", "the results as JSON")] = None,
    junit: Annotated[str | None, _output("--junit", "JUnit XML")] = None,
    markdown: Annotated[str | None, _output("--markdown", "a Markdown summary")] = None,
    html: Annotated[str | None, _output("--html", "the run as one HTML file")] = None,
    flagged_rows: Annotated[
        str | None, _output("--flagged-rows", "a CSV of the flagged rows, with reasons")
    ] = None,
    strict: Strict = False,
    redact: Annotated[
        bool, Option("--redact", help="Keep cell values out of every output.")
    ] = False,
    key: Key = None,
) -> None:
    """Judge a table, print the verdict and write data docs."""
    from dq_outliers.report.rendering import background_renderer

    draws_charts = html is not None or not no_docs
    with background_renderer() if draws_charts else nullcontext():
        from dq_outliers.cli.validating import validate

        raise typer.Exit(validate(context.params))


@app.command()
@with_input_options
def suggest(
    context: typer.Context,
    data: Batches,
    batch_by: BatchBy = None,
    output: Annotated[
        str | None, _output("--output", "the suite here. Default: standard output")
    ] = None,
    false_alarms: Annotated[
        float, Option(help="The share of good batches that the suite may stop.")
    ] = 0.01,
    name: Annotated[str | None, Option(help="The suite's name.")] = None,
    key: Key = None,
) -> None:
    """Learn a suite from good batches."""
    from dq_outliers.cli.learning import suggest

    suggest(context.params)


@app.command()
@with_input_options
def backtest(
    context: typer.Context,
    data: Batches,
    suite: Annotated[str, Option(metavar="FILE", help="A YAML suite.")],
    batch_by: BatchBy = None,
    strict: Strict = False,
) -> None:
    """Show which past batches a suite would have stopped, and why."""
    from dq_outliers.cli.learning import backtest

    raise typer.Exit(backtest(context.params))


@app.command()
def rules(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Explain this rule and its options.")
    ] = None,
    schema: Annotated[
        bool, Option("--schema", help="Print the JSON Schema of a suite file.")
    ] = False,
) -> None:
    """List the rules, or explain one."""
    from dq_outliers.cli.reference import rules_help

    typer.echo(rules_help(name, schema))


@app.command()
def rebuild(docs: Annotated[str, Argument(metavar="[DIR]")] = "data_docs") -> None:
    """Write a data docs site again from its run records."""
    from dq_outliers.report.site import rebuild_docs

    typer.echo(f"Data docs: {rebuild_docs(docs)}")


def main() -> None:
    """Run the command line.

    Any error ends in one sentence and exit status 2, so that it is never taken for bad data.
    """
    gc.set_threshold(_GC_THRESHOLD)
    with guarded_streams():
        try:
            app(prog_name="dq-outliers")
        except Exception as error:
            print_error(reason_for(error))
            sys.exit(2)
        finally:
            gc.freeze()  # or the interpreter would search every object for garbage as it exits
