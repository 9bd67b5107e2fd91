"""The options that say how to open DATA, which every command that takes DATA has."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

from typer import Option


class Engine(StrEnum):
    """The choices of `--engine`: where the statistics of a file are computed."""

    auto = "auto"
    memory = "memory"
    duckdb = "duckdb"


def _input_options(
    *,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
    delimiter: Annotated[str | None, Option(help="The field separator, `tab` or `space`.")] = None,
    quote: Annotated[str | None, Option(help="The quote character, or `none`.")] = None,
    header: Annotated[
        str | None, Option(metavar="LINE", help="The header's line, from 1, or `none`.")
    ] = None,
    names: Annotated[
        str | None, Option("--names", metavar="A,B,...", help="A name for each column.")
    ] = None,
    empty_rows: Annotated[
        str | None, Option(help="`keep` or `skip` the rows whose cells are all empty.")
    ] = None,
    totals: Annotated[
        bool | None, Option("--totals/--no-totals", help="Whether the last row holds totals.")
    ] = None,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="COLUMN=TYPE", help="`number`, `date`, `boolean` or `text`."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="MARKER", help="What stands for a missing value, in place of the usual."),
    ] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: `.` or `,`.")] = None,
    date_order: Annotated[str | None, Option(help="`dmy`, `mdy` or `ymd`.")] = None,
    table: Annotated[str | None, Option(help="The table, if DATA is a database URL.")] = None,
    query: Annotated[str | None, Option(help="A SELECT to judge instead of a table.")] = None,
    engine: Annotated[
        Engine, Option(help="`duckdb` leaves a file on disk; `auto` does so for a large one.")
    ] = Engine.auto,
) -> None:
    """Only its signature is used."""


def with_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which finds their values in its context's `params`."""
    own, added = (inspect.signature(one).parameters for one in (command, _input_options))

    @wraps(command)
    def with_options(**values: Any) -> None:
        command(**{name: values[name] for name in own})

    with_options.__signature__ = inspect.Signature([*own.values(), *added.values()])  # type: ignore[attr-defined]
    return with_options
