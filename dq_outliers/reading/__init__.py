"""Files to tables, as people really save them, hiding nothing that the rules are there to find."""
