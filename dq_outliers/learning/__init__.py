"""Learns a suite from good batches, and replays a suite over past ones."""
