"""Medians and deviations within a moving window."""
