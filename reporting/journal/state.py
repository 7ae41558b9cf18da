"""What a journal adds up to at some point: all that a writer needs in order to go on from there."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Stream, Tick

Ranges = list[tuple[int, int]]
"""Sorted, disjoint, inclusive ranges of seqs."""

_LOW, _HIGH = itemgetter(0), itemgetter(1)


@dataclass(slots=True)
class State:
    """The sum of a journal's lines so far."""

    seq: int = 0  # of the last record, superseded or not
    ticks: dict[Stream, Tick] = field(default_factory=dict)  # each stream's last tick
    peak: Tick | None = None  # the furthest Train STEP tick or count of updates that a record was made at
    updates: int | None = None  # the meters' count of updates
    superseded: Ranges = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    note_count: int = 0
    lost: Ranges = field(default_factory=list)  # records that hooks got and the journal lacks, as after a power loss
    kept: list[int] = field(default_factory=list)  # seqs that the last rewind keeps, and that are yet to come again

    @property
    def last_current(self) -> int:
        """The last seq that is not superseded."""
        return next((low - 1 for low, _ in overlapping(self.superseded, self.seq, self.seq)), self.seq)

    @property
    def axis(self) -> Stream:
        """The stream that counts the run's training: Train STEP, or else what it has instead."""
        if TRAIN_STEP in self.ticks or self.updates is not None:
            return TRAIN_STEP
        return min(self.ticks, key=lambda stream: (stream[0] != "Train", stream == TRAIN_EPOCH), default=TRAIN_STEP)

    def add(self, record: Record) -> None:
        self.seq = record.seq
        if record.extra:  # it moves no tick, but a rewind must find it
            position = record.tick if record.tick_type == "STEP" else None
        else:
            self.ticks[record.stream] = record.tick
            position = record.tick if record.stream == TRAIN_STEP else record.updates
        if record.updates is not None:
            self.updates = record.updates
        if position is not None and (self.peak is None or position > self.peak):
            self.peak = position

    def copy(self) -> "State":
        return replace(self, ticks=dict(self.ticks), superseded=list(self.superseded), notes=dict(self.notes))


def overlapping(ranges: Ranges, first: int, last: int) -> Ranges:
    """The `ranges` that hold a seq from `first` to `last`."""
    return ranges[bisect_left(ranges, first, key=_HIGH) : bisect_right(ranges, last, key=_LOW)]


def with_range(ranges: Ranges, first: int, last: int) -> Ranges:
    """`ranges` and one more, merged where they touch."""
    merged = list(ranges)
    add_range(merged, first, last)
    return merged


def add_range(ranges: Ranges, first: int, last: int) -> None:
    """`with_range`, in place."""
    start, end = bisect_left(ranges, first - 1, key=_HIGH), bisect_right(ranges, last + 1, key=_LOW)
    if start < end:
        first, last = min(first, ranges[start][0]), max(last, ranges[end - 1][1])
    ranges[start:end] = [(first, last)]


def after(ranges: Ranges, seq: int) -> Ranges:
    return [(max(low, seq + 1), high) for low, high in ranges if high > seq]


def covers(ranges: Ranges, seq: int) -> bool:
    return bool(overlapping(ranges, seq, seq))


def outside(ranges: Ranges, records: list[Record]) -> list[Record]:
    """The `records`, given in order, whose seqs are in none of the `ranges`."""
    if records and (near := overlapping(ranges, records[0].seq, records[-1].seq)):
        return [record for record in records if not covers(near, record.seq)]
    return records


def count_outside(ranges: Ranges, first: int, last: int) -> int:
    """How many seqs from `first` to `last` are in none of the ranges."""
    overlap = sum(max(0, min(high, last) - max(low, first) + 1) for low, high in overlapping(ranges, first, last))
    return max(0, last - first + 1 - overlap)
