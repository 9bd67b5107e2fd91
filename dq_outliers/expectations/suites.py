"""A suite as a GX ExpectationSuite, and a run of one on a frame."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from dq_outliers.expectations import host
from dq_outliers.expectations.checkpoints import run_of
from dq_outliers.expectations.expectation import CLASSES, META
from dq_outliers.expectations.guards import guard_expectation
from dq_outliers.rules.base import Rule
from dq_outliers.validation.details import Extra
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import Part
from dq_outliers.validation.settings import Settings


def suite_of(rules: Sequence[tuple[Rule, Part]], settings: Settings) -> gx.ExpectationSuite:
    """An expectation for each rule and named column, and last a guard, which travels with any export."""
    stored_settings = settings.model_dump(mode="json", exclude_defaults=True)
    expectations: list[Any] = []
    for rule, part in rules:
        kind = CLASSES[rule.name]
        split: list[Any] = (
            [[name] for name in rule.columns or ()] if kind.subject == "column" else []
        )
        for columns in split or [rule.columns]:
            duties = Part(may_skip=part.may_skip) if expectations else part
            stored = {
                "suite": stored_settings,
                "part": duties.model_dump(exclude_defaults=True),
                "place": len(expectations),
            }
            expectations.append(
                kind.of(rule.model_copy(update={"columns": columns}), meta={META: stored})
            )
    return gx.ExpectationSuite(
        name=settings.name, expectations=[*expectations, guard_expectation()]
    )


def validate(suite: gx.ExpectationSuite, frame: Any, *, keep: Collection[Extra] = ()) -> Run:
    """Run a GX suite on a frame, in a context of its own that stores and sends nothing.

    Args:
        suite: A suite of our expectations, GX's own, or both.
        frame: A pandas frame.
        keep: As for `Suite.validate`.
    """
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    # Not through `get_batch`, which would have GX fingerprint the frame a second time.
    batches = asset.add_batch_definition_whole_dataframe("whole")
    result_format = {"result_format": "SUMMARY", META: list(keep)}
    validator = host.Validator(batches, result_format, batch_parameters={"dataframe": frame})
    return run_of(validator.validate_expectation_suite(suite))
