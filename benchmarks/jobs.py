"""The jobs on which we are compared with peers.

Each side takes the job's data, does its set-up, and gives the call to time. That call returns an
answer that can be compared. Imports are local, because the peers have an environment of their own.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

FLIGHTS = Path(tempfile.gettempdir()) / "dq-outliers-flights.csv"


class Peer(NamedTuple):
    name: str
    prepare: Callable[[Any], Callable[[], Any]]
    target: float
    own_environment: bool = True


class Job(NamedTuple):
    data: Callable[[], Any]
    ours: Callable[[Any], Callable[[], Any]]
    peers: list[Peer]


def normal(size, outliers=0.0):
    rng = np.random.default_rng(0)
    values, count = rng.normal(size=size), int(size * outliers)
    values[rng.choice(size, count, replace=False)] = rng.choice([-1, 1], count) * rng.uniform(
        10, 30, count
    )
    return values


def table(rows=1_000_000, columns=10, nulls=0.0):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{at}": rng.normal(size=rows) for at in range(columns)})
    return frame.mask(rng.random(frame.shape) < nulls) if nulls else frame


def detecting(rule, **options):
    def prepare(values):
        import dq_outliers as dq
        from dq_outliers.numerics.critical import tietjen_moore

        def call():
            tietjen_moore.cache_clear()
            return getattr(dq, rule)(**options).detect(values).mask

        return call

    return prepare


def hampel_suite(frame):
    import dq_outliers as dq

    suite = dq.Suite([dq.Hampel(max_fraction=0.01)])
    return lambda: [result.flagged for result in suite.validate(frame).results]


def hampel_checks(frame):
    import pandera.pandas as pa

    from dq_outliers import checks

    schema = pa.DataFrameSchema(
        {name: pa.Column(float, checks.hampel(max_fraction=0.01)) for name in frame}
    )
    counts = hampel_suite(frame)()
    return lambda: schema.validate(frame) is not None and counts


def hampel_by_hand(frame):
    import pandera.pandas as pa

    def call():
        counts = []

        def hampel(column):
            apart = (column - column.median()).abs()
            counts.append(int((apart > 3 * 1.4826 * apart.median()).sum()))
            return counts[-1] <= 0.01 * len(column)

        pa.DataFrameSchema({name: pa.Column(float, pa.Check(hampel)) for name in frame}).validate(
            frame
        )
        return counts

    return call


def through_gx(make):
    def prepare(frame):
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        from dq_outliers import expectations

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        suite = gx.ExpectationSuite(
            "sigma",
            [make(gx.expectations, expectations, column=name, mostly=0.99) for name in frame],
        )
        return lambda: sorted(
            one.result["unexpected_count"] for one in batch.validate(suite).results
        )

    return prepare


our_sigma = through_gx(lambda _, ours, **given: ours.ExpectColumnValuesToPassThreeSigma(**given))
gx_z_scores = through_gx(
    lambda gx, _, **given: gx.ExpectColumnValueZScoresToBeLessThan(
        threshold=3, double_sided=True, **given
    )
)
gx_outliers = through_gx(
    lambda gx, _, **given: gx.ExpectColumnValuesToNotBeOutliers(method="std", multiplier=3, **given)
)


def statsmodels_hampel(values):
    from statsmodels.robust import mad

    def call():
        median = np.median(values)
        return np.abs(values - median) > 3 * mad(values, c=1 / 1.4826, center=median)

    return call


def grouped():
    return table(columns=1).assign(g=np.random.default_rng(1).integers(10_000, size=1_000_000))


def pandas_grouped(frame):
    def call():
        apart = (frame["x0"] - frame.groupby("g")["x0"].transform("median")).abs()
        return (apart > 3 * 1.4826 * apart.groupby(frame["g"]).transform("median")).to_numpy()

    return call


def grubbstest(values):
    from grubbstest import run_Grubbs

    listed = values.tolist()
    # It gives only z-scores. 5.03 is Grubbs's critical value for this size.
    return lambda: partial(lambda scores: np.abs(np.array(scores)[:, 1]) > 5.03, run_Grubbs(listed))


def removed(values, kept):
    return lambda: ~np.isin(values, kept)


def outlier_utils(values):
    from outliers import smirnov_grubbs

    return lambda: removed(values, smirnov_grubbs.test(values, 0.05))


def posthocs_esd(values):
    from scikit_posthocs import outliers_gesd

    return lambda: removed(values, outliers_gesd(values, 2000))


def posthocs_tietjen(values):
    from scikit_posthocs import outliers_tietjen

    return lambda: removed(values, outliers_tietjen(values, 10))


def rolling(window):
    """The peer's window lacks its last value and skips the ends, so borderline flags differ.

    The answers are compared on the largest planted spikes.
    """

    def planted(values, rows):
        return lambda: (np.isin(np.arange(len(values)), rows()) & (abs(values) > 25))[
            window:-window
        ]

    def ours(values):
        call = detecting("RollingHampel", window=window)(values)
        return lambda: planted(values, partial(np.flatnonzero, call()))

    def theirs(values):
        from hampel_filter import hampel

        return lambda: planted(values, partial(np.ravel, hampel(values, window // 2, 3)))

    return Job(lambda: normal(1_000_000, 0.01), ours, [Peer("hampel-filter", theirs, 5)])


def our_medcouple(values):
    from dq_outliers.numerics.medcouple import medcouple

    return lambda: round(medcouple(values), 8)


def statsmodels_medcouple(values):
    from statsmodels.stats.stattools import medcouple

    return lambda: round(float(medcouple(values)), 8)


def cloud():
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(5), np.eye(5) + 1, 100_000)
    rows[:5000, 0] += 25
    return rows


def our_mcd(rows):
    import dq_outliers as dq

    return lambda: dq.RobustMahalanobis().detect(rows).scores > 100


def sklearn_mcd(rows):
    from sklearn.covariance import MinCovDet

    return lambda: MinCovDet(random_state=0).fit(rows).dist_ > 100


def with_copies():
    frame = table(columns=48)
    return frame.assign(x48=frame["x3"].copy() * 1, x49=frame["x20"].copy() * 1)


def our_duplicates(frame):
    import dq_outliers as dq

    return lambda: dq.Suite([dq.DuplicateColumns()]).validate(frame).results[0].evidence["groups"]


def hashed_duplicates(frame):
    def call():
        by_hash = {}
        for name, column in frame.items():
            by_hash.setdefault(
                hash(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()), []
            ).append(name)
        return [names for names in by_hash.values() if len(names) > 1]

    return call


def whole_program(*arguments):
    def call():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )
            return any(Path(folder).rglob("*.html"))

    return lambda _: call


EVIDENTLY = f"""
import pandas as pd
from evidently import Report
from evidently.presets import DataSummaryPreset
frame = pd.read_csv({str(FLIGHTS)!r})
Report([DataSummaryPreset()], include_tests=True).run(frame).save_html("report.html")
"""
POINTBLANK = f"""
import pandas as pd, pointblank as pb
frame = pd.read_csv({str(FLIGHTS)!r})
plan = pb.Validate(frame).rows_distinct().col_vals_not_null(list(frame))
for name, column in frame.select_dtypes("number").items():
    first, third = column.quantile([0.25, 0.75])
    plan = plan.col_vals_between(name, 4 * first - 3 * third, 4 * third - 3 * first, na_pass=True)
