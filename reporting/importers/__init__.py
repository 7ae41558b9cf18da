"""Makes runs of what other tools have logged.

`Importer` keeps one run up to date for each `Source` under a path. A new kind of source is a subclass of that, and a
function in `importer._FINDERS`. A new tool that writes a text log or a table is a class in `tools.py`.
"""
