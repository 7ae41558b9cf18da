"""Which runs and events go into an answer, their figures and their order; and telling the user what is left out."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ..._text.messages import counted
from ...analysis.spread import mean_and_std
from ...analysis.summary import best_place
from ...errors import ReportingError, suggestion
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Event, Experiment
from ...naming import goal_of, importance, is_loss, no_best_without_goal, ranking_key
from ...records import COVERED, ranks_covered
from ..output import remark


class Ranking:
    """The `names` of the metrics to show of some experiments, and the `metric` and `goal` that order them.

    That metric is `sort`, else the first that is `wanted`, else the most telling. Without a goal, nothing is ordered.
    """

    def __init__(
        self, experiments: list[Experiment], wanted: Sequence[str], sort: str | None, goal: str | None, pick: str
    ) -> None:
        found = dict.fromkeys(chain.from_iterable(event.metrics for each in experiments for event in each.events))
        for name in [*wanted, *filter(None, [sort])]:
            if name not in found:
                known = f"They have: {', '.join(list(found)[:40])}." if found else "They have no events of this type."
                raise ReportingError(f"No experiment here has the metric '{name}'.{suggestion(name, found)} {known}")
        found.pop(COVERED, None)
        self.names, self._pick = list(dict.fromkeys(wanted) or found), pick
        goals = {name: way for each in experiments for name, way in each.goals.items()}  # the newest run's count most
        candidates = [sort] if sort else wanted[:1] or self.names or [""]
        self.metric = min(candidates, key=lambda name: importance("Test", "EPOCH", name, goal_of(name, goals)))
        self.goal = goal or goal_of(self.metric, goals)
        if self.goal is None and pick == "best" and self.names:
            raise no_best_without_goal(self.metric)

    def key(self, value: Any) -> tuple[int, float]:
        return ranking_key(value, self.goal) if self.goal else (0, 0)

    def event_key(self, event: Event | None) -> tuple[int, float]:
        """An event that leaves ranks out comes last."""
        return self.key(event.metrics.get(self.metric) if event and not ranks_covered(event.metrics) else None)

    def remark_on_order(self, rows: int) -> None:
        if self.goal is None and rows > 1:
            remark(f"These are not ranked. {no_best_without_goal(self.metric)}")

    def picked(self, events: list[Event]) -> list[Event]:
        """With "all" every event of a run; else the last or the best of those that have the metric, EPOCHs if any do.

        That one gains the other metrics that were reported at its tick. Without the metric, several events have no
        best. One that leaves ranks out is never the best.
        """
        if self._pick == "best":
            if any(event.is_passing for event in events):
                raise ReportingError("xpctl keeps only the latest Train STEP. For the best, use reporting compare.")
            events = _whole(events)
        if self._pick == "all" or len(events) < 2:
            return events
        ranked = [event for event in events if self.metric in event.metrics]
        ranked = [event for event in ranked if event.tick_type == "EPOCH"] or ranked
        if self._pick == "last":
            chosen = (ranked or events)[-1]
        elif not ranked:
            return []
        else:  # as in the run's own summary. A run with no finite value still counts, so that its NaN shows
            place = best_place([event.metrics[self.metric] for event in ranked], self.goal)
            chosen = min(ranked, key=self.event_key) if place is None else ranked[place]
        at_its_tick = [event for event in events if (event.tick, event.tick_type) == (chosen.tick, chosen.tick_type)]
        metrics = {name: value for event in (*at_its_tick, chosen) for name, value in event.metrics.items()}
        return [replace(chosen, metrics=metrics)]

    def results(self, groups: Sequence[list[Experiment]]) -> list[list[list[Event]]]:
        """For each group of runs, the events that each adds to a mean. A run that is left out is told of."""
        if count := sum(len(run.events) - len(_whole(run.events)) for runs in groups for run in runs):
            remark(f"Ranks are missing in {counted(count, 'event')}. No such event is in these figures.")
        found = [[self._result(run.events) for run in runs] for runs in groups]
        if self._pick == "best" and (count := sum(runs.count([]) for runs in found)):
            remark(f"No '{self.metric}' to pick the best by in {counted(count, 'run')}; --metric chooses another.")
        kept = [[events for events in runs if not self._has_diverged(events)] for runs in found]
        if count := sum(map(len, found)) - sum(map(len, kept)):
            remark(f"Left out {counted(count, 'run')} whose result is NaN or infinite.")
        return [list(filter(None, runs)) for runs in kept]

    def _result(self, events: list[Event]) -> list[Event]:
        """As in `reporting compare`. With "last", that is each metric's own last value."""
        if self._pick != "last" or len(events) < 2:
            return _whole(self.picked(events))
        ordered = sorted(events, key=lambda event: event.tick_type == "EPOCH")
        holders = {name: event for event in ordered for name in event.metrics}
        metrics = {name: event.metrics[name] for name, event in holders.items() if not ranks_covered(event.metrics)}
        return [replace(ordered[-1], metrics=metrics)] if metrics else []

    def _has_diverged(self, events: list[Event]) -> bool:
        values = ((name, value) for event in events for name, value in event.metrics.items() if type(value) is float)
        return any(not math.isfinite(value) and (name == self.metric or is_loss(name)) for name, value in values)


def finished_only(experiments: list[Experiment], mend: str = "") -> list[Experiment]:
    statuses = Counter(status_of(each) for each in experiments if each.status != FINISHED)
    if statuses:
        kinds = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        remark(f"Left out {counted(statuses.total(), 'unfinished run')} ({kinds}).{mend}")
    return [each for each in experiments if each.status == FINISHED]


def numbers_in(runs: Iterable[list[Event]], metric: str) -> list[float]:
    return [x for events in runs for event in events if isinstance(x := event.metrics.get(metric), (float, int))]


def statistics(values: Sequence[float], aggregates: Sequence[str] = ("avg", "std")) -> dict[str, float | None]:
    """Some of avg, min, max, and the sample's std if there are two values. One NaN makes each NaN."""
    if not values:
        return dict.fromkeys(aggregates)
    mean, std = mean_and_std(values)
    found = {"avg": mean, "std": std if len(values) > 1 else None}
    if "min" in aggregates or "max" in aggregates:
        has_nan = any(value != value for value in values)
        found["min"], found["max"] = (math.nan, math.nan) if has_nan else (min(values), max(values))
    return {name: found[name] for name in aggregates}


def _whole(events: list[Event]) -> list[Event]:
    """Those whose numbers leave no rank out."""
    return [event for event in events if not ranks_covered(event.metrics)]
