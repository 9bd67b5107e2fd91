"""Summaries of good batches, and what they show of each column. Nothing here keeps a table."""
