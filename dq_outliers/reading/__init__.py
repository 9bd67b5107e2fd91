"""Reads files, keeping every fault that the rules are there to find.

Every file takes one way, whatever its size. `sources` opens the bytes. A format (`delimited`,
`json_records`, `sheets`, `columnar`) gives them as `batches` of cells. `typed_file` surveys all the
batches, decides each column's type once, and converts them. `files` then joins the typed batches
in memory, or has `staging` put them on disk for DuckDB.
"""
