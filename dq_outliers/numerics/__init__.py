"""Arrays in, numbers out. Nothing here knows of tables or rules."""
