"""Which way is better, which events of a run count, and their statistics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

from ..errors import ReportingError, suggestion
from ..runs.goals import goal_of, ranking_key
from ..runs.spread import mean_and_std
from .model import Event, Experiment


@dataclass
class Ranking:
    """The metric that orders things. Where nothing tells its goal, higher counts as better."""

    metric: str
    goal: str | None

    def key(self, value: Any) -> tuple[int, float]:
        return ranking_key(value, self.goal)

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
    """With "all" every event; else the last or the best of those that have the ranking's metric.

    Without that metric, several events have no best.
    """
    if pick == "all" or len(events) < 2:
        return events
    ranked = [event for event in events if ranking.metric in event.metrics]
    if pick == "last":
        return (ranked or events)[-1:]
    return [min(ranked, key=ranking.event_key)] if ranked else []


def numbers(events: Iterable[Event], metric: str) -> list[float]:
    return [value for event in events if isinstance(value := event.metrics.get(metric), (float, int))]


def columns(events: list[Event], metrics: list[str]) -> Sequence[Sequence[float]]:
    """The `numbers` of each metric."""
    if len(metrics) > 1:
        try:
            values = itemgetter(*metrics)
            rows = [values(event.metrics) for event in events]
            sum(chain.from_iterable(rows))
            return list(zip(*rows, strict=True)) or [()] * len(metrics)
        except (KeyError, TypeError, OverflowError):  # some are missing, or no numbers
            pass
    return [numbers(events, metric) for metric in metrics]


def statistics(values: Sequence[float], extremes: bool = False) -> dict[str, float]:
    """avg, the population's std as xpctl has it, and with `extremes` min and max. One NaN makes each of them NaN."""
    mean, spread = mean_and_std(values, sample=False)
    if not extremes:
        return {"avg": mean, "std": spread}
    low, high = (math.nan, math.nan) if any(value != value for value in values) else (min(values), max(values))
    return {"avg": mean, "std": spread, "min": low, "max": high}