open("report.html", "w").write(plan.interrogate().get_tabular_report().as_raw_html())
"""

JOBS = {
    "Hampel suite, 1M x 10, native": Job(
        table, hampel_suite, [Peer("pandas check in pandera", hampel_by_hand, 8, False)]
    ),
    "Hampel suite, 1M x 10, pandera": Job(
        table, hampel_checks, [Peer("pandas check in pandera", hampel_by_hand, 3, False)]
    ),
    "3-sigma, 1M x 10, GX": Job(
        table,
        our_sigma,
        [
            Peer("GX z-scores", gx_z_scores, 10, False),
            Peer("GX not-outliers", gx_outliers, 2, False),
        ],
    ),
    "3-sigma, 1M x 10, GX, 5% nulls": Job(
        lambda: table(nulls=0.05), our_sigma, [Peer("GX not-outliers", gx_outliers, 2, False)]
    ),
    "Hampel detect, 10M": Job(
        lambda: normal(10_000_000),
        detecting("Hampel"),
        [Peer("statsmodels", statsmodels_hampel, 4)],
    ),
    "Hampel, 1M in 10,000 groups": Job(
        grouped, detecting("Hampel", by="g"), [Peer("pandas transform", pandas_grouped, 2, False)]
    ),
    "Grubbs, 100k, 1% outliers": Job(
        lambda: normal(100_000, 0.01),
        detecting("Grubbs"),
        [Peer("grubbstest", grubbstest, 10), Peer("outlier-utils", outlier_utils, 10)],
    ),
    "Generalized ESD, 100k, up to 2%": Job(
        lambda: normal(100_000, 0.01),
        detecting("GeneralizedESD", max_outliers=2000),
        [Peer("scikit-posthocs", posthocs_esd, 50)],
    ),
    "Tietjen-Moore, 100k, k = 10": Job(
        lambda: normal(100_000, 0.0001),
        detecting("TietjenMoore", k=10),
        [Peer("scikit-posthocs", posthocs_tietjen, 100)],
    ),
    "Rolling Hampel, 1M, window 11": rolling(11),
    "Rolling Hampel, 1M, window 101": rolling(101),
    "Medcouple, 1M": Job(
        lambda: np.exp(normal(1_000_000)),
        our_medcouple,
        [Peer("statsmodels", statsmodels_medcouple, 20)],
    ),
    "MCD, 100k x 5": Job(cloud, our_mcd, [Peer("scikit-learn", sklearn_mcd, 20)]),
    "Duplicate columns, 1M x 50": Job(
        with_copies, our_duplicates, [Peer("pandas hashes", hashed_duplicates, 5, False)]
    ),
    "Command line, flights CSV to docs": Job(
        lambda: None,
        whole_program("-m", "dq_outliers", "validate", FLIGHTS),
        [
            Peer("Evidently", whole_program("-c", EVIDENTLY), 6),
            Peer("pointblank", whole_program("-c", POINTBLANK), 1),
        ],
    ),
}
