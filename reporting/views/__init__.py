"""How stored runs look: the tables, charts and files of `reporting runs`, `show`, `compare`, `diff` and `export`."""
