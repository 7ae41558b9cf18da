"""Makes runs of what other tools have logged.

`Importer` keeps one run up to date for each `Source` under a path. A new kind of source is a subclass of that, which
`importer.find_sources` finds. A new tool that writes a text log or a table is a class in `tools.py`.
"""
