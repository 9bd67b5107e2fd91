"""Runs the exported orders suite in a GX checkpoint, and exits with 1 if the data fails.

python expectations/checkpoint.py sample_suites/orders.csv [PROJECT]

The GX project is kept in the folder PROJECT (default: gx_project), and each run adds to its docs.
"""

import json
import sys
from pathlib import Path

import great_expectations as gx
from great_expectations.checkpoint import UpdateDataDocsAction

import dq_outliers as dq
from dq_outliers import expectations

project = Path(sys.argv[2] if len(sys.argv) > 2 else "gx_project").resolve()
project.mkdir(parents=True, exist_ok=True)
context = gx.get_context(mode="file", project_root_dir=project)

if not context.checkpoints.all():
    stored = json.loads(Path(__file__).with_name("orders.json").read_text(encoding="utf-8"))
    suite = context.suites.add(gx.ExpectationSuite(**stored))
    asset = context.data_sources.add_pandas("loads").add_dataframe_asset("orders")
    batches = asset.add_batch_definition_whole_dataframe("load")
    definition = gx.ValidationDefinition(name="orders", data=batches, suite=suite)
    context.checkpoints.add(
        gx.Checkpoint(
            name="orders",
            validation_definitions=[context.validation_definitions.add(definition)],
            actions=[
                expectations.DataDocsAction(folder=project / "data_docs"),
                UpdateDataDocsAction(name="GX's Data Docs"),
            ],
        )
    )

checkpoint = context.checkpoints.get("orders")
result = checkpoint.run(batch_parameters={"dataframe": dq.read(sys.argv[1])})
print(expectations.run_of(result))
print("Our data docs: ", (project / "data_docs" / "index.html").as_uri())
print("GX's Data Docs:", context.get_docs_sites_urls()[0]["site_url"])
sys.exit(expectations.verdict(result) == "fail")
