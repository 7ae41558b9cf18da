"""Reads what other tools have logged, so that it can be reported again."""
