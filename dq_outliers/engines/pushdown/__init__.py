"""The engine for tables that stay where they are: lazy frames, DuckDB, Spark and SQL."""
