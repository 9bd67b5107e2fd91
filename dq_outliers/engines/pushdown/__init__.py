"""The backend for tables that stay where they are: lazy frames, DuckDB, Spark and SQL.

From the bottom up: a `Source` speaks to one library, a `Query` builds the rows of one scan,
`Scans` answers many questions with each, and the `QueryBatcher` gathers those questions.
"""

# Importing the translations registers them.
from dq_outliers.engines.pushdown import statistics as statistics
from dq_outliers.engines.pushdown.table import PushdownTable as PushdownTable
