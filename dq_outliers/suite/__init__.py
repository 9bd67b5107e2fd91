"""The suite, its YAML form, the runner and its results."""
