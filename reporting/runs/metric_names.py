"""Moved to `naming`."""

from ..naming import TIMINGS, metric_matches

__all__ = ["TIMINGS", "metric_matches"]
