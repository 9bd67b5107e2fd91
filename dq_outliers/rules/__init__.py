"""What a rule is, and the catalog. A rule asks a `Table` for statistics and gives findings."""
