"""The `dq-outliers` command."""

from dq_outliers.cli.app import main as main
