"""A suite as a GX ExpectationSuite, and a run of one on a frame."""

from __future__ import annotations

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
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import Part


def suite_of(suite: Suite) -> gx.ExpectationSuite:
    """An expectation for each rule and named column, and last a guard.

    Without this plugin GX drops our expectations and reports success. The guard is one of GX's own,
    which always holds but cannot be evaluated unless the plugin is imported.
    """
    settings = suite.settings.model_dump(mode="json", exclude_defaults=True)
    expectations: list[Any] = []
    for rule, part in zip(suite.rules, suite.parts(), strict=True):
        kind = CLASSES[rule.name]
        split: list[Any] = (
            [[name] for name in rule.columns or ()] if kind.subject == "column" else []
        )
        for columns in split or [rule.columns]:
            duties = Part(may_skip=part.may_skip) if expectations else part
            stored = {
                "suite": settings,
                "part": duties.model_dump(exclude_defaults=True),
                "place": len(expectations),
            }
            expectations.append(
                kind.of(rule.model_copy(update={"columns": columns}), meta={META: stored})
            )
    guard = gx.expectations.ExpectTableRowCountToBeBetween(
        min_value={"$PARAMETER": f"{host.GUARD}(0)"},
        description="The dq_outliers plugin is imported.",
        meta={META: {"guard": True}},
    )
    return gx.ExpectationSuite(name=suite.name, expectations=[*expectations, guard])


def validate(suite: gx.ExpectationSuite, frame: Any) -> Run:
    """Run a GX suite on a pandas frame, in a context of its own that stores and sends nothing."""
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    # Not through `get_batch`, which would have GX fingerprint the frame a second time.
    batches = asset.add_batch_definition_whole_dataframe("whole")
    validator = host.Validator(batches, batch_parameters={"dataframe": frame})
    return run_of(validator.validate_expectation_suite(suite))
