"""Takes from the table all that reports will show, so that a run need never return to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.rules.finding import Finding
from dq_outliers.validation.incidents import columns_at_fault, incidents_among
from dq_outliers.validation.outcome import Outcome
from dq_outliers.validation.profiles import Profiles, WholeProfiles, excerpt_of, profile_table
from dq_outliers.validation.result import FlaggedRows, Result, is_shown
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import optional
from dq_outliers.validation.settings import Settings

Extra = Literal["profiles", "flagged_rows"]
"""What a run keeps only if asked, since it takes a pass over every column or every flagged row."""

_CHARTS = 24
"""Results that get a chart and example rows. More would slow a failing run, and enlarge its page."""
_EXAMPLE_ROWS, _EXAMPLE_COLUMNS, _EXAMPLE_DIGITS = 8, 6, 10
_MOST_AT_FAULT = 10
"""Columns that are named for one flagged row."""


def make_run(
    outcomes: Sequence[Outcome], table: Table, settings: Settings, keep: Collection[Extra] = ()
) -> Run:
    """The run of some outcomes on a table. Call it within `validating`."""
    results = detailed_results(outcomes, settings, keep)
    profiles = profiles_for(table, results, settings, keep)
    return Run(settings.name, table.row_count, results, profiles, table.notes.remarks)


def profiles_for(
    table: Table, results: Sequence[Result], settings: Settings, keep: Collection[Extra]
) -> Profiles:
    """Profiles of the whole table if they are to be kept, and otherwise of an excerpt."""
    if "profiles" not in keep:
        return excerpt_of(table, results, settings.redact)
    first = columns_at_fault(incidents_among(results))
    return WholeProfiles(profile_table(table, first, settings.redact))


def detailed_results(
    outcomes: Sequence[Outcome], settings: Settings, keep: Collection[Extra] = ()
) -> list[Result]:
    """The results with their charts and example rows, and perhaps with every flagged row."""
    results = [outcome.result for outcome in outcomes]
    turns: dict[tuple[Table, int], list[int]] = defaultdict(list)
    for place in _places_to_chart(outcomes):
        table = outcomes[place].table
        # On an engine, charts share their scans. In memory they are too small to repay a thread.
        turns[table, place if table.local else 0].append(place)
    for (table, _), places in turns.items():
        makers = [partial(_illustrated, outcomes[place], settings.redact) for place in places]
        for place, illustrated in zip(places, optional(table, makers), strict=True):
            results[place] = illustrated or results[place]
    if "flagged_rows" not in keep:
        return results
    return [
        _with(result, flagged_rows=_flagged_rows(outcome.finding, settings.redact))
        for result, outcome in zip(results, outcomes, strict=True)
    ]


def _places_to_chart(outcomes: Sequence[Outcome]) -> list[int]:
    """The lead of each incident, the other alarms, and then any that cost no query."""
    alarms = [place for place, one in enumerate(outcomes) if is_shown(one.result)]
    if len(alarms) > _CHARTS:
        incidents = incidents_among([outcome.result for outcome in outcomes])
        alarms = [*(incident.results[0] for incident in incidents), *alarms]
    free = (at for at, one in enumerate(outcomes) if one.finding.chart and one.table.local)
    return list(dict.fromkeys([*alarms, *free]))[:_CHARTS]


def _with(result: Result, **details: Any) -> Result:
    return replace(result, details=replace(result.details, **details))


def _illustrated(outcome: Outcome, redact: bool) -> Result:
    result, finding, _ = outcome
    chart = finding.chart.data() if finding.chart and not redact else None
    return _with(
        result, chart=chart, examples=_examples(finding, redact) if is_shown(result) else None
    )


def _examples(finding: Finding, redact: bool) -> dict[str, Any] | None:
    """Only the key and the columns at fault, never whole records."""
    flags = finding.flags
    if not flags or not len(flags.rows):
        return None
    source, names, rows = (
        flags.source,
        flags.source.row_names,
        flags.rows[flags.worst(_EXAMPLE_ROWS)],
    )
    at_fault = finding.columns_at_fault(rows)
    blamed = set() if redact else set(chain(*at_fault))
    columns = [name for name in source.names if name in blamed][:_EXAMPLE_COLUMNS]
    key = [name for name in names.key if name not in columns]
    cells = [source.column(name).cells(rows) for name in columns]
    return {
        "noun": names.noun if names.are_placed else None,
        "key": key,
        "columns": columns,
        "rows": [
            {
                "place": names.place(row),
                "key": [names.key_text(row, name) for name in key],
                "cells": [wording.plain(column[at], _EXAMPLE_DIGITS) for column in cells],
                "bad": [name in at_fault[at] for name in columns],
            }
            for at, row in enumerate(rows.tolist())
        ],
    }


def _flagged_rows(finding: Finding, redact: bool) -> FlaggedRows | None:
    if not (flags := finding.flags):
        return None
    source, names = flags.source, flags.source.row_names
    at_fault = [columns[:_MOST_AT_FAULT] for columns in finding.columns_at_fault(flags.rows)]
    shown = [] if redact else [*names.key, *set(chain(*at_fault))]
    return FlaggedRows(
        names.noun,
        list(names.key),
        names.numbers(flags.rows).tolist() if names.are_placed else None,
        at_fault,
        {name: source.column(name).cells(flags.rows) for name in shown if source.has(name)},
    )
