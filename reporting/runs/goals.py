"""Moved to `naming`."""

from ..naming import checked_goals, goal_of

__all__ = ["checked_goals", "goal_of"]
