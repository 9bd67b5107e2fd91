"""The backend for tables in memory. Blocks, hashing and threads stay in here."""

# Importing the translations registers them.
from dq_outliers.engines.memory import predicates as predicates
from dq_outliers.engines.memory import row_statistics as row_statistics
from dq_outliers.engines.memory import statistics as statistics
from dq_outliers.engines.memory.table import MemoryTable as MemoryTable
