"""A run's journal: one append-only file of JSON lines. docs/guarantees.md describes the format."""
