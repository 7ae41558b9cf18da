"""A run's journal: one append-only file of JSON lines. docs/reference/guarantees.md describes the format."""
