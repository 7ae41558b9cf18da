"""Which way is better, which events of a run count, and their statistics."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..errors import ReportingError, suggestion
from ..goals import goal_of
from .legacy import as_float
from .model import Event, Experiment


@dataclass
class Ranking:
    """The metric that orders things. Where nothing tells its goal, higher counts as better."""

    metric: str
    goal: str | None

    def key(self, value: Any) -> tuple[int, float]:
        """Sorts the best first, then NaN, then what is no number."""
        if not isinstance(value, (int, float)):
            return 2, 0
        return (1, 0) if value != value else (0, value if self.goal == "min" else -value)

    def event_key(self, event: Event) -> tuple[int, float]:
        return self.key(event.metrics.get(self.metric))


def metric_names(experiments: Iterable[Experiment], wanted: Sequence[str] = ()) -> list[str]:
    """The metrics in these experiments' events, as first seen; or `wanted`, each of which must be among them."""
    found = dict.fromkeys(chain.from_iterable(event.metrics for each in experiments for event in each.events))
    for name in wanted:
        if name not in found:
            known = f"They have: {', '.join(list(found)[:40])}." if found else "They have no events of this type."
            raise ReportingError(f"No experiment here has the metric '{name}'.{suggestion(name, found)} {known}")
    return list(dict.fromkeys(wanted) or found)


def ranking_of(experiments: Sequence[Experiment], candidates: Sequence[str], goal: str | None) -> Ranking:
    """By the first of `candidates` whose goal is known, or else by the first. The newest run's `goals` count most."""
    goals = {name: way for each in experiments for name, way in each.goals.items()}
    rankings = [Ranking(name, goal or goal_of(name, goals)) for name in candidates]
    return next((ranking for ranking in rankings if ranking.goal), rankings[0])


def picked(events: list[Event], pick: str, ranking: Ranking) -> list[Event]:
    """With "all" every event; else the last or the best of those that have the ranking's metric."""
    if pick == "all" or len(events) < 2:
        return events
    events = [event for event in events if ranking.metric in event.metrics] or events
    return [events[-1] if pick == "last" else min(events, key=ranking.event_key)]


def numbers(events: Iterable[Event], metric: str) -> list[float]:
    return [value for event in events if isinstance(value := event.metrics.get(metric), (float, int))]


def average(values: list[float]) -> float:
    try:
        return math.fsum(values) / len(values)
    except (OverflowError, ValueError):  # beyond a float, or infinities of both signs
        return sum(as_float(value) / len(values) for value in values)


def deviation(values: list[float]) -> float:
    """The population's standard deviation, as xpctl has it."""
    mean = average(values)
    if not math.isfinite(mean):
        return math.nan
    if values.count(values[0]) == len(values):
        return 0.0
    try:
        return math.sqrt(math.fsum([(value - mean) ** 2 for value in values]) / len(values))
    except OverflowError:
        return math.hypot(*((as_float(value) - mean) / math.sqrt(len(values)) for value in values))


def _extreme(choose: Callable[[list[float]], float]) -> Callable[[list[float]], float]:
    return lambda values: math.nan if any(value != value for value in values) else choose(values)


AGGREGATES = {"avg": average, "std": deviation, "min": _extreme(min), "max": _extreme(max)}
