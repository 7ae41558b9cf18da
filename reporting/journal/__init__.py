"""A run's journal: one append-only file of JSON lines. docs/reference/run-folder.md describes the format."""
