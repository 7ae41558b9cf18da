"""What a journal adds up to at some point: all that a writer needs in order to go on from there."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..records import TRAIN_STEP, Record, Stream, Tick

Ranges = list[tuple[int, int]]
"""Sorted, disjoint, inclusive ranges of seqs."""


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

    def add(self, record: Record) -> None:
        self.seq = record.seq
        self.ticks[record.phase, record.tick_type] = record.tick
        if record.updates is not None:
            self.updates = record.updates
        position = position_of(record)
        if position is not None and (self.peak is None or position > self.peak):
            self.peak = position

    def copy(self) -> "State":
        return replace(self, ticks=dict(self.ticks), superseded=list(self.superseded), notes=dict(self.notes))


def position_of(record: Record) -> Tick | None:
    """How far training had come when `record` was made, where the record tells."""
    return record.tick if (record.phase, record.tick_type) == TRAIN_STEP else record.updates


def with_range(ranges: Ranges, first: int, last: int) -> Ranges:
    """`ranges` and one more, merged where they touch."""
    merged: Ranges = []
    for low, high in sorted([*ranges, (first, last)]):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def after(ranges: Ranges, seq: int) -> Ranges:
    return [(max(low, seq + 1), high) for low, high in ranges if high > seq]


def covers(ranges: Ranges, seq: int) -> bool:
    return any(low <= seq <= high for low, high in ranges)


def outside(ranges: Ranges, records: list[Record]) -> list[Record]:
    """Those of a batch of records that are in none of the ranges."""
    for low, high in ranges:
        if records and low <= records[-1].seq and records[0].seq <= high:
            records = [record for record in records if not low <= record.seq <= high]
    return records


def count_outside(ranges: Ranges, first: int, last: int) -> int:
    """How many seqs from `first` to `last` are in none of the ranges."""
    overlap = sum(max(0, min(high, last) - max(low, first) + 1) for low, high in ranges)
    return max(0, last - first + 1 - overlap)
