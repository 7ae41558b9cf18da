"""What a run's records add up to: each metric's last and best value, and counts."""

import json
import math
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from itertools import compress
from operator import attrgetter
from typing import Any

from ..display import format_coverage, format_value, improves
from ..errors import MALFORMED
from ..naming import by_preference, goal_of, metric_matches
from ..records import Record, Stream, Tick
from .columns import EXTRA, METRIC, OF_THE_LOOP, ONLY_MEDIA, RECORD, Column, Key, columns_of


@dataclass(slots=True)
class MetricSummary:
    """The last and best values of one metric, in one phase and tick type.

    Attributes:
        name: The metric's name.
        phase: Such as "Valid".
        tick_type: Such as "EPOCH".
        goal: "min", "max", or None if it is not known which way is better.
        last: The training loop's newest value. For scores, which may come in any order, the one at the highest tick.
        last_tick: Its tick.
        previous: The value before that.
        best: The best finite value, or None without a goal. Of equal ones, the first.
        best_tick: Its tick.
        count: How many values there are.
        non_finite: How many of them are NaN or infinite.
        first_non_finite_tick: The tick of the first such value.
        partial: How many values leave ranks out. None of those is ever `best` or `previous`.
        ranks_covered: If `last` leaves ranks out, the number of ranks in it.
        extra: Whether the newest value was reported beside the loop, as by `attach`.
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
    extra: bool = False

    @property
    def whole_last(self) -> Any:
        """`last` for comparing: None if it leaves ranks out."""
        return None if self.ranks_covered else self.last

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

    `goal` says which way a metric is better, as `Run.goal` does; by default it goes by the name. `streams` maps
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
        columns = columns_of(records)
        self.add_columns(columns)
        added: dict[Stream, dict[str, Sequence[Any]]] = {}
        for (role, phase, tick_type, name), column in columns.items():
            if role == METRIC:
                added.setdefault((phase, tick_type), {})[name] = column.values
        return added

    def add_columns(self, columns: Mapping[Key, Column]) -> None:
        """`add`, for records by column."""
        for (role, phase, tick_type, name), column in columns.items():
            if role == METRIC and column.seqs:
                records = columns[RECORD, phase, tick_type, ""]
                extra = records.values[bisect_left(records.seqs, column.seqs[-1])] == EXTRA
                metric = MetricSummary(phase, tick_type, name, self.goal(name), extra=extra)
                self._add_metric(_summarized(metric, column))
            elif role == RECORD and column.seqs:
                self.count += len(column.seqs)
                self.seq, self.time = max((self.seq, self.time), (column.seqs[-1], column.times[-1]))
                kinds, ticks = column.values, column.ticks
                count = len(kinds) - kinds.count(ONLY_MEDIA)
                if phase == "Train" and OF_THE_LOOP in kinds:
                    self._add_records((phase, tick_type), ticks[-1 - kinds[::-1].index(OF_THE_LOOP)], count, False)
                elif count:
                    self._add_records((phase, tick_type), max(compress(ticks, kinds)), count, True)

    def extend(self, later: "Summary") -> None:
        """Merge in the summary of the next records. `later` must not be used afterwards."""
        for key, stream in later.streams.items():
            self._add_records(key, stream.tick, stream.count, all(map(_is_ordered_by_tick, stream.metrics.values())))
        for metric in later:
            self._add_metric(metric)
        if later.count:
            self.count, self.seq, self.time = self.count + later.count, later.seq, later.time

    def _add_records(self, key: Stream, tick: Tick, count: int, by_tick: bool) -> None:
        stream = self.streams.setdefault(key, StreamSummary(tick))
        stream.tick, stream.count = max(tick, stream.tick) if by_tick else tick, stream.count + count

    def _add_metric(self, later: MetricSummary) -> None:
        metrics = self.streams[later.phase, later.tick_type].metrics
        if (metric := metrics.get(later.name)) is None:
            metrics[later.name] = later
            return
        if later.last_tick >= metric.last_tick or not _is_ordered_by_tick(later):
            metric.previous = later.previous if later.count > 1 else metric.whole_last
            metric.last, metric.last_tick, metric.ranks_covered = later.last, later.last_tick, later.ranks_covered
        metric.extra = later.extra
        if improves(later.best, metric.best, metric.goal):
            metric.best, metric.best_tick = later.best, later.best_tick
        if not metric.non_finite:
            metric.first_non_finite_tick = later.first_non_finite_tick
        metric.count += later.count
        metric.non_finite += later.non_finite
        metric.partial += later.partial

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
    """The index of the best finite number in `values`; the first of equals. None if there is none, or no `goal`."""
    if not goal or not values:
        return None
    if _all_finite(values) and (isinstance(values, array) or bool not in set(map(type, values))):  # the fast path
        return values.index((min if goal == "min" else max)(values))
    best = None
    for place, value in enumerate(values):
        if improves(value, None if best is None else values[best], goal):
            best = place
    return best


def _is_ordered_by_tick(metric: MetricSummary) -> bool:
    """Whether `last` is the value at the highest tick. Not for the loop's metrics, whose ticks may restart."""
    return metric.extra or metric.phase != "Train"


