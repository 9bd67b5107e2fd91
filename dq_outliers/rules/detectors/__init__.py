"""Rules that flag outlying values or rows. Each also has `detect`."""
