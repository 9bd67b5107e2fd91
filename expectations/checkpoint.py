"""Runs the exported orders suite in a GX checkpoint, and exits with 1 if the data fails.

python expectations/checkpoint.py sample_suites/orders.csv
"""

import json
import sys
from pathlib import Path

import great_expectations as gx

import dq_outliers as dq
from dq_outliers import expectations

context = gx.get_context(mode="ephemeral")
stored = json.loads(Path(__file__).with_name("orders.json").read_text(encoding="utf-8"))
suite = context.suites.add(gx.ExpectationSuite(**stored))
asset = context.data_sources.add_pandas("loads").add_dataframe_asset("orders")
batches = asset.add_batch_definition_whole_dataframe("load")
definition = gx.ValidationDefinition(name="orders", data=batches, suite=suite)
checkpoint = context.checkpoints.add(
    gx.Checkpoint(
        name="orders",
        validation_definitions=[context.validation_definitions.add(definition)],
        actions=[expectations.DataDocsAction(folder="data_docs")],
    )
)

result = checkpoint.run(batch_parameters={"dataframe": dq.read(sys.argv[1])})
print(expectations.run_of(result))
sys.exit(expectations.verdict(result) == "fail")
