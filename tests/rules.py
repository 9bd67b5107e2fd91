"""One instance of every rule, and a table with a fault for each of them to find."""

import doctest
from unittest import mock

import numpy as np
import pandas as pd

import dq_outliers as dq
from dq_outliers.rules.catalog import catalog
from tests.helpers import orders

LEVELS = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]
DETECTORS = [
    dq.ThreeSigma(),
    dq.Hampel(),
    dq.Boxplot(),
    dq.Boxplot(variant="symmetric"),
    dq.Boxplot(variant="adjusted"),
    dq.Grubbs(),
    dq.ThompsonTau(),
    dq.TietjenMoore(),
    dq.GeneralizedESD(),
    dq.Outliers(),
    dq.RollingHampel(),
    dq.Mahalanobis(),
    dq.RobustMahalanobis(),
]
_EXPORTED = [getattr(dq, name) for name in dq.__all__]
DEFAULTS = [
    rule()
    for rule in _EXPORTED
    if isinstance(rule, type)
    and issubclass(rule, dq.Rule)
    and rule not in (dq.Rule, dq.Range)
    and not any(field.is_required() for field in rule.model_fields.values())
]
"""Every rule that can be made without options."""


def faulty():
    table = orders(400)
    rng = np.random.default_rng(1)
    table["twin"], table["one"], table["none"] = table["items"], 7.0, np.nan
    table["half"] = np.where(np.arange(400) % 2, np.nan, rng.normal(size=400))
    table["late"] = table["id"] > 200
    table["peaks"] = rng.normal(size=400) + 12 * table["late"]
    table["zone"] = table["region"].str.upper().mask(table.index == 30, "NORTH!")
    table["scale"] = rng.normal(10, 1, 400) * np.where(table["region"] == "east", 3, 1)
    table.loc[[17, 40], ["kg", "amount", "peaks"]] = [[700, 9400, 60], [900, 8800, 70]]
    table.loc[100:104, "km"] = -999
    table.loc[250:, "fuel"] = table["fuel"].shift()
    table.loc[9, "id"] = 9
    table["typed"] = table["items"].astype(object).mask(table.index == 5, "five") * 2
    table.loc[60, ["minutes", "fuel"]] = (
        table["minutes"].quantile(0.05),
        table["fuel"].quantile(0.95),
    )
    return table


def slid():
    table = orders(200).drop(columns="day").astype(object)
    table.iloc[50, 1:] = [*table.iloc[50, 2:], None]
    return table


def documented(rule):
    """The rule and the table that a class's docstring example validates."""
    names = {"np": np, "pd": pd, **{name: getattr(dq, name) for name in dq.__all__}}
    with mock.patch.object(
        dq.Suite, "validate", autospec=True, side_effect=dq.Suite.validate
    ) as spy:
        for example in doctest.DocTestParser().get_examples(rule.__doc__):
            exec(example.source, names)
    assert spy.called, f"{rule.__name__}'s docstring needs an example with Suite([...]).validate"
    suite, table = spy.call_args.args
    return suite.rules[0], table


def rules():
    """Each rule with a table on which it fails. One that is not listed here brings its own example."""
    listed = listed_rules()
    names = {rule.name for rule, _ in listed}
    return [*listed, *(documented(rule) for name, rule in catalog().items() if name not in names)]


def listed_rules():
    table, clean = faulty(), orders(400)
    quantiles = tuple(clean[name].quantile(LEVELS).tolist() for name in ("minutes", "fuel"))
    on_kg = [
        dq.ThreeSigma,
        dq.Hampel,
        dq.Boxplot,
        dq.Grubbs,
        dq.ThompsonTau,
        dq.GeneralizedESD,
        dq.Outliers,
        dq.FragileScale,
    ]
    made = [
        *(rule(columns=["kg"]) for rule in on_kg),
        dq.TietjenMoore(columns=["kg"], k=2),
        dq.RollingHampel(columns=["kg"], order_by="id"),
        *(
            rule(columns=["kg", "amount", "peaks"])
            for rule in (dq.Mahalanobis, dq.RobustMahalanobis, dq.CommonModeOutliers)
        ),
        dq.ConstantColumns(),
        dq.DuplicateColumns(),
        dq.MissingColumns(max_missing=0.3, required=["absent"]),
        dq.OutlierFraction(columns=["kg"], detector=dq.Grubbs(alpha=0.01), max_fraction=0.001),
        dq.DisguisedMissing(),
        dq.DuplicateRows(columns=["id"]),
        dq.InconsistentGroups(columns=["scale"], by="region"),
        dq.IrrelevantColumns(columns=["id", "items"], target="late"),
        dq.KeyMismatch(key="region", columns=["zone"]),
        dq.MissingPattern(columns=["half"], order_by="id"),
        dq.MixedTypes(),
        dq.NoiseColumns(columns=["peaks", "items", "minutes"], where={"kg": {"max": 200}}),
        dq.SlippedColumns(columns=["km", "minutes", "fuel"], order_by="id"),
        dq.ColumnTypes(types={"region": "number"}, allow_new=True),
        dq.Range(columns=["kg"], lower=0, upper=200),
        dq.Hampel(columns=["kg"], by="region", threshold=6).fit(clean),
        dq.UsualLevels(columns=["amount"], quantiles=list(range(11))),
        dq.UsualMissing(columns=["half"]),
        dq.UsualSpikes(columns=["km"], share=0, weight=10**6),
        dq.UsualRelation(columns=["minutes", "fuel"], quantiles=quantiles, max_gap=0.8),
    ]
    return [
        *((rule, table) for rule in made),
        (dq.MisalignedRows(), slid()),
        (dq.FileStructure(), pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"])),
    ]
