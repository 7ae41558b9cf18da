"""Which way is better, which events of a run count, and their statistics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import Any

from ..analysis.spread import mean_and_std
from ..analysis.summary import best_place
from ..errors import ReportingError, suggestion
from ..naming import goal_of, importance, is_loss, ranking_key
from ..records import COVERED, ranks_covered
from .model import Event, Experiment


@dataclass
class Ranking:
    """The metric that orders things. Where nothing tells its goal, nothing is ordered."""

    metric: str
    goal: str | None

    def key(self, value: Any) -> tuple[int, float]:
        return ranking_key(value, self.goal) if self.goal else (0, 0)

    def event_key(self, event: Event) -> tuple[int, float]:
        """An event that leaves ranks out comes last."""
        return self.key(None if ranks_covered(event.metrics) else event.metrics.get(self.metric))


def metric_names(experiments: Iterable[Experiment], wanted: Sequence[str] = ()) -> list[str]:
    """The metrics in these experiments' events, as first seen; or `wanted`, each of which must be among them."""
    found = dict.fromkeys(chain.from_iterable(event.metrics for each in experiments for event in each.events))
    for name in wanted:
        if name not in found:
            known = f"They have: {', '.join(list(found)[:40])}." if found else "They have no events of this type."
            raise ReportingError(f"No experiment here has the metric '{name}'.{suggestion(name, found)} {known}")
    found.pop(COVERED, None)
    return list(dict.fromkeys(wanted) or found)


def ranking_of(experiments: Sequence[Experiment], candidates: Sequence[str], goal: str | None) -> Ranking:
    """By the most telling of `candidates`. The newest run's `goals` count most."""
    goals = {name: way for each in experiments for name, way in each.goals.items()}
    name = min(candidates, key=lambda name: importance("Test", "EPOCH", name, goal_of(name, goals)))
    return Ranking(name, goal or goal_of(name, goals))


def picked(events: list[Event], pick: str, ranking: Ranking) -> list[Event]:
    """With "all" every event; else the last or the best of those that have the ranking's metric, EPOCHs if any do.

    That one gains the other metrics that were reported at its tick. Without the metric, several events have no best.
    One that leaves ranks out is never the best.
    """
    if pick == "best":
        if any(event.is_passing for event in events):
            raise ReportingError("xpctl keeps only the latest Train STEP. For the best, use reporting compare.")
        events = whole_events(events)
    if pick == "all" or len(events) < 2:
        return events
    ranked = [event for event in events if ranking.metric in event.metrics]
    ranked = [event for event in ranked if event.tick_type == "EPOCH"] or ranked
    if pick == "best" and not ranked:
        return []
    chosen = (ranked or events)[-1] if pick == "last" else _best(ranked, ranking)
    metrics: dict[str, Any] = {}
    for event in events:
        if (event.tick, event.tick_type) == (chosen.tick, chosen.tick_type):
            metrics.update(event.metrics)
    return [replace(chosen, metrics=metrics | chosen.metrics)]


def result_events(events: list[Event], pick: str, ranking: Ranking) -> list[Event]:
    """What a run adds to a mean, as in `reporting compare`. With "last", that is each metric's own last value."""
    if pick != "last" or len(events) < 2:
        return whole_events(picked(events, pick, ranking))
    ordered = sorted(events, key=lambda event: event.tick_type == "EPOCH")
    holders = {name: event for event in ordered for name in event.metrics}
    metrics = {name: event.metrics[name] for name, event in holders.items() if not ranks_covered(event.metrics)}
    return [replace(ordered[-1], metrics=metrics)] if metrics else []


def has_diverged(events: list[Event], ranking: Ranking) -> bool:
    """Whether the ranking's metric or a loss is not finite in a run's `result_events`."""
    values = ((name, value) for event in events for name, value in event.metrics.items() if type(value) is float)
    return any(not math.isfinite(value) and (name == ranking.metric or is_loss(name)) for name, value in values)


def _best(events: list[Event], ranking: Ranking) -> Event:
    """As in the run's own summary. A run with no finite value still counts, so that its NaN shows."""
    place = best_place([event.metrics[ranking.metric] for event in events], ranking.goal)
    return min(events, key=ranking.event_key) if place is None else events[place]


def whole_events(events: list[Event]) -> list[Event]:
    """Those whose numbers leave no rank out."""
    return [event for event in events if COVERED not in event.metrics or not ranks_covered(event.metrics)]


def columns(events: list[Event], metrics: list[str]) -> Sequence[Sequence[float]]:
    """The numbers that each metric has in these events."""
    if len(metrics) > 1:
        try:
            values = itemgetter(*metrics)
            rows = [values(event.metrics) for event in events]
            sum(chain.from_iterable(rows))
            return list(zip(*rows, strict=True)) or [()] * len(metrics)
        except (KeyError, TypeError, OverflowError):  # some are missing, or no numbers
            pass
    found: dict[str, list[float]] = {metric: [] for metric in metrics}
    for event in events:
        for name, value in event.metrics.items():
            if name in found and isinstance(value, (float, int)):
                found[name].append(value)
    return list(found.values())


def statistics(values: Sequence[float], extremes: bool = False) -> dict[str, float | None]:
    """avg, the sample's std if there are two values, and with `extremes` min and max. One NaN makes each NaN."""
    mean, std = mean_and_std(values)
    spread = std if len(values) > 1 else None
    if not extremes:
        return {"avg": mean, "std": spread}
    low, high = (math.nan, math.nan) if any(value != value for value in values) else (min(values), max(values))
    return {"avg": mean, "std": spread, "min": low, "max": high}
