"""Bounds on the size of input, which docs/limits.md lists.

Input past one is refused at once. Raising it admits larger input, at the cost that is named here.
"""

TEXT_BYTES = 1_000_000_000
"""The unpacked size of a text file or workbook. Reading it takes several times as much memory."""
SUITE_BYTES = 8_000_000
"""The size of a suite file, which is parsed whole."""
SUITE_DEPTH = 20
"""How deeply a suite file nests. Loading it recurses once for each level."""
SUITE_NODES = 1_000_000
"""The values in a suite file once aliases are expanded, which a few lines can make billions."""
COLUMNS = 20_000
"""The columns of a table. Each costs a result for every rule."""
GROUPS = 1_000_000
"""The groups that `by` makes in memory. Each costs its own statistics and a label."""
LOOPED_GROUPS = 20_000
"""The groups of a rule that takes one group at a time. Each costs a turn of a Python loop."""
JOINT_COLUMNS = 1_000
"""The columns of a multivariate rule. Inverting their covariance takes cubic time."""
MAX_K = 10_000
"""The option `k` of `tietjen_moore` and `fragile_scale`, whose work grows with it."""
WINDOW = 10_001
"""The window of `rolling_hampel`. The work for each value grows with it."""
FETCHED_CELLS = 10_000_000
"""The cells fetched from an engine for one rule, which cost transfer time and memory."""
SAMPLED_ROWS = 100_000
"""The rows that a sampling rule takes; nothing is refused. More finds weaker effects, slower."""
ENGINE_GROUPS = 20_000
"""The groups that `by` makes on an engine. Each adds to the size of the queries."""
