"""A stored run's summary, from the newest snapshot in its cache that still holds and the records after that.

A snapshot holds if the journal still has its last record, and as many records up to there as the snapshot counts.
Rewinds only ever take records away, so an equal count means the same records.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ..journal.reader import JournalFile, Reader
from ..journal.state import Ranges, count_outside, outside
from ..records import Record
from .cache_files import CacheFile
from .run import JOURNAL_FILE, Run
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
    stamp: list[int] | None


class SummarySaver:
    """Leaves snapshots of a hook's Summary in the cache of its `run`, so that `summary()` is quick however long it is.

    Call `offer` after each batch. A snapshot that lacks records, or holds superseded ones, is never used.
    """

    def __init__(self, run: Run) -> None:
        self._file = CacheFile(run.dir, _FILE)
        self._due = _RECORDS_APART

    def offer(self, summary: Summary) -> None:
        """Save `summary` if enough records have come since the last time. It never raises."""
        if summary.seq >= self._due:
            self._due = summary.seq + _spacing(summary)
            _save(self._file, summary)


def stored_summary(directory: Path, goal: Goal, until_seq: int | None = None) -> Summary:
    file, stamp = CacheFile(directory, _FILE), journal_stamp(directory)
    for head, body in _snapshots(file):
        if head.stamp == stamp and until_seq is None and (summary := _restored(head, body, goal)):
            return summary
        if head.stamp and was_rewritten(head.stamp, stamp):
            file.delete()
        break
    with closing(JournalFile(directory / JOURNAL_FILE)) as source:
        state = source.current_state()
        end = state.seq if until_seq is None else min(state.seq, until_seq)
        summary = _newest_that_holds(file, source, state.superseded, end, goal) or Summary(goal)
        start, due = summary.seq, summary.seq + _spacing(summary)
        for batch in _batches(source, summary.seq + 1, end):
            summary.add(outside(state.superseded, batch))
            summary.seq, summary.time = batch[-1].seq, batch[-1].time
            if due <= summary.seq < end:
                due = summary.seq + _spacing(summary)
                if _is_whole(summary, state.superseded):
                    _save(file, summary)
    at_end = end == state.seq and stamp == journal_stamp(directory)
    worth = summary.seq - start >= _WORTH_SAVING or (start and at_end)
    if worth and _is_whole(summary, state.superseded):
        _save(file, summary, stamp if at_end else None)
    return summary


def journal_stamp(directory: Path) -> list[int]:
    """The journal's size and time of change."""
    try:
        status = os.stat(directory / JOURNAL_FILE)
    except OSError:
        return [0, 0]
    return [status.st_size, status.st_mtime_ns]


def was_rewritten(then: list[int], now: list[int]) -> bool:
    """Whether the journal has changed other than by growing."""
    return now != then and now[0] <= then[0]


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


def _newest_that_holds(file: CacheFile, source: JournalFile, superseded: Ranges, end: int, goal: Goal) -> Summary | None:
    for head, body in _snapshots(file):
        seq = head.seq
        if seq <= end and head.records == count_outside(superseded, 1, seq):
            last = next(_batches(source, seq, end), None)
            if last and (last[0].seq, last[0].time) == (seq, head.time) and (summary := _restored(head, body, goal)):
                return summary
    return None


def _save(file: CacheFile, summary: Summary, stamp: list[int] | None = None) -> None:
    head = [summary.seq, summary.time, summary.count, stamp]
    streams = [
        [*key, stream.tick, stream.count, list(map(_as_row, stream.metrics.values()))]
        for key, stream in summary.streams.items()
    ]
    with suppress(ValueError, TypeError):  # an integer with too many digits for JSON
        data = f"{json.dumps(head)}\t{json.dumps(streams)}".encode()
        file.append(b"\n%08x%b\n" % (zlib.crc32(data), data))


def _snapshots(file: CacheFile) -> Iterator[tuple[_Head, bytes]]:
    for line in file.lines_backwards():
        if line[:8] == b"%08x" % zlib.crc32(line[8:]):
            text, _, body = line[8:].partition(b"\t")
            try:
                seq, time, count, stamp = json.loads(text)
                head = _Head(int(seq), float(time), int(count), stamp and [int(stamp[0]), int(stamp[1])])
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
