"""A run as one row of a table: its facts, hyperparameters and metrics."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from .._values.config import dotted
from ..errors import ReportingError, suggestion
from ..naming import by_preference, importance, is_timing, phase_order
from ..records import COVERED
from ..runs.liveness import last_heartbeat, may_be_running
from .restarts.timeline import Timeline, read_timeline
from .stored import StoredRun
from .summary import MetricSummary, Summary

FACTS = ("name", "status", "tags", "task", "owner", "started", "duration", "idle")


class RunRow:
    """What tables say of `run`, which they call `name`. Each part is read once, when it is first asked for."""

    def __init__(self, run: StoredRun, name: str) -> None:
        self.run = run
        self.name = name
        self.task: str = run.info["task"]
        self.owner: str | None = run.info.get("user")
        self.started: float = run.info["created"]

    @property
    def status(self) -> str:
        return "damaged" if self.damage else self._told_status

    @cached_property
    def damage(self) -> list[str]:
        """A sentence for each fault in the run's files."""
        return self.run.damage

    @cached_property
    def _told_status(self) -> str:
        status = self.run.info["status"]
        return self.run.status if may_be_running(self.run.info) else status

    @cached_property
    def tags(self) -> list[str]:
        return self.run.tags

    @cached_property
    def duration(self) -> float | None:
        """From when the run was made to its end, or to its last sign of life."""
        end = time.time() if self._told_status == "running" else self.run.info.get("ended")
        end = end or max(self._last_heartbeat(), self.summary.time)
        return end - self.started if end and self.started else None

    @cached_property
    def idle(self) -> float | None:
        """The seconds since its last record, or else since its start. None once it has finished."""
        since = self.summary.time or self.started
        return max(0.0, time.time() - since) if since and self._told_status != "finished" else None

    def _last_heartbeat(self) -> float:
        return last_heartbeat(self.run.dir)

    @cached_property
    def params(self) -> dict[str, Any]:
        return dotted(self.run.info.get("config", {}))

    @cached_property
    def summary(self) -> Summary:
        """A journal that can't be read gives an empty one, and is told of in `damage`."""
        try:
            return self.run.cache.summary()
        except ReportingError:
            return Summary()

    @cached_property
    def timeline(self) -> Timeline:
        """Empty where `summary` is."""
        try:
            return read_timeline(self.run.cache)
        except ReportingError:
            return Timeline()

    @cached_property
    def metrics(self) -> dict[str, MetricSummary]:
        return self.summary.named()

    def as_dict(self, metrics: dict[str, MetricSummary] | None = None) -> dict[str, Any]:
        """With all its metrics, or just `metrics`."""
        metrics = self.metrics if metrics is None else metrics
        row = {name: getattr(self, name) for name in FACTS} | {"dir": self.run.location}
        row |= {f"params.{key}": value for key, value in self.params.items()}
        row |= {name: metric.last for name, metric in metrics.items()}
        row |= {f"{COVERED}.{name}": each.ranks_covered for name, each in metrics.items() if each.ranks_covered}
        return row | {f"best.{name}": metric.best for name, metric in metrics.items() if metric.goal}


def metric_columns(rows: Sequence[RunRow], patterns: Sequence[str]) -> dict[str, list[MetricSummary | None]]:
    """The metrics that `patterns` name, each with its summary in each row. Valid comes before Test and Train."""
    columns = {}
    for pattern in patterns:
        found = [
            {pattern: row.metrics[pattern]} if pattern in row.metrics else row.summary.select(pattern) for row in rows
        ]
        named = {name: metric for metrics in found for name, metric in metrics.items()}
        if not named:
            known = {name for row in rows for full, metric in row.metrics.items() for name in (full, metric.name)}
            hint = suggestion(pattern, known) or suggestion(pattern, [name for name in known if "/" not in name])
            some = ", ".join(list(dict.fromkeys(name for row in rows for name in row.metrics))[:20]) or "none"
            raise ReportingError(f"No metric matches '{pattern}'.{hint} The runs have: {some}.")
        if pattern.count("/") > 1 and len({(each.phase, each.tick_type, each.name) for each in named.values()}) == 1:
            columns[max(named, key=len)] = [next(iter(metrics.values()), None) for metrics in found]
            continue
        for name in sorted(named, key=lambda name: phase_order(named[name].phase)):
            columns[name] = [metrics.get(name) for metrics in found]
    return columns


def usual_tick_type(metrics: Iterable[MetricSummary | None]) -> str | None:
    """The one that most have. Only its values are ranked: an epoch's mean is never set against one batch's value."""
    counts = Counter(metric.tick_type for metric in metrics if metric)
    return min(counts, key=lambda kind: (-counts[kind], by_preference(kind), kind), default=None)


def telling_metrics(rows: Sequence[RunRow]) -> dict[str, MetricSummary]:
    """The numbers that tell of results, the most telling first. Those that under half of the runs have come last."""
    runs = Counter(name for row in rows for name in row.metrics)
    metrics = {name: it for row in rows for name, it in row.metrics.items() if type(it.last) in (int, float)}
    names = [name for name, it in metrics.items() if name == f"{it.phase}/{it.name}" and not is_timing(it.name)]
    half = max(runs.values(), default=0) / 2

    def order(name: str) -> tuple[int, ...]:
        it = metrics[name]
        return not it.goal, runs[name] < half, *importance(it.phase, it.tick_type, it.name, it.goal)

    return {name: metrics[name] for name in sorted(names, key=order)}
