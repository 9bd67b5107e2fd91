"""The rules as Great Expectations classes. Importing this module registers them with GX.

Each class takes its rule's options, with `mostly` for `max_fraction` and GX's own `severity`.
"""

import dq_outliers as dq
from dq_outliers.expectations.checkpoints import DataDocsAction as DataDocsAction
from dq_outliers.expectations.checkpoints import run_of as run_of
from dq_outliers.expectations.checkpoints import verdict as verdict
from dq_outliers.expectations.expectation import (
    ColumnExpectation,
    MulticolumnExpectation,
    TableExpectation,
)
from dq_outliers.expectations.host import ExpectationsStore as ExpectationsStore
from dq_outliers.expectations.suites import validate as validate


class ExpectColumnValuesToPassThreeSigma(ColumnExpectation):
    rule = dq.ThreeSigma


class ExpectColumnValuesToPassHampel(ColumnExpectation):
    rule = dq.Hampel


class ExpectColumnValuesToPassBoxplot(ColumnExpectation):
    rule = dq.Boxplot


class ExpectColumnValuesToPassGrubbs(ColumnExpectation):
    rule = dq.Grubbs


class ExpectColumnValuesToPassThompsonTau(ColumnExpectation):
    rule = dq.ThompsonTau


class ExpectColumnValuesToPassTietjenMoore(ColumnExpectation):
    rule = dq.TietjenMoore


class ExpectColumnValuesToPassGeneralizedESD(ColumnExpectation):
    rule = dq.GeneralizedESD


class ExpectColumnValuesToPassRollingHampel(ColumnExpectation):
    rule = dq.RollingHampel


class ExpectColumnValuesToPassOutliers(ColumnExpectation):
    rule = dq.Outliers


class ExpectColumnValuesToPassRange(ColumnExpectation):
    rule = dq.Range


class ExpectColumnValuesToPassFrozenFences(ColumnExpectation):
    rule = dq.FrozenFences


class ExpectMulticolumnValuesToPassMahalanobis(MulticolumnExpectation):
    rule = dq.Mahalanobis


class ExpectMulticolumnValuesToPassRobustMahalanobis(MulticolumnExpectation):
    rule = dq.RobustMahalanobis


class ExpectMulticolumnValuesToPassCommonModeOutliers(MulticolumnExpectation):
    rule = dq.CommonModeOutliers


class ExpectTableToHaveNoConstantColumns(TableExpectation):
    rule = dq.ConstantColumns


class ExpectTableToHaveNoDisguisedMissingValues(TableExpectation):
    rule = dq.DisguisedMissing


class ExpectTableToHaveNoDuplicateColumns(TableExpectation):
    rule = dq.DuplicateColumns


class ExpectTableToHaveNoDuplicateRows(TableExpectation):
    rule = dq.DuplicateRows


class ExpectTableToHaveSoundFileStructure(TableExpectation):
    rule = dq.FileStructure


class ExpectColumnScaleToNotBeFragile(ColumnExpectation):
    rule = dq.FragileScale


class ExpectColumnGroupsToBeConsistent(ColumnExpectation):
    rule = dq.InconsistentGroups


class ExpectTableColumnsToBeIrrelevant(TableExpectation):
    rule = dq.IrrelevantColumns


class ExpectTableToHaveNoKeyMismatch(TableExpectation):
    rule = dq.KeyMismatch


class ExpectTableToHaveNoMisalignedRows(TableExpectation):
    rule = dq.MisalignedRows


class ExpectTableToHaveNoMissingColumns(TableExpectation):
    rule = dq.MissingColumns


class ExpectTableToHaveNoMissingPattern(TableExpectation):
    rule = dq.MissingPattern


class ExpectTableToHaveNoMalformedText(TableExpectation):
    rule = dq.MalformedText


class ExpectTableToHaveNoMixedTypes(TableExpectation):
    rule = dq.MixedTypes


class ExpectTableToHaveNoNoiseColumns(TableExpectation):
    rule = dq.NoiseColumns


class ExpectColumnOutlierFractionToBeBetween(ColumnExpectation):
    rule = dq.OutlierFraction
    renamed = {"min_fraction": "min_value", "max_fraction": "max_value"}


class ExpectTableToHaveNoSlippedColumns(TableExpectation):
    rule = dq.SlippedColumns


class ExpectTableToHaveColumnTypes(TableExpectation):
    rule = dq.ColumnTypes


class ExpectColumnToHaveUsualLevels(ColumnExpectation):
    rule = dq.UsualLevels


class ExpectColumnToHaveUsualMissingShare(ColumnExpectation):
    rule = dq.UsualMissing


class ExpectColumnToHaveUsualSpikes(ColumnExpectation):
    rule = dq.UsualSpikes


class ExpectMulticolumnValuesToHaveUsualRelation(MulticolumnExpectation):
    rule = dq.UsualRelation
