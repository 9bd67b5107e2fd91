"""The suite, its YAML form, and the default one."""
