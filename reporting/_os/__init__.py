"""Locks, clocks, forks and the end of a process."""
