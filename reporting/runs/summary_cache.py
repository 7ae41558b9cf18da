"""A stored run's summary, from the newest snapshot in its cache that still holds and the records after that.

A snapshot holds if the journal still has its last record, and as many records up to there as the snapshot counts.
Rewinds only ever take records away, so an equal count means the same records.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import fields
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from ..journal.reader import JournalFile, Reader
from ..journal.state import Ranges, count_outside, outside
from ..records import Record
from .cache_files import CacheFile, RunLike, Stamp, journal_stamp, was_rewritten
from .goals import goal_of
from .run import JOURNAL_FILE
from .summary import MetricSummary, StreamSummary, Summary

_FILE = "summaries-1"
_RECORDS_APART = 2000
_WORTH_SAVING = 100  # records
_as_row = attrgetter(*(field.name for field in fields(MetricSummary)))

Goal = Callable[[str], str | None]


class _Head(NamedTuple):
    """What tells whether a snapshot holds. It has a `stamp` if it was taken at the journal's end."""

    seq: int
    time: float
    records: int
    stamp: Stamp | None


_Snapshot = tuple[_Head, bytes]


class SummaryCache:
    """The snapshots in the folder of `run`, which make its Summary quick to get however long it is."""

    def __init__(self, run: RunLike) -> None:
        self._run = run
        self._due = _RECORDS_APART

    def load(self, until_seq: int | None = None) -> Summary:
        """The run's summary, without superseded records; with `until_seq`, only up to that record."""
        file, stamp = self._file(), journal_stamp(self._run.dir)
        goal = partial(goal_of, goals=self._run.info.get("goals"))
        for head, body in islice(_snapshots(file), 1):
            if head.stamp == stamp and until_seq is None and (summary := _restored(head, body, goal)):
                return summary
            if head.stamp and was_rewritten(head.stamp, stamp):
                file.replace()
                return self._read(goal, until_seq, ())
        return self._read(goal, until_seq, _snapshots(file))

    def offer(self, summary: Summary) -> None:
        """For a hook that keeps a `summary`, after each batch: now and then it is saved, to spare readers the journal.

        It never raises. A snapshot that lacks records, or holds superseded ones, is never used.
        """
        if summary.seq >= self._due:
            self._due = summary.seq + _spacing(summary)
            _save(self._file(), summary)

    def _file(self) -> CacheFile:
        return CacheFile(self._run.dir, _FILE)

    def _read(self, goal: Goal, until_seq: int | None, snapshots: Iterable[_Snapshot]) -> Summary:
        stamp = journal_stamp(self._run.dir)
        with closing(JournalFile(self._run.dir / JOURNAL_FILE)) as source:
            state = source.current_state()
            end = state.seq if until_seq is None else min(state.seq, until_seq)
            summary = _newest_that_holds(snapshots, source, state.superseded, end, goal) or Summary(goal)
            start, self._due = summary.seq, summary.seq + _spacing(summary)
            for batch in _batches(source, start + 1, end):
                summary.add(outside(state.superseded, batch))
                summary.seq, summary.time = batch[-1].seq, batch[-1].time
                if self._due <= summary.seq < end and _is_whole(summary, state.superseded):
                    self.offer(summary)
        at_end = until_seq is None and stamp == journal_stamp(self._run.dir)
        # A live run may be asked every second, and an ended one is worth a snapshot that spares opening the journal.
        worth = summary.seq - start >= _WORTH_SAVING or (start and at_end and self._run.info.get("ended"))
        if worth and _is_whole(summary, state.superseded):
            _save(self._file(), summary, stamp if at_end else None)
        return summary


def _spacing(summary: Summary) -> int:
    """Snapshots stay small beside the journal, however many streams a run has."""
    return max(_RECORDS_APART, 20 * len(summary.streams))


def _is_whole(summary: Summary, superseded: Ranges) -> bool:
    return summary.count == count_outside(superseded, 1, summary.seq)


def _batches(source: JournalFile, first: int, last: int) -> Iterator[list[Record]]:
    if first > last:
        return
    for entry in Reader(source, source.offset_before(first)).to_end():
        if isinstance(entry, list):
            if batch := [record for record in entry if first <= record.seq <= last]:
                yield batch
            if batch and batch[-1].seq == last:
                return


def _newest_that_holds(
    snapshots: Iterable[_Snapshot], source: JournalFile, superseded: Ranges, end: int, goal: Goal
) -> Summary | None:
    for head, body in snapshots:
        seq = head.seq
        if seq <= end and head.records == count_outside(superseded, 1, seq):
            last = next(_batches(source, seq, end), None)
            if last and (last[0].seq, last[0].time) == (seq, head.time) and (summary := _restored(head, body, goal)):
                return summary
    return None


def _save(file: CacheFile, summary: Summary, stamp: Stamp | None = None) -> None:
    head = [summary.seq, summary.time, summary.count, stamp]
    streams = [
        [*key, stream.tick, stream.count, list(map(_as_row, stream.metrics.values()))]
        for key, stream in summary.streams.items()
    ]
    with suppress(ValueError, TypeError):  # an integer with too many digits for JSON
        data = f"{json.dumps(head)}\t{json.dumps(streams)}".encode()
        file.append(b"\n%08x%b\n" % (zlib.crc32(data), data))


def _snapshots(file: CacheFile) -> Iterator[_Snapshot]:
    for line in file.lines_backwards():
        if line[:8] == b"%08x" % zlib.crc32(line[8:]):
            text, _, body = line[8:].partition(b"\t")
            try:
                seq, time, count, stamp = json.loads(text)
                head = _Head(int(seq), float(time), int(count), (int(stamp[0]), int(stamp[1])) if stamp else None)
            except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
                continue
            yield head, body


def _restored(head: _Head, body: bytes, goal: Goal) -> Summary | None:
    """None if the snapshot is unreadable, or the goals have changed since."""
    summary = Summary(goal)
    summary.seq, summary.time, summary.count = head.seq, head.time, head.records
    try:
        for phase, tick_type, tick, count, rows in json.loads(body):
            metrics = {metric.name: metric for metric in (MetricSummary(*row) for row in rows)}
            summary.streams[phase, tick_type] = StreamSummary(tick, count, metrics)
        return summary if all(metric.goal == goal(metric.name) for metric in summary) else None
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
