"""A stored run's records by column, in segments that are kept in its cache and checked against its journal."""

import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from ...records import Record
from .current import CurrentRecords, OnBatch, open_journal
from .files import UNREADABLE, CacheFile, RunLike, Stamp, journal_stamp, was_rewritten
from .segments import Key, Packed, packed_columns

_FULL_RECORDS = 2000
_FULL_VALUES = 100_000
_WORTH_SAVING = 100  # records
_INDEX = f"columns-1-{sys.byteorder}.index"
_DATA = f"columns-1-{sys.byteorder}.data"


@dataclass(slots=True)
class Segment:
    """The `count` current records from the seq `first` to `last`, whose time was `time`. A `full` one grows no more.

    `layout` has each column's kind and length, and its offset, size and checksum from `start` in the cache's file.
    `held` are the columns in memory.
    """

    first: int
    last: int
    time: float
    count: int
    full: bool
    layout: dict[Key, tuple[str, int, int, int, int]]
    start: int | None = None
    held: dict[Key, Packed] = field(default_factory=dict)


class ColumnCache:
    """The segments of `run`. Where the cache is missing, damaged or can't be written, they come from the journal."""

    def __init__(self, run: RunLike) -> None:
        self._run = run
        self._segments: list[Segment] = []
        self._stamp: Stamp | None = None

    def segments(self, on_batch: OnBatch | None = None) -> Iterator[Segment]:
        """Each in order. Only the one last given keeps its columns in memory, so use each before asking for more.

        `on_batch` gets the records that have to be read from the journal.
        """
        stamp = journal_stamp(self._run.dir)
        if self._stamp is None and not self._segments:
            self._load_index()
        for segment in self._segments if stamp == self._stamp else self._refreshed(stamp, on_batch):
            yield segment
            if segment.full:
                segment.held = {key: column for key, column in segment.held.items() if key[2] == "outline"}

    def columns(self, segment: Segment, keys: list[Key]) -> list[Packed]:
        missing = [key for key in keys if key not in segment.held]
        if missing and segment.start is not None:
            places = [(segment.start + segment.layout[key][2], segment.layout[key][3]) for key in missing]
            for key, data in zip(missing, self._file(_DATA).read(places), strict=False):
                kind, length, _, _, checksum = segment.layout[key]
                if zlib.crc32(data) == checksum and (kind == "json" or len(data) == 8 * length):
                    segment.held[key] = Packed(kind, length, data)
            if any(key not in segment.held for key in missing):
                self._file(_INDEX).replace()  # so that the next reader makes the cache anew
        if any(key not in segment.held for key in missing):
            segment.held = _read_again(self._run.dir, segment)
        return [segment.held.get(key) or Packed("q", 0, b"") for key in keys]

    def _refreshed(self, stamp: Stamp, on_batch: OnBatch | None) -> Iterator[Segment]:
        known = [each for each in self._segments if each.full and not was_rewritten(self._stamp or (0, 0), stamp)]
        segments: list[Segment] = []
        changed = False
        with open_journal(self._run.dir) as source:
            records = CurrentRecords(source, on_batch)
            while known and not records.has(known[-1].last, known[-1].time):
                known.pop()
            if self._segments and not known:
                self._file(_DATA).replace()
            for segment in self._valid_or_new(known, records):
                if segment.start is None and segment.held and self._is_worth_saving(segment, records):
                    segment.start = self._file(_DATA).append(b"".join(each.data for each in segment.held.values()))
                    changed = True
                segments.append(segment)
                yield segment
        self._segments, self._stamp = segments, stamp
        if changed:
            self._save_index(stamp)

    def _valid_or_new(self, known: list[Segment], records: CurrentRecords) -> Iterator[Segment]:
        first = 1
        for segment in known:
            if segment.count == records.count(segment.first, segment.last):
                yield from _new_segments(records, first, segment.first - 1, closed=True)
                yield segment
                first = segment.last + 1
        yield from _new_segments(records, first, records.end, closed=False)

    def _is_worth_saving(self, segment: Segment, records: CurrentRecords) -> bool:
        """One with damaged lines is read each time, so that they are reported each time."""
        settled = segment.full or (self._run.info.get("ended") and records.end >= _WORTH_SAVING)
        whole = len(segment.held) == len(segment.layout) and records.are_whole(
            segment.first, segment.last, segment.count
        )
        return bool(settled and whole)

    def _file(self, name: str) -> CacheFile:
        return CacheFile(self._run.dir, name)

    def _save_index(self, stamp: Stamp) -> None:
        saved = [each for each in self._segments if each.start is not None or not each.layout]
        rows = [_row_of(each) for each in saved]
        self._file(_INDEX).replace(json.dumps([stamp, len(saved) == len(self._segments), rows]))

    def _load_index(self) -> None:
        for line in islice(self._file(_INDEX).lines_backwards(), 1):
            with suppress(*UNREADABLE):
                (size, changed), complete, rows = json.loads(line)
                self._segments = [_segment_of(*row) for row in rows]
                self._stamp = (int(size), int(changed))
                if not complete and self._stamp == journal_stamp(self._run.dir):  # its gaps have to be read
                    self._stamp = (0, 0)


def _row_of(segment: Segment) -> list[Any]:
    columns = [[*key, *place] for key, place in segment.layout.items()]
    return [segment.first, segment.last, segment.time, segment.count, segment.full, segment.start, columns]


def _segment_of(first: int, last: int, time: float, count: int, full: bool, start: int, columns: list[Any]) -> Segment:
    layout = {
        (str(phase), str(tick_type), role, str(name)): (kind, int(length), int(offset), int(size), checksum)
        for phase, tick_type, role, name, kind, length, offset, size, checksum in columns
        if kind in ("d", "q", "json")
    }
    return Segment(int(first), int(last), time, int(count), full, layout, None if start is None else int(start))


def _new_segments(records: CurrentRecords, first: int, last: int, closed: bool) -> Iterator[Segment]:
    """With `closed`, another segment follows, so the last one is full however small."""
    kept: list[Record] = []
    values, newest = 0, None
    for batch, newest in records.batches(first, last):
        kept += batch
        values += sum(len(record.metrics) for record in batch)
        if newest.seq - first >= _FULL_RECORDS or values >= _FULL_VALUES:
            yield _segment(first, newest, kept, True)
            first, kept, values = newest.seq + 1, [], 0
    if newest and newest.seq >= first:
        yield _segment(first, newest, kept, closed)


def _segment(first: int, last: Record, records: list[Record], full: bool) -> Segment:
    held, layout, offset = packed_columns(records), {}, 0
    for key, column in held.items():
        layout[key] = (column.kind, column.length, offset, len(column.data), zlib.crc32(column.data))
        offset += len(column.data)
    return Segment(first, last.seq, last.time, len(records), full, layout, held=held)


def _read_again(directory: Path, segment: Segment) -> dict[Key, Packed]:
    with open_journal(directory) as source:
        batches = CurrentRecords(source).batches(segment.first, segment.last)
        return packed_columns([record for batch, _ in batches for record in batch])
