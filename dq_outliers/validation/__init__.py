"""Runs rules on a table, and gives plain results. Every interface comes through here."""
