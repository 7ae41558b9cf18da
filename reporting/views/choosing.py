"""Which metrics to show."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

TIMINGS = frozenset({"samples_per_sec", "tokens_per_sec", "updates_per_sec", "epoch_time"})
"""What meters add to a record. They are shown only when asked for."""


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
