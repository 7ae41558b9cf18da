"""Finds the few lines that are not records, and stretches of records, without parsing the rest of a journal."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from ..records import Record
from .damage import parse
from .decoding import decode
from .lines import Entry
from .reader import JournalFile, Reader
from .state import Ranges, outside, overlapping

_CHUNK = 1024 * 1024
_WORTH_A_SEEK = 1000  # records
_OTHER_LINE = re.compile(rb'\n(\{"kind":"(?!step")[^\n]*)')


def other_lines(source: JournalFile, offset: int, end: int) -> Iterator[bytes]:
    """Each whole line from `offset` to `end` that is not a record."""
    while chunk := source.lines_at(offset, end, _CHUNK):
        yield from (line + b"\n" for line in _OTHER_LINE.findall(b"\n" + chunk))
        offset += len(chunk)


def other_entries(source: JournalFile) -> Iterator[Entry]:
    """The notes, alerts, samples and marks."""
    for line in other_lines(source, 0, source.whole_size()):
        yield from decode(line)[0]


def records_between(source: JournalFile, first: int, last: int, skipping: Ranges | None = None) -> Iterator[Record]:
    """The records from the seq `first` to `last`, less the ranges of `skipping`. Long ones are jumped over."""
    skipping = overlapping(skipping or [], first, last)
    for low, high in [*(each for each in skipping if each[1] - each[0] > _WORTH_A_SEEK), (last + 1, last + 1)]:
        for entry in Reader(source, source.offset_before(first)).to_end() if first < low else ():
            if isinstance(entry, list):
                yield from outside(skipping, [record for record in entry if first <= record.seq < low])
                if entry[0].seq >= low or any(record.seq == low - 1 for record in reversed(entry)):
                    break
        first = high + 1


def step_lines(source: JournalFile, seqs: Collection[int]) -> Iterator[dict[str, Any]]:
    """The lines of these records, which have been read before, with all their fields."""
    wanted, (end, _) = set(seqs), source.extent()
    offset, held = source.offset_before(min(wanted)) if wanted else end, 0
    while wanted:
        chunk = source.lines_at(offset, end)
        offset += len(chunk)
        if not chunk:
            chunk, held = source.in_memory(held, end) or (b"", held)
        if not chunk:
            return
        for line in parse(chunk, None)[0]:
            if isinstance(line, dict) and line.get("kind") == "step" and line.get("seq") in wanted:
                wanted.remove(line["seq"])
                yield line


def own_records(source: JournalFile, first: int, last: int, skipping: Ranges | None = None) -> Iterator[Record]:
    """`records_between`, without the extra records, which come from outside the training loop."""
    return (record for record in records_between(source, first, last, skipping) if not record.extra)


def last_time(source: JournalFile, seq: int, skipping: Ranges | None = None) -> float | None:
    """When the loop made its last record up to `seq`."""
    reach = 4
    while reach < 64 * seq:
        if times := [record.time for record in own_records(source, seq - reach + 1, seq, skipping)]:
            return max(times)
        reach *= 16
    return None
