"""A run as one row of a table: its facts, hyperparameters and metrics."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from .._text.messages import some_of
from .._values.config import dotted
from ..errors import ReportingError, suggestion
from ..naming import by_preference, importance, is_timing, phase_order
from ..records import COVERED, Alert
from ..runs.liveness import last_heartbeat, may_be_running
from ..runs.run import Attempt
from .columns import SYSTEM, Column, Key
from .restarts.goodput import Timeline, read_timeline
from .restarts.timeline import Resume
from .stored import StoredRun
from .summary import MetricSummary, Summary

FACTS = ("name", "status", "tags", "task", "owner", "started", "duration", "idle")

_NOTE = "NOTE"  # the tick type of a note that is used as a metric

_Part = TypeVar("_Part")


class RunRow:
    """A `run` as a table's row, under `name`. Each property is read once, when it is first asked for.

    If the journal can't be read, what comes from it is empty, and `damage` says why.
    """

    def __init__(self, run: StoredRun, name: str) -> None:
        self.run = run
        self.name = name
        self.task: str = run.info["task"]
        self.owner: str | None = run.info.get("user")
        self.started: float = run.info["created"]

    @property
    def status(self) -> str:
        return "damaged" if self.damage else self._job_status

    @cached_property
    def damage(self) -> list[str]:
        """A sentence for each fault in the run's files."""
        return self.run.damage

    @cached_property
    def _job_status(self) -> str:
        return self.run.status if may_be_running(self.run.info) else self.run.info["status"]

    @cached_property
    def tags(self) -> list[str]:
        return self.run.tags

    @cached_property
    def last_seen(self) -> float:
        """The time of the run's end, or else of its last sign of life."""
        ended = self._job_status != "running" and self.run.info.get("ended")
        return ended or max(self._last_heartbeat(), self.summary.time, self.run.info["started"] or 0.0)

    @cached_property
    def duration(self) -> float | None:
        """The seconds from the run's creation until it was last seen, or until now if it is running."""
        end = time.time() if self._job_status == "running" else self.last_seen
        return end - self.started if end and self.started else None

    @cached_property
    def idle(self) -> float | None:
        """The seconds since its last record, or else since its start. None once it has finished."""
        since = self.summary.time or self.started
        return max(0.0, time.time() - since) if since and self._job_status != "finished" else None

    def _last_heartbeat(self) -> float:
        return last_heartbeat(self.run.dir)

    @cached_property
    def params(self) -> dict[str, Any]:
        return dotted(self.run.info.get("config", {}))

    @cached_property
    def summary(self) -> Summary:
        return _unless_unreadable(self.run.cache.summary, Summary())

    @cached_property
    def keys(self) -> list[Key]:
        """The keys of the run's columns: metrics, media and system samples."""
        return _unless_unreadable(self.run.cache.keys, [])

    @cached_property
    def system(self) -> dict[str, Column]:
        """The samples of each system metric."""
        if not any(key[0] == SYSTEM for key in self.keys):
            return {}
        return {key[3]: column for key, column in self.run.cache.columns(lambda key: key[0] == SYSTEM).items()}

    @cached_property
    def alerts(self) -> list[Alert]:
        return _unless_unreadable(self.run.alerts, [])

    @cached_property
    def notes(self) -> dict[str, Any]:
        return _unless_unreadable(lambda: self.run.notes, {})

    @cached_property
    def attempts(self) -> list[Attempt]:
        return self.run.attempts()

    @property
    def trained(self) -> Attempt:
        """The attempt whose code and command are the run's."""
        return max(self.attempts, key=lambda attempt: (attempt.trained, attempt.number))

    @cached_property
    def resumes(self) -> list[Resume]:
        """The `timeline`'s resumes. For a run of one attempt and no rewind, the timeline is not read."""
        has_one_attempt = (self.run.info.get("attempt") or {}).get("number") == 1
        is_plain = has_one_attempt and self.summary.count == self.summary.seq
        return [] if is_plain else self.timeline.resumes

    @cached_property
    def timeline(self) -> Timeline:
        info = self.run.info | {"status": self._job_status}
        return _unless_unreadable(lambda: read_timeline(self.run.cache, self.attempts, info), Timeline())

    @cached_property
    def metrics(self) -> dict[str, MetricSummary]:
        return self.summary.named()

    def column(self, metric: MetricSummary) -> Column:
        """The metric's points. A note has one, at the run's end."""
        if metric.tick_type == _NOTE:
            return Column([self.summary.seq + 1], [0], [self.summary.time], [metric.last], [0])
        return self.run.cache.column(metric.phase, metric.tick_type, metric.name)

    def note_as_metric(self, name: str) -> MetricSummary | None:
        """A numeric note as a metric, else None. A final result is often a note, as in wandb's summary."""
        if type(value := self.notes.get(name)) not in (int, float):
            return None
        goal = self.run.goal(name)
        return MetricSummary("Note", _NOTE, name, goal, value, best=value if goal else None, count=1)

    def as_dict(self, metrics: dict[str, MetricSummary] | None = None) -> dict[str, Any]:
        """The row as a flat dict, with all the run's metrics or just `metrics`."""
        metrics = self.metrics if metrics is None else metrics
        row = {name: getattr(self, name) for name in FACTS} | {"dir": self.run.location}
        row |= {f"params.{key}": value for key, value in self.params.items()}
        row |= {name: metric.last for name, metric in metrics.items()}
        row |= {f"{COVERED}.{name}": each.ranks_covered for name, each in metrics.items() if each.ranks_covered}
        return row | {f"best.{name}": metric.best for name, metric in metrics.items() if metric.goal}


