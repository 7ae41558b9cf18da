"""Reading runs.

From a journal to a table: `cache` parses it once into `columns` and a `summary`; `stored` is one run over that cache,
and `rows` what a table says of it; `conditions`, `comparison` and `differences` work on such rows.
"""
