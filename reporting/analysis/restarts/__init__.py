"""A run's restarts and rewinds: when they were, what they cost, and whether the redone steps came out the same."""
