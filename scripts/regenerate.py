"""Writes the files that are made from the code. The tests fail if one is out of date."""

import inspect
import json
from pathlib import Path

import dq_outliers as dq
from dq_outliers.cli.reference import options_of, rules_help
from dq_outliers.expectations.expectation import CLASSES
from dq_outliers.rules.catalog import families

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Made from the code by `make generated`. -->\n"
SHARED = ("columns", "by", "where", "severity", "max_fraction", "warn_fraction")
EXECUTION = {
    "pushdown": "pushed down",
    "sample": "fitted on a sample",
    "stretches": "fetched, a file in stretches",
    "fetch_ordered": "fetched, with `order_by`",
    "fetch": "fetched",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def options_table(options):
    rows = [[f"`{name}`", default, meaning] for name, default, meaning in options]
    return table(["Option", "Default", "Meaning"], rows)


def rule_reference():
    shared = [option for option in options_of(dq.Hampel) if option[0] in SHARED]
    parts = [
        f"{NOTICE}# Rules\n",
        "A rule is `dq.Hampel` in Python, `hampel` in YAML and `checks.hampel` in pandera. The"
        " examples take\n"
        "`np`, `pd`, `Suite` and the rules as imported. These options mean the same wherever"
        " they appear:\n",
        options_table(shared),
    ]
    for family, rules in families().items():
        parts.append(f"## {family}\n")
        for rule in rules:
            prose, _, example = inspect.cleandoc(rule.__doc__).partition("\n\n>>>")
            own = [option for option in options_of(rule) if option not in shared]
            common = ", ".join(f"`{option[0]}`" for option in options_of(rule) if option in shared)
            parts += [f"### {rule.name}\n", f"{prose}\n", f"```pycon\n>>>{example}\n```\n"]
            parts += [options_table(own)] * bool(own)
            parts.append(f"Shared options: {common}. In GX: `{CLASSES[rule.name].__name__}`.\n")
    return "\n".join(parts)


def rules_by_engine():
    rows = [
        [f"`{rule.name}`", "whole", EXECUTION[rule.execution]]
        for rules in families().values()
        for rule in rules
    ]
    header = ["Rule", "pandas, Polars, PyArrow", "Lazy Polars, DuckDB, SQL, Spark"]
    return (
        f"{NOTICE}# Rules by engine\n\n[Engines](engines.md) explains each"
        f" term.\n\n{table(header, rows)}"
    )


def gx_export(path):
    exported = dq.Suite.from_yaml(path).to_gx().to_json_dict()
    exported["meta"] = {}  # or the file would change with GX's version
    return json.dumps(exported, indent=1, sort_keys=True) + "\n"


def generated():
    return {
        "docs/rules.md": rule_reference(),
        "docs/rules-by-engine.md": rules_by_engine(),
        "docs/suite.schema.json": rules_help(None, schema=True) + "\n",
        **{
            f"expectations/{path.stem}.json": gx_export(path)
            for path in sorted(ROOT.glob("sample_suites/*.yaml"))
        },
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text, encoding="utf-8")