def _summarized(metric: MetricSummary, column: Column) -> MetricSummary:
    values, ticks, covered, whole = column.values, column.ticks, column.ranks_covered, column.whole()
    places = range(len(ticks))
    *before, last = (sorted(places, key=ticks.__getitem__) if _is_ordered_by_tick(metric) else places)[-2:]
    metric.last, metric.last_tick, metric.ranks_covered = values[last], ticks[last], covered[last] or None
    metric.previous = values[before[0]] if before and not covered[before[0]] else None
    metric.count, metric.partial = len(values), len(values) - len(whole.values)
    if (place := best_place(whole.values, metric.goal)) is not None:
        metric.best, metric.best_tick = whole.values[place], whole.ticks[place]
    if not _all_finite(values):
        odd = [tick for tick, value in zip(ticks, values, strict=True) if type(value) is float and value - value]
        metric.non_finite, metric.first_non_finite_tick = len(odd), next(iter(odd), 0)
    return metric


def _all_finite(values: Sequence[Any]) -> bool:
    try:
        return math.isfinite(sum(values))
    except (TypeError, OverflowError):
        return False


def summary_as_text(summary: Summary) -> str:
    """The summary as text, for the cache and a mirror's manifest. Empty if JSON can't hold it."""
    row_of = attrgetter(*(field.name for field in fields(MetricSummary)))
    streams = [[*key, it.tick, it.count, list(map(row_of, it.metrics.values()))] for key, it in summary.streams.items()]
    with suppress(ValueError):  # an integer with too many digits
        return f"{json.dumps([summary.seq, summary.time, summary.count, None])}\t{json.dumps(streams)}"
    return ""


def summary_from_text(text: str, goal: Callable[[str], str | None]) -> Summary | None:
    """The reverse of `summary_as_text`; None if the text is anything else, or the goals have changed since."""
    summary = Summary(goal)
    with suppress(*MALFORMED):
        (seq, time, count, _), streams = map(json.loads, text.split("\t"))
        summary.seq, summary.time, summary.count = int(seq), time + 0, int(count)
        for phase, tick_type, tick, count, rows in streams:
            metrics = {row[2]: MetricSummary(phase, tick_type, *row[2:]) for row in rows}
            summary.streams[phase + "", tick_type + ""] = StreamSummary(tick + 0, int(count), metrics)
        if all(_has_valid_types(metric) and metric.goal == goal(metric.name) for metric in summary):
            return summary
    return None


def _has_valid_types(metric: MetricSummary) -> bool:
    numbers = (metric.last_tick, metric.best or 0, metric.best_tick, metric.non_finite, metric.first_non_finite_tick)
    counts = (metric.count, metric.partial, metric.ranks_covered or 0)
    return type(metric.name) is str and set(map(type, counts)) == {int} and set(map(type, numbers)) <= {int, float}
