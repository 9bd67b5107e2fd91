"""The backend for tables in memory. Blocks, hashing and threads stay in here."""
