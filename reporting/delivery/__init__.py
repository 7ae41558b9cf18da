"""Takes a journal's entries to the hooks. Each hook has a follower, which a driver runs."""
