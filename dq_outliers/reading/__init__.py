"""Reads files into data frames, keeping every fault that the rules are there to find."""
