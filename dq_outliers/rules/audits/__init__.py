"""Rules that find what is wrong with a table as a whole."""
