"""A stored run's summary, from the newest snapshot in its cache that still holds and the records after that."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

from ..summary import MetricSummary, StreamSummary, Summary
from .current import CurrentRecords, open_journal
from .files import QUICKLY_READ, UNREADABLE, CacheFile, RunLike, Stamp, journal_stamp, was_rewritten

_RECORDS_APART = 2000
_WORTH_SAVING = 100  # records
_as_row = attrgetter(*(field.name for field in fields(MetricSummary)))


class _Snapshot(NamedTuple):
    """A summary of `records` records up to `seq`, as JSON. It has a `stamp` if it was taken at the journal's end."""

    seq: int
    time: float
    records: int
    stamp: Stamp | None
    body: str


class SummaryCache:
    """The snapshots in the folder of `run`, which make its Summary quick to get however long it is.

    `met_damage` turns True once `load` has skipped a damaged line.
    """

    def __init__(self, run: RunLike) -> None:
        self._run = run
        self._due = _RECORDS_APART
        self.met_damage = False
        self._unsaved: list[_Snapshot] = []  # the last one, so that following a read-only run reads only what is new

    def load(self, until_seq: int | None = None) -> Summary:
        """The run's summary, without superseded records; with `until_seq`, only up to that record."""
        summary = self._load(until_seq, only_if_quick=False)
        assert summary is not None
        return summary

    def load_if_quick(self) -> Summary | None:
        """`load`, or None if that would have to read more than 20,000 records."""
        return self._load(None, only_if_quick=True)

    def checked_to(self) -> int | None:
        """The journal's last seq, if it has not changed since it was last read to its end and found whole."""
        newest = next(self._snapshots(), None)
        return newest.seq if newest and newest.stamp == journal_stamp(self._run.dir) else None

    def offer(self, summary: Summary) -> None:
        """For a hook that keeps a `summary`, after each batch: now and then it is saved, to spare readers the journal.

        It never raises. A snapshot that lacks records, or holds superseded ones, is never used.
        """
        if summary.seq >= self._due:
            self._due = _next_due(summary)
            self._save(summary)

    def _load(self, until_seq: int | None, only_if_quick: bool) -> Summary | None:
        stamp = journal_stamp(self._run.dir)
        goal = self._run.goal
        snapshots: Iterable[_Snapshot] = chain(self._unsaved, self._snapshots())
        for newest in islice(self._snapshots(), 1):
            if newest.stamp == stamp and until_seq is None and (summary := _restored(newest, goal)):
                return summary
            if newest.stamp and was_rewritten(newest.stamp, stamp):
                self._file().replace()
                snapshots = ()
        with open_journal(self._run.dir) as source:
            records = CurrentRecords(source)
            end = records.end if until_seq is None else min(records.end, until_seq)
            # A hook's snapshot can't tell that the disk holds its records, so only reading them all earns a stamp.
            is_short = self._run.info.get("ended") and end <= QUICKLY_READ
            if is_short and only_if_quick:
                snapshots = ()
            summary = _newest_that_holds(snapshots, records, end, goal) or Summary(goal)
            start, self._due = summary.seq, _next_due(summary)
            if only_if_quick and end - start > QUICKLY_READ:
                return None
            for batch, last in records.batches(start + 1, end):
                summary.add(batch)
                summary.seq, summary.time = last.seq, last.time
                if self._due <= summary.seq < end and records.are_whole(1, summary.seq, summary.count):
                    self.offer(summary)
            at_end = until_seq is None and not (is_short and start) and stamp == journal_stamp(self._run.dir)
            # A live run may be asked every second. An ended one is worth a snapshot that spares opening the journal.
            worth = summary.seq - start >= _WORTH_SAVING or (start and at_end and self._run.info.get("ended"))
            if worth and records.are_whole(1, summary.seq, summary.count):
                self._save(summary, stamp if at_end else None)
            self.met_damage |= source.damaged
        return summary

    def _file(self) -> CacheFile:
        return CacheFile(self._run.dir, "summaries-2")

    def _save(self, summary: Summary, stamp: Stamp | None = None) -> None:
        with suppress(ValueError, TypeError):  # an integer with too many digits for JSON
            snapshot = _snapshot_of(summary, stamp)
            saved = self._file().append_line(_as_line(snapshot))
            self._unsaved = [] if saved else [snapshot]

    def _snapshots(self) -> Iterator[_Snapshot]:
        return filter(None, map(_from_line, self._file().lines_backwards()))


def summary_as_text(summary: Summary) -> str:
    """For keeping outside the run's folder. It is empty if JSON can't hold the summary."""
    with suppress(ValueError, TypeError):
        return _as_line(_snapshot_of(summary, None))
    return ""


def summary_from_text(text: str, goal: Callable[[str], str | None]) -> Summary | None:
    """The reverse of `summary_as_text`; None if the text is anything else."""
    snapshot = _from_line(text)
    return snapshot and _restored(snapshot, goal)


def _snapshot_of(summary: Summary, stamp: Stamp | None) -> _Snapshot:
    streams = [
        [*key, stream.tick, stream.count, list(map(_as_row, stream.metrics.values()))]
        for key, stream in summary.streams.items()
    ]
    return _Snapshot(summary.seq, summary.time, summary.count, stamp, json.dumps(streams))


def _as_line(snapshot: _Snapshot) -> str:
    return f"{json.dumps(snapshot[:-1])}\t{snapshot.body}"


def _from_line(line: str) -> _Snapshot | None:
    head, _, body = line.partition("\t")
    with suppress(*UNREADABLE):
        seq, time, count, stamp = json.loads(head)
        return _Snapshot(int(seq), time, int(count), (int(stamp[0]), int(stamp[1])) if stamp else None, body)
    return None


def _next_due(summary: Summary) -> int:
    """Snapshots stay small beside the journal, however many streams a run has."""
    return summary.seq + max(_RECORDS_APART, 20 * len(summary.streams))


def _newest_that_holds(
    snapshots: Iterable[_Snapshot], records: CurrentRecords, end: int, goal: Callable[[str], str | None]
) -> Summary | None:
    for each in snapshots:
        holds = each.seq <= end and each.records == records.count(1, each.seq) and records.has(each.seq, each.time)
        if holds and (summary := _restored(each, goal)):
            return summary
    return None


def _restored(snapshot: _Snapshot, goal: Callable[[str], str | None]) -> Summary | None:
    """None if the snapshot is unreadable, or the goals have changed since."""
    summary = Summary(goal)
    summary.seq, summary.time, summary.count = snapshot.seq, snapshot.time, snapshot.records
    with suppress(*UNREADABLE):
        for phase, tick_type, tick, count, rows in json.loads(snapshot.body):
            metrics = {metric.name: metric for metric in (MetricSummary(phase, tick_type, *row[2:]) for row in rows)}
            summary.streams[phase + "", tick_type + ""] = StreamSummary(tick + 0, int(count), metrics)
        if all(_is_sound(metric) and metric.goal == goal(metric.name) for metric in summary):
            return summary
    return None


def _is_sound(metric: MetricSummary) -> bool:
    numbers = (metric.last_tick, metric.best or 0, metric.best_tick, metric.non_finite, metric.first_non_finite_tick)
    counts = (metric.count, metric.partial, metric.ranks_covered or 0)
    return type(metric.name) is str and set(map(type, counts)) == {int} and set(map(type, numbers)) <= {int, float}