def _unless_unreadable(read: Callable[[], _Part], empty: _Part) -> _Part:
    try:
        return read()
    except ReportingError:
        return empty


def summaries_by_metric(rows: Sequence[RunRow], patterns: Sequence[str]) -> dict[str, list[MetricSummary | None]]:
    """Each row's summary of each metric (or else note) that `patterns` name. Valid comes before Test and Train."""
    columns = {}
    for pattern in patterns:
        found = [
            {pattern: row.metrics[pattern]} if pattern in row.metrics else row.summary.select(pattern) for row in rows
        ]
        named = {name: metric for metrics in found for name, metric in metrics.items()}
        if not named and any(notes := [row.note_as_metric(pattern) for row in rows]):
            columns[pattern] = notes
            continue
        if not named:
            known = {name for row in rows for full, metric in row.metrics.items() for name in (full, metric.name)}
            hint = suggestion(pattern, known) or suggestion(pattern, [name for name in known if "/" not in name])
            some = some_of(dict.fromkeys(name for row in rows for name in row.metrics), 20) or "none"
            raise ReportingError(f"No metric matches '{pattern}'.{hint} The runs have: {some}.")
        if pattern.count("/") > 1 and len({(each.phase, each.tick_type, each.name) for each in named.values()}) == 1:
            columns[max(named, key=len)] = [next(iter(metrics.values()), None) for metrics in found]
            continue
        for name in sorted(named, key=lambda name: phase_order(named[name].phase)):
            columns[name] = [metrics.get(name) for metrics in found]
    return columns


def usual_tick_type(metrics: Iterable[MetricSummary | None]) -> str | None:
    """The most common tick type. Only its values are ranked: an epoch's mean is never compared with a batch's."""
    counts = Counter(metric.tick_type for metric in metrics if metric)
    return min(counts, key=lambda kind: (-counts[kind], by_preference(kind), kind), default=None)


def telling_metrics(rows: Sequence[RunRow]) -> dict[str, MetricSummary]:
    """Numeric metrics but timings, most important first. Last come those with no goal, or in under half the runs."""
    runs = Counter(name for row in rows for name in row.metrics)
    metrics = {name: it for row in rows for name, it in row.metrics.items() if type(it.last) in (int, float)}
    names = [name for name, it in metrics.items() if name == f"{it.phase}/{it.name}" and not is_timing(it.name)]
    half = max(runs.values(), default=0) / 2

    def order(name: str) -> tuple[int, ...]:
        it = metrics[name]
        return not it.goal, runs[name] < half, *importance(it.phase, it.tick_type, it.name, it.goal)

    return {name: metrics[name] for name in sorted(names, key=order)}
