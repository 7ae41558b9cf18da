"""What the console follows: a meter's pass, a series of plain `step` calls, and the results of each so far."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

from reporting import MetricSummary, Progress, Record, ReportingError, Run, Summary, SummaryCache
from reporting.adapters import WeightedMean
from reporting.display import is_timing

_COUNTERS = frozenset({"lr", "learning_rate", "epoch", "step"})  # whose mean would say nothing
PASS = "pass"
"""The tick type for the results of a meter that makes no record."""

_MOST_KEPT = 20_000  # metric values kept in memory for rewinds


class StepTime:
    """Seconds per step over the last hundred samples, so that a slow start doesn't spoil the ETA for good."""

    def __init__(self, count: float, seconds: float) -> None:
        self._samples = deque([(count, seconds)], maxlen=100)

    def add(self, count: float, seconds: float) -> None:
        last_count, last_seconds = self._samples[-1] if self._samples else (count, seconds)
        if count < last_count or seconds < last_seconds:  # the ticks or the clock went back
            self.restart()
        if not self._samples or count > last_count:
            self._samples.append((count, seconds))

    def restart(self) -> None:
        self._samples.clear()

    def seconds(self) -> float | None:
        if len(self._samples) < 2:
            return None
        (first, began), (last, now) = self._samples[0], self._samples[-1]
        return (now - began) / (last - first)


class Pass:
    """One pass over the data, such as a meter's `with` block. `now` is its latest progress."""

    def __init__(self, progress: Progress) -> None:
        self.now = progress
        self._first_count = progress.count if progress.stage == "start" else 0  # a trainer may resume in mid-pass
        self.step_time = StepTime(self._first_count, 0.0)

    def update(self, progress: Progress) -> None:
        self.now = progress
        self.step_time.add(progress.count, progress.elapsed)

    def steps(self) -> int:
        return self.now.count - self._first_count

    def timings(self, reported: dict[str, float]) -> dict[str, float]:
        """The `reported` timings and its rates. Final rates that leave ranks out would mislead, and are dropped.

        Updates a second are left out unless gradients accumulate: the time per step says the same.
        """
        rates = {} if self.now.ranks_covered and self.now.stage == "end" else self.now.rates
        accumulates = 0 < rates.get("updates_per_sec", 0) * self.now.elapsed < 0.75 * self.steps()
        is_needless = self.now.rates and not accumulates
        return {name: x for name, x in (reported | rates).items() if not (is_needless and name == "updates_per_sec")}

    def results(self) -> dict[str, Any]:
        """The means, and the values that are not averaged. A trainer's pass has none: they come in a record."""
        now = self.now
        return {**now.latest, **now.means} if now.means or now.rates or not now.count else {}


class StepSeries:
    """The STEP records of one phase since its last summary."""

    def __init__(self, first: Record) -> None:
        self.started = first.time
        self.last = first
        self.latest: dict[str, Any] = {}
        self.step_time = StepTime(first.tick, first.time)
        self._means: dict[str, WeightedMean | None] = {}

    def add(self, columns: dict[str, Sequence[Any]], last: Record) -> None:
        for name, values in columns.items():
            self.latest[name] = values[-1]
            try:
                if mean := self._means.setdefault(name, WeightedMean()):
                    mean.add(sum(values) / len(values), len(values))
            except (TypeError, OverflowError):  # not all are numbers, so it has no mean from here on
                self._means[name] = None
        self.last = last
        self.step_time.add(last.tick, last.time)

    def means(self) -> dict[str, float]:
        """The mean of each metric whose latest value is a float. An integer is most likely a counter."""
        means = {name: mean.value for name, mean in self._means.items() if mean}
        return {name: x for name, x in means.items() if type(self.latest[name]) is float and name not in _COUNTERS}


@dataclass(slots=True)
class Result:
    """One phase's column in a summary. `ended` is the pass that led to it, if any."""

    record: Record
    metrics: dict[str, MetricSummary]
    ended: Pass | None

    @property
    def epoch(self) -> float | None:
        """The training epoch of this result, or None. A test has an EPOCH tick, but belongs to no epoch."""
        return self.record.tick if self.record.tick_type == "EPOCH" and self.record.phase != "Test" else None

    def timings(self) -> dict[str, float]:
        """The result's timings, without Hugging Face's for single evaluation sets, such as `wiki/runtime`."""
        found = {name: x for name, x in timings_in(self.record.metrics).items() if "/" not in name}
        return self.ended.timings(found) | {"epoch_time": self.ended.now.elapsed} if self.ended else found


class History:
    """The last and best values of the run's `records`, and of the `passes` that made no record."""

    def __init__(self, run: Run) -> None:
        self.records, self.passes = Summary(run.goal), Summary(run.goal)
        self._cache = SummaryCache(run)
        # What was last loaded, and the records since while they are few: frequent rewinds then read nothing.
        self._loaded: Summary | None = None
        self._since: list[Record] = []

    def load(self, until_seq: int | None = None) -> None:
        """Load the history from the journal. If that fails, no metric gets a goal, so none is shown as best."""
        self.records, self.passes = Summary(lambda name: None), Summary(lambda name: None)
        if self._loaded and until_seq is not None and until_seq >= self._loaded.seq:
            self._loaded.add([record for record in self._since if record.seq <= until_seq])
        else:
            self._loaded = None
            with suppress(ReportingError):
                stored = self._cache.load(until_seq)
                self._loaded = stored if until_seq in (None, stored.seq) else None  # else the disk lacks records
        self.records, self._since = deepcopy(self._loaded) or self.records, []

    def add(self, records: list[Record]) -> dict[str, Sequence[Any]]:
        """Take in records of one phase and tick type, and return their values by metric."""
        columns = self.records.add(records).get((records[0].phase, records[0].tick_type), {})
        if self._loaded:
            self._since += records
            if len(self._since) * max(1, len(columns)) > _MOST_KEPT:
                self._loaded, self._since = None, []
        return columns

    def result(self, record: Record | None, ended: Pass | None) -> Result:
        """Add an evaluation's record, its pass or both to the history, and return them as one result."""
        metrics: dict[str, MetricSummary] = {}
        if record:
            self.add([record])
            metrics = _newest(self.records, record)
        if ended:
            stream = (ended.now.phase, PASS)
            number = self.passes.streams[stream].count + 1 if stream in self.passes.streams else 1
            rest = {name: value for name, value in ended.results().items() if name not in metrics}
            of_pass = Record(rest, number, *stream, ended.now.started + ended.now.elapsed, 0)
            of_pass.ranks_covered = ended.now.ranks_covered
            self.passes.add([of_pass])
            metrics.update(_newest(self.passes, of_pass))
            record = record or of_pass
        assert record
        return Result(record, metrics, ended)


def _newest(summary: Summary, record: Record) -> dict[str, MetricSummary]:
    metrics = summary.streams[record.phase, record.tick_type].metrics
    found = {name: copy(metrics[name]) for name in record.metrics if name in metrics}
    for name, metric in found.items():
        if metric.last_tick != record.tick:  # a late score, for an earlier checkpoint
            metric.last, metric.last_tick, metric.previous = record.metrics[name], record.tick, None
            metric.ranks_covered = record.ranks_covered
    return found


def timings_in(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if is_timing(name) and type(value) in (float, int)}
