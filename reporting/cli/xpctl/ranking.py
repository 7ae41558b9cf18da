"""Which runs and events go into an answer, their statistics and their order, with remarks on what is left out.

The rules are those of `reporting compare`.
"""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ..._text.messages import counted, some_of
from ...analysis.spread import mean_and_std
from ...analysis.summary import best_place
from ...errors import ReportingError, suggestion
from ...experiments.model import DIVERGED, FINISHED, Event, Experiment
from ...naming import goal_of, importance, is_loss, no_best_without_goal, ranking_key
from ...records import COVERED
from ..output import remark

Result = list[dict[str, Any]]
"""The metrics that one run adds to a mean: one set, or with `--pick all` one for each event."""


class Ranking:
    """The `names` of the metrics to show of some experiments, and the `metric` and `goal` that order them.

    That metric is `sort`, else the first of `metrics`, else the most important. Without a goal, nothing is ordered.
    """

    def __init__(
        self, runs: list[Experiment], metrics: Sequence[str], goal: str | None, pick: str, sort: str | None = None
    ) -> None:
        found = dict.fromkeys(chain.from_iterable(event.metrics for each in runs for event in each.events))
        asked = [*filter(None, [sort]), *metrics]
        for name in asked:
            if name not in found:
                known = f"They have: {some_of(found, 40)}." if found else "They have no events of this type."
                raise ReportingError(f"No experiment here has the metric '{name}'.{suggestion(name, found)} {known}")
        found.pop(COVERED, None)
        self.names = list(dict.fromkeys(metrics) or found)
        goals = {name: way for each in runs for name, way in each.goals.items()}  # the newest run's count most
        candidates = asked[:1] or self.names or [""]
        self.metric = min(candidates, key=lambda name: importance("Test", "EPOCH", name, goal_of(name, goals)))
        self.goal = goal or goal_of(self.metric, goals)
        self._pick = pick
        self._taken_once: set[str] = set()  # the metrics that a best event has gained from another tick
        self._must_be_finite = {self.metric, *metrics, *filter(is_loss, found)}
        if self.goal is None and pick == "best" and self.names:
            raise no_best_without_goal(self.metric)

    def key(self, value: Any) -> tuple[int, float]:
        return ranking_key(value, self.goal) if self.goal else (0, 0)

    def event_key(self, event: Event | None) -> tuple[int, float]:
        """The sort key of an event. One that leaves ranks out comes last."""
        return self.key(event.metrics.get(self.metric) if event and event.is_whole else None)

    def remark_on_order(self, rows: int) -> None:
        if self.goal is None and rows > 1:
            remark(f"These are not ranked. {no_best_without_goal(self.metric)}")

    def picked(self, events: list[Event]) -> list[Event]:
        """The events to use: all, or the last or best of those that have the metric, preferring EPOCHs.

        The chosen event gains the other metrics that were reported at its tick. Of several events that all lack the
        metric, none is the best. Nor is an event that leaves ranks out.
        """
        if self._pick == "best":
            if any(event.is_transient for event in events):
                raise ReportingError("xpctl keeps only the latest Train STEP. For the best, use reporting compare.")
            events = [event for event in events if event.is_whole]
        if self._pick == "all" or len(events) < 2:
            return events
        ranked = [event for event in events if self.metric in event.metrics]
        ranked = [event for event in ranked if event.tick_type == "EPOCH"] or ranked
        if self._pick == "last":
            chosen = sorted(ranked or events, key=_lateness)[-1]
        elif not ranked:
            return []
        else:  # a run with no finite value still has one, so that its NaN shows
            chosen = ranked[best_place([event.metrics[self.metric] for event in ranked], self.goal) or 0]
        at_its_tick = [event for event in events if (event.tick, event.tick_type) == (chosen.tick, chosen.tick_type)]
        metrics = {name: value for event in (*at_its_tick, chosen) for name, value in event.metrics.items()}
        return [replace(chosen, metrics=metrics)]

    def results(self, groups: Sequence[list[Experiment]], trials: Mapping[str, Hashable] = {}) -> list[list[Result]]:
        """Each group's results. Of runs with equal `trials` (by id) the last counts. Remarks on what is left out."""
        everyone = [run for runs in groups for run in runs]
        if count := sum(not event.is_whole for run in everyone for event in run.events):
            remark(f"Ranks are missing in {counted(count, 'event')}. No such event is in these figures.")
        self._keep_one_tick_type(everyone)
        found = {run.eid: self._result(run) for run in everyone}
        if self._pick == "best" and (count := [*found.values()].count([])):
            remark(f"No '{self.metric}' to pick the best by in {counted(count, 'run')}; --metric chooses another.")
        for name in sorted(self._taken_once.intersection(self.names)):
            remark(f"{name} was reported only once, so that value is taken, not one at the best {self.metric}.")
        if count := [*found.values()].count(None):
            remark(f"Left out {counted(count, 'run')} whose loss or result is NaN or infinite.")
        kept = [{trials.get(run.eid, run.eid): it for run in runs if (it := found[run.eid])} for runs in groups]
        if count := sum(map(bool, found.values())) - sum(map(len, kept)):
            remark(f"Left out {counted(count, 'run')} whose seed a later run has too.")
        return [list(results.values()) for results in kept]

    def _keep_one_tick_type(self, runs: list[Experiment]) -> None:
        """Empty the runs of the rarer tick type, so that an epoch's mean is never compared with a batch's value."""
        reported = [{event.tick_type for event in run.events if self.metric in event.metrics} for run in runs]
        kinds = ["EPOCH" if "EPOCH" in own else "STEP" if own else None for own in reported]
        if "EPOCH" in kinds and "STEP" in kinds:
            usual = max(("EPOCH", "STEP"), key=kinds.count)
            remark(f"Runs differ in what they report {self.metric} by, so only those by {usual.lower()} count.")
            for run, kind in zip(runs, kinds, strict=True):
                run.events = run.events if kind == usual else []

    def _result(self, run: Experiment) -> Result | None:
        """The run's Result, or None if it diverged: a model whose loss is NaN still has an accuracy, a useless one."""
        if run.progress.get(DIVERGED) or not self._is_finite(last := _last_values(run.events)):
            return None
        if self._pick == "last":
            return [last] if last else []
        result = [event.metrics for event in self.picked(run.events) if event.is_whole]
        if self._pick == "best" and result:
            counts = Counter(name for event in run.events for name in event.metrics)
            once = {name: value for name, value in last.items() if counts[name] == 1 and name not in result[0]}
            result = [result[0] | once]
            self._taken_once.update(once)
        return result if all(map(self._is_finite, result)) else None

    def _is_finite(self, metrics: dict[str, Any]) -> bool:
        return all(math.isfinite(x) for name in self._must_be_finite if type(x := metrics.get(name)) is float)


