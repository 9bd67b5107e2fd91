from dq_outliers.numerics.arrays import Bools
from dq_outliers.numerics.ellipsoid import prediction_cutoff
from dq_outliers.numerics.leave_one_out import LeaveOneOutTest
from dq_outliers.numerics.row_matrix import RowMatrix
from dq_outliers.rules.multivariate import EllipsoidDetector, EllipsoidFit
from dq_outliers.rules.options import Correction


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

    def fit_ellipsoid(self, rows: RowMatrix, usable: Bools, population: int) -> EllipsoidFit:
        sampled = int(usable.sum())

        def tail(size: int) -> float:
            corrected = self.correction == "bonferroni"
            return self.alpha / (size * population / sampled if corrected else 1)

        removal = LeaveOneOutTest(rows, usable, tail)
        kept, rank = int(removal.kept.sum()), removal.ellipsoid.axes.shape[1]
        steps = [{"statistic": found, "critical": limit} for found, limit in removal.steps[:50]]
        notes = []
        if rank < rows.width:
            notes.append(f"{kept:,} rows fit exactly in {rank} of the {rows.width} dimensions.")
        cut = prediction_cutoff(kept, rank, tail(kept))
        evidence = {**steps[0], "steps": steps, "rank": rank}
        return EllipsoidFit(
            removal.ellipsoid, cut, removal.squared, usable & ~removal.kept, notes, evidence
        )
