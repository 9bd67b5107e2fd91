"""The names that the examples in docstrings take for granted."""

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq


@pytest.fixture(autouse=True)
def _names_for_examples(doctest_namespace):
    doctest_namespace.update(np=np, pd=pd, Suite=dq.Suite, Hampel=dq.Hampel)