def finished_only(experiments: list[Experiment], mend: str = "") -> list[Experiment]:
    statuses = Counter(each.true_status() for each in experiments if each.status != FINISHED)
    if statuses:
        kinds = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        remark(f"Left out {counted(statuses.total(), 'unfinished run')} ({kinds}).{mend}")
    return [each for each in experiments if each.status == FINISHED]


def figures(results: list[Result], metric: str, aggregates: Sequence[str] = ("avg", "std")) -> dict[str, float | None]:
    """The `aggregates` of a metric: avg, min, max, or the sample's std, which needs two values. A NaN makes all NaN."""
    if not (values := [x for result in results for each in result if isinstance(x := each.get(metric), (float, int))]):
        return dict.fromkeys(aggregates)
    mean, std = mean_and_std(values)
    found = {"avg": mean, "std": std if len(values) > 1 else None}
    if "min" in aggregates or "max" in aggregates:
        found["min"], found["max"] = (math.nan,) * 2 if any(x != x for x in values) else (min(values), max(values))
    return {name: found[name] for name in aggregates}


def _last_values(events: list[Event]) -> dict[str, Any]:
    """Each metric's last value, from the EPOCHs if they have it. A last value that leaves ranks out is dropped."""
    if len(events) == 1:
        return events[0].metrics if events[0].is_whole else {}
    holders = {name: event for event in sorted(events, key=_lateness) for name in event.metrics}
    return {name: event.metrics[name] for name, event in holders.items() if event.is_whole}


def _lateness(event: Event) -> tuple[bool, float]:
    """Sort key, latest last: EPOCHs after STEPs, then outside Train by tick, as checkpoints are scored in any order."""
    return event.tick_type == "EPOCH", 0 if event.phase == "Train" else event.tick
