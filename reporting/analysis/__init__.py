"""Reading runs.

From a journal to a table: `cache` parses it once into `columns` and a `summary`. `stored` reads one run from that
cache, `rows` makes it a table's row, and `conditions`, `comparison` and `differences` work on such rows.
"""
