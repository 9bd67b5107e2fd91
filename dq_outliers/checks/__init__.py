"""The rules as pandera checks. Importing this module registers them with pandera.

Each factory takes its rule's options. The same names work in `Field(...)` and in a model's
`Config`.
"""

import dq_outliers as dq
from dq_outliers.checks.check import RuleCheck as RuleCheck
from dq_outliers.checks.check import factory as factory
from dq_outliers.checks.validation import judge as judge
from dq_outliers.checks.validation import validate as validate

constant_columns = factory(dq.ConstantColumns)
disguised_missing = factory(dq.DisguisedMissing)
duplicate_columns = factory(dq.DuplicateColumns)
duplicate_rows = factory(dq.DuplicateRows)
file_structure = factory(dq.FileStructure)
fragile_scale = factory(dq.FragileScale)
inconsistent_groups = factory(dq.InconsistentGroups)
irrelevant_columns = factory(dq.IrrelevantColumns)
key_mismatch = factory(dq.KeyMismatch)
malformed_text = factory(dq.MalformedText)
misaligned_rows = factory(dq.MisalignedRows)
missing_columns = factory(dq.MissingColumns)
missing_pattern = factory(dq.MissingPattern)
mixed_types = factory(dq.MixedTypes)
noise_columns = factory(dq.NoiseColumns)
outlier_fraction = factory(dq.OutlierFraction)
slipped_columns = factory(dq.SlippedColumns)
boxplot = factory(dq.Boxplot)
common_mode_outliers = factory(dq.CommonModeOutliers)
generalized_esd = factory(dq.GeneralizedESD)
grubbs = factory(dq.Grubbs)
hampel = factory(dq.Hampel)
mahalanobis = factory(dq.Mahalanobis)
outliers = factory(dq.Outliers)
robust_mahalanobis = factory(dq.RobustMahalanobis)
rolling_hampel = factory(dq.RollingHampel)
thompson_tau = factory(dq.ThompsonTau)
three_sigma = factory(dq.ThreeSigma)
tietjen_moore = factory(dq.TietjenMoore)
column_types = factory(dq.ColumnTypes)
frozen_fences = factory(dq.FrozenFences)
range = factory(dq.Range)
usual_levels = factory(dq.UsualLevels)
usual_missing = factory(dq.UsualMissing)
usual_relation = factory(dq.UsualRelation)
usual_spikes = factory(dq.UsualSpikes)
