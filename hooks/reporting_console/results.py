"""The results of an epoch or evaluation, each set against those before it."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

from reporting import MetricSummary, Record, ReportingError, Run, Summary, SummaryCache

from .activity import Pass
from .choice import TIMINGS

PASS = "pass"
"""The tick type for the results of a meter that makes no record."""

_MOST_KEPT = 20_000  # values


@dataclass(slots=True)
class Result:
    """One phase's column in a summary. `ended` is the pass that led to it, if any."""

    record: Record
    metrics: dict[str, MetricSummary]
    ended: Pass | None

    @property
    def epoch(self) -> float | None:
        """A test is no epoch of training, though it has an epoch's tick."""
        return self.record.tick if self.record.tick_type == "EPOCH" and self.record.phase != "Test" else None

    def timings(self) -> dict[str, float]:
        found = {name: x for name, x in self.record.metrics.items() if name in TIMINGS and type(x) in (float, int)}
        if self.ended and self.ended.now.rates:
            found.pop("updates_per_sec", None)
        if not self.ended:
            return found
        rates = {} if self.ended.now.ranks_covered else self.ended.rates()  # they would pass for the job's
        return {**found, **rates, "epoch_time": self.ended.now.elapsed}


class History:
    """The last and best values of the run's `records`, and of the `passes` that made no record."""

    def __init__(self, run: Run) -> None:
        self.records, self.passes = Summary(run.goal), Summary(run.goal)
        self._cache = SummaryCache(run)
        # What was last loaded, and the records since while they are few: frequent rewinds then read nothing.
        self._loaded: Summary | None = None
        self._since: list[Record] = []

    def load(self, until_seq: int | None = None) -> None:
        """Start from what the journal holds. Where part of the past is unknown, no goal means that nothing is best."""
        self.records, self.passes = Summary(lambda name: None), Summary(lambda name: None)
        if self._loaded and until_seq is not None and until_seq >= self._loaded.seq:
            self._loaded.add([record for record in self._since if record.seq <= until_seq])
        else:
            self._loaded = None
            with suppress(ReportingError):
                stored = self._cache.load(until_seq)
                self._loaded = stored if until_seq in (None, stored.seq) else None  # else the disk lacks some
        self.records, self._since = deepcopy(self._loaded) or self.records, []

    def add(self, records: list[Record]) -> dict[str, Sequence[Any]]:
        """Take in records of one phase and tick type, and return their values by metric."""
        columns = self.records.add(records).get((records[0].phase, records[0].tick_type), {})
        self._cache.offer(self.records)
        if self._loaded:
            self._since += records
            if len(self._since) * max(1, len(columns)) > _MOST_KEPT:
                self._loaded, self._since = None, []
        return columns

    def result(self, record: Record | None, ended: Pass | None) -> Result:
        """Take in an evaluation's record, or its pass, or both."""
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
    return {name: copy(metrics[name]) for name in record.metrics if name in metrics}
