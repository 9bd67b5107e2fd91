"""What happened to a column, as typed facts. Where the data supports none, nothing is claimed."""
