"""Reading runs: the cache, summaries, queries, comparisons, differences, and what restarts cost."""
