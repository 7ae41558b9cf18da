"""Keeps what a job prints: `capture` is the job's side, and `relay` the process that passes it on and saves it."""
