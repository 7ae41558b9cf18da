"""Files, locks, clocks, forks and the end of a process."""
