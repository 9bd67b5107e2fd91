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
from dq_outliers.suite.run import Run
from dq_outliers.suite.suite import Suite


def suite_of(suite: Suite) -> gx.ExpectationSuite:
    """An expectation for each rule and named column, and last a guard.

    Without this plugin GX drops our expectations and reports success. The guard is one of GX's own,
    which always holds but cannot be evaluated unless the plugin is imported.
    """
    stored = {
        "suite": suite.settings.model_dump(mode="json", exclude_defaults=True),
        "part": suite.always_judges,
    }
    expectations: list[Any] = []
    for rule in suite.rules:
        kind = CLASSES[rule.name]
        split = kind.subject == "column" and rule.columns
        for one in (
            [rule.model_copy(update={"columns": [name]}) for name in rule.columns or ()]
            if split
            else [rule]
        ):
            expectations.append(kind.of(one, meta={META: {**stored, "place": len(expectations)}}))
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
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": frame})
    return run_of(batch.validate(suite))
