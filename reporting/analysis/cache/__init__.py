"""What is derived from a run's journal and kept in its `cache/`: summaries, and records by column."""
