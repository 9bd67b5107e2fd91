"""Multivariate outliers by Mahalanobis (1936) distance, with Wilks's (1963) test repeated."""

from dq_outliers.numerics.arrays import Bools
from dq_outliers.numerics.ellipsoid import prediction_cutoff
from dq_outliers.numerics.leave_one_out import LeaveOneOutTest
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules.multivariate import EllipsoidDetector, EllipsoidFit
from dq_outliers.rules.options import Correction

_MAX_STEPS_IN_EVIDENCE = 50
"""Steps of the test that its evidence lists. More tell more, and make the result larger."""


class Mahalanobis(EllipsoidDetector):
    """Flags rows that do not fit the others, by the leave-one-out F test on their distance.

    It finds a row that is ordinary in each column and impossible in several, and says in which.
    It assumes normal data, and a cluster of outliers can hide itself; `RobustMahalanobis` copes
    with both. Rows with a missing value are not judged. Scores are squared distances.

    >>> rows = [(i, 2 * i) for i in range(12)] + [(2, 12)]
    >>> Mahalanobis().detect(rows).mask.nonzero()[0].tolist()
    [12]
    """

    assumes_normality = True

    correction: Correction = "bonferroni"

    def shape(self, rows: RowMatrix, usable: Bools, population: int) -> EllipsoidFit:
        """The mean and covariance of the rows that remain once no row tests as an outlier."""
        sampled = int(usable.sum())

        def tail_probability(size: int) -> float:
            """The significance level for one row, when `size` of the sampled rows remain."""
            if self.correction == "bonferroni":
                return self.alpha / (size * population / sampled)
            return self.alpha

        test = LeaveOneOutTest(rows, usable, tail_probability)
        kept, rank = int(test.kept.sum()), test.ellipsoid.axes.shape[1]
        steps = [
            {"statistic": statistic, "critical": critical}
            for statistic, critical in test.steps[:_MAX_STEPS_IN_EVIDENCE]
        ]
        notes = []
        if rank < rows.width:
            notes.append(f"{kept:,} rows fit exactly in {rank} of the {rows.width} dimensions.")
        cutoff = prediction_cutoff(kept, rank, tail_probability(kept))
        evidence = {**steps[0], "steps": steps, "rank": rank}
        is_outlier = usable & ~test.kept
        return EllipsoidFit(test.ellipsoid, cutoff, test.squared, is_outlier, notes, evidence)
