"""Adapters for trainers. Each module imports its own framework, and this package imports none."""
