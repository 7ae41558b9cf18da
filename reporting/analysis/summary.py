"""What a run's records add up to: each metric's last and best value, and counts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..display import format_coverage, format_value, improves
from ..naming import by_preference, goal_of, metric_matches
from ..records import COVERED, Record, Stream, Tick

Columns = dict[str, tuple[Sequence[Any], Sequence[Record]]]
"""Each metric's values, and the records that they are from."""


@dataclass(slots=True)
class MetricSummary:
    """The last and best values of one metric, in one phase and tick type.

    Attributes:
        name: The metric's name.
        phase: Such as "Valid".
        tick_type: Such as "EPOCH".
        goal: "min", "max", or None if it is not known which way is better.
        last: The newest value.
        last_tick: Its tick.
        previous: The value before that.
        best: The best finite value, or None without a goal. Of equal ones, the first.
        best_tick: Its tick.
        count: How many values there are.
        non_finite: How many of them are NaN or infinite.
        first_non_finite_tick: The tick of the first such value.
        partial: How many values leave ranks out. None of those is ever `best` or `previous`.
        ranks_covered: If `last` leaves ranks out, the number of ranks in it.
    """

    phase: str
    tick_type: str
    name: str
    goal: str | None
    last: Any = None
    last_tick: Tick = 0
    previous: Any = None
    best: float | None = None
    best_tick: Tick = 0
    count: int = 0
    non_finite: int = 0
    first_non_finite_tick: Tick = 0
    partial: int = 0
    ranks_covered: int | None = None

    @property
    def marked_last(self) -> Any:
        """`last` for showing: if it leaves ranks out, it is text such as `0.93 (only 3 ranks)`."""
        return format_value(self.last) + format_coverage(self.ranks_covered) if self.ranks_covered else self.last


@dataclass(slots=True)
class StreamSummary:
    """The records of one phase and tick type: the last one's `tick`, their `count`, and their `metrics` by name."""

    tick: Tick = 0
    count: int = 0
    metrics: dict[str, MetricSummary] = field(default_factory=dict)


class Summary:
    """Last and best values and counts, kept up as records are added. `read_run(path).summary()` gives a stored run's.

    `goal` tells which way a metric is better, as `Run.goal` does; by default the metric's name tells. `streams` maps
    each `(phase, tick_type)` to its StreamSummary. `count` is the number of records, and `seq` and `time` are those of
    the last one. Iterating gives each MetricSummary.
    """

    def __init__(self, goal: Callable[[str], str | None] = goal_of) -> None:
        self.goal = goal
        self.streams: dict[Stream, StreamSummary] = {}
        self.count = 0
        self.seq = 0
        self.time = 0.0

    def __iter__(self) -> Iterator[MetricSummary]:
        return (metric for stream in self.streams.values() for metric in stream.metrics.values())

    def add(self, records: Sequence[Record]) -> dict[Stream, dict[str, Sequence[Any]]]:
        """Take in the next `records`, of any streams. A batch costs far less than its records one by one.

        Returns the batch's values by stream and metric, for a caller with sums of its own.
        """
        added: dict[Stream, dict[str, Sequence[Any]]] = {}
        for key, batch in by_stream([record for record in records if record.metrics or not record.media]).items():
            stream = self.streams.get(key) or self.streams.setdefault(key, StreamSummary())
            stream.tick = batch[-1].tick
            stream.count += len(batch)
            columns = columns_of(batch)
            added[key] = {name: values for name, (values, _) in columns.items()}
            take = _take_marked if columns.pop(COVERED, None) else _take  # it marks the others, and is no metric
            for name, (values, holders) in columns.items():
                if name not in stream.metrics:
                    stream.metrics[name] = MetricSummary(*key, name, self.goal(name))
                take(stream.metrics[name], values, holders)
        if records:
            self.count += len(records)
            self.seq, self.time = records[-1].seq, records[-1].time
        return added

    def named(self) -> dict[str, MetricSummary]:
        """Each metric under its shortest name: `Valid/acc`, and `Valid/STEP/acc` where EPOCHs have it too."""
        short: dict[str, MetricSummary] = {}
        for metric in sorted(self, key=lambda metric: by_preference(metric.tick_type)):
            short.setdefault(f"{metric.phase}/{metric.name}", metric)
        named = {}
        for metric in self:
            name = f"{metric.phase}/{metric.name}"
            named[name if short[name] is metric else f"{metric.phase}/{metric.tick_type}/{metric.name}"] = metric
        return named

    def select(self, pattern: str) -> dict[str, MetricSummary]:
        """The metrics that `pattern` names, such as `acc`, `Valid/acc`, `Valid/STEP/acc` or `Valid/*`.

        Unless it gives a tick type, a phase's metric is that of its EPOCHs if they have it, else that of its STEPs.
        """
        found = {}
        for name, metric in self.named().items():
            place = (metric.phase, metric.tick_type, metric.name)
            preferred = name == f"{metric.phase}/{metric.name}"
            if metric_matches(pattern, *place) and (preferred or f"/{metric.tick_type.lower()}/" in pattern.lower()):
                found[name] = metric
        return found


