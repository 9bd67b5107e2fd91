"""Statistics and row predicates on a table, wherever it lives. Rules see only `Table`."""
