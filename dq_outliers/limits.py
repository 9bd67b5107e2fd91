"""Bounds on the size of input, which docs/limits.md lists.

Input past one is refused at once. Raising it admits larger input, at the cost that is named here.
"""

TEXT_BYTES = 1_000_000_000
"""The unpacked size of a text file or workbook in memory. Reading takes several times as much."""
TABLE_BYTES = 4_000_000_000
"""The size of a table that is read into memory, at no less than 8 bytes a cell."""
STREAMED_BYTES = 200_000_000_000
"""The size of a file or table that is streamed, all of which may be copied to a temporary folder."""
EXPANSION = 500
"""How many times its stored size a file may unpack to, past `TEXT_BYTES`. Real data stays under 100."""
SHEET_CELLS = 50_000_000
"""The rows times columns of a sheet, out to its last cell. All are held at once, as objects."""
RECORD_CHARACTERS = 64_000_000
"""The length of one row of a text file, which is held whole until its end is found."""
RAGGED_ROWS = 1_000_000
"""The rows that do not match a file's header. The line of each is kept."""
HEADER_LINE = 10_000
"""The line that the option `header` may name. All above it are searched for the delimiter."""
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
"""The cells fetched from an engine at once, which cost transfer time and memory."""
SAMPLED_ROWS = 100_000
"""The rows that a sampling rule takes; nothing is refused. More finds weaker effects, slower."""
ENGINE_GROUPS = 20_000
"""The groups that `by` makes on an engine. Each adds to the size of the queries."""