def best_place(values: Sequence[Any], goal: str | None) -> int | None:
    """Where the first of the best finite numbers is among `values`. None if there is none, or no `goal`."""
    if not goal or not values:
        return None
    if _all_finite(values) and bool not in set(map(type, values)):  # the usual case, by built-ins
        return values.index((min if goal == "min" else max)(values))
    best = None
    for place, value in enumerate(values):
        if improves(value, None if best is None else values[best], goal):
            best = place
    return best


def by_stream(records: Sequence[Record]) -> dict[Stream, list[Record]]:
    streams: dict[Stream, list[Record]] = {}
    phase = tick_type = None
    for record in records:
        if record.phase != phase or record.tick_type != tick_type:
            phase, tick_type = record.phase, record.tick_type
            batch = streams.setdefault((phase, tick_type), [])
        batch.append(record)
    return streams


def columns_of(records: list[Record]) -> Columns:
    """A batch by metric, so that sums and extremes are taken by built-ins and not value by value."""
    rows = [record.marked_metrics() for record in records]
    names = tuple(rows[0])
    if list(map(tuple, rows)).count(names) == len(rows):
        by_name = zip(*map(dict.values, rows), strict=True)
        return {name: (values, records) for name, values in zip(names, by_name, strict=True)}
    columns: dict[str, tuple[list[Any], list[Record]]] = {}
    for record, row in zip(records, rows, strict=True):
        for name, value in row.items():
            values, holders = columns.get(name) or columns.setdefault(name, ([], []))
            values.append(value)
            holders.append(record)
    return dict(columns)


def _take_marked(metric: MetricSummary, values: Sequence[Any], holders: Sequence[Record]) -> None:
    """`_take` for a batch in which some records leave ranks out."""
    for value, record in zip(values, holders, strict=True):
        best = metric.best, metric.best_tick
        _take(metric, [value], [record])
        if covered := record.ranks_covered:
            metric.best, metric.best_tick = best
            metric.partial, metric.ranks_covered = metric.partial + 1, covered


def _take(metric: MetricSummary, values: Sequence[Any], holders: Sequence[Record]) -> None:
    metric.previous = values[-2] if len(values) > 1 else None if metric.ranks_covered else metric.last
    metric.last, metric.last_tick, metric.ranks_covered = values[-1], holders[-1].tick, None
    metric.count += len(values)
    place = best_place(values, metric.goal)
    if place is not None and improves(values[place], metric.best, metric.goal):
        metric.best, metric.best_tick = values[place], holders[place].tick
    for value, record in () if _all_finite(values) else zip(values, holders, strict=True):
        if type(value) is float and not math.isfinite(value):
            if not metric.non_finite:
                metric.first_non_finite_tick = record.tick
            metric.non_finite += 1


def _all_finite(values: Sequence[Any]) -> bool:
    try:
        return math.isfinite(sum(values))
    except (TypeError, OverflowError):
        return False
