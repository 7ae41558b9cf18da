"""Finds the few lines that are no records, and single records, without parsing the rest of a journal."""

import re
from collections.abc import Iterator

from ..records import Record
from .decoding import decode
from .lines import Entry
from .reader import JournalFile, Reader

_CHUNK = 1024 * 1024
_OTHER_LINE = re.compile(rb'\n(\{"kind":"(?!step")[^\n]*)')


def other_lines(source: JournalFile, offset: int, end: int) -> Iterator[bytes]:
    """Each whole line from `offset` to `end` that is no record."""
    while chunk := source.lines_at(offset, end, _CHUNK):
        yield from (line + b"\n" for line in _OTHER_LINE.findall(b"\n" + chunk))
        offset += len(chunk)


def other_entries(source: JournalFile) -> Iterator[Entry]:
    """The notes, alerts, samples and marks."""
    for line in other_lines(source, 0, source.whole_size()):
        yield from decode(line)[0]


def records_between(source: JournalFile, first: int, last: int) -> Iterator[Record]:
    """The records from the seq `first` to `last`, superseded or not."""
    for entry in Reader(source, source.offset_before(first)).to_end() if first <= last else ():
        for record in entry if isinstance(entry, list) else ():
            if first <= record.seq <= last:
                yield record
            if record.seq >= last:
                return


def time_at(source: JournalFile, seq: int) -> float | None:
    """When the record `seq` was made; or, if it is lost, the last one before it. None if there is none."""
    reach = 1
    while reach < 16 * seq:
        if times := [record.time for record in records_between(source, seq - reach + 1, seq)]:
            return times[-1]
        reach *= 16
    return None
