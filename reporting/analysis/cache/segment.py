"""A segment: a stretch of a journal by column, and the unit in which the cache is made, saved and checked.

Its file has the checksum and size of a JSON header, that header, and then the columns' arrays, called parts.
"""

import json
import os
import struct
import sys
import zlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from ..._os.files import open_inside, replace_inside
from ...errors import MALFORMED
from ...journal.decoding import untag
from ...journal.lines import Mark, Sample, tag
from ...journal.reader import JournalFile
from ...journal.scanning import other_lines
from ...records import COVERED, LATEST_TIME, Record
from ..columns import MEDIA, METRIC, OF_THE_LOOP, RECORD, SYSTEM, Column, Key, by_name, columns_of, joined
from ..summary import Summary, summary_as_text

_PREFIX = struct.Struct("<II")
_CHUNK = 64 << 10  # bytes; what is parsed from so many stays in the processor's cache
_LEAST_PLAIN_LINES = 32  # in a chunk, for `_plain_columns` to be worth trying
_TYPE_CODES = {frozenset({float}): "d", frozenset({int}): "q"}
_SAMPLE_LINE = b'{"kind":"system"'


@dataclass
class Segment:
    """The journal's lines from the offset `start` to `end`, superseded records too. No later line changes it."""

    start: int
    end: int
    fingerprint: int  # of the journal at `end`
    stamp: Sequence[int]  # the journal's, when this was made
    first_seq: int
    last_seq: int
    superseded: list[tuple[int, int]]  # ranges of seqs, from its marks and rewinds
    damaged: bool
    kinds: list[str]  # of its lines that are no records, such as "alert" or "rewind"
    summary: str
    columns: dict[Key, Sequence[int]]  # each column's indexes into `parts`; equal parts are shared
    parts: list[tuple[str, int, int, int]]  # kind, offset, size and checksum; the first part holds `other_lines`
    _data: bytes | None = field(default=None, repr=False)  # the parts, while no file has them
    _file: tuple[Path, int] | None = None  # else the folder of that file, and where they begin in it

    def read(self, keys: Iterable[Key]) -> dict[Key, Column]:
        """The columns with these `keys`. Raises OSError or one of MALFORMED if the segment's file is damaged."""
        numbers = {key: self.columns[key] for key in keys if key in self.columns}
        parts = self._read_parts({number for own in numbers.values() for number in own})
        return {key: Column(*map(parts.__getitem__, own)) for key, own in numbers.items()}

    def other_lines(self) -> list[bytes]:
        """The lines that are neither records nor system samples. Raises as `read` does."""
        return list(bytes(self._read_parts([0])[0]).splitlines(keepends=True))

    def save(self, folder: Path) -> None:
        """Move the parts from memory to a file in `folder`, if that can be written."""
        facts = {name: value for name, value in vars(self).items() if name[0] != "_"}
        with suppress(OSError, orjson.JSONEncodeError):
            head = orjson.dumps({**facts, "columns": list(self.columns.items())})
            # Another user's files would keep the run's owner from deleting it.
            if self._data is not None and folder.stat().st_uid == os.geteuid():
                prefix = _PREFIX.pack(zlib.crc32(head), len(head))
                replace_inside(folder, _file_name(self.start), [prefix, head, self._data])
                self._file, self._data = (folder, len(prefix) + len(head)), None

    def _read_parts(self, numbers: Iterable[int]) -> dict[int, Sequence[Any]]:
        places = {number: self.parts[number] for number in numbers}
        if (data := self._data) is not None:
            return {n: _unpacked(kind, data[at : at + size]) for n, (kind, at, size, _) in places.items()}
        found: dict[int, Sequence[Any]] = {}
        if places and self._file:
            with open_inside(self._file[0], _file_name(self.start)) as file:
                most = os.fstat(file.fileno()).st_size
                for number, (kind, offset, size, checksum) in places.items():
                    data = os.pread(file.fileno(), min(size, most), self._file[1] + offset)
                    if zlib.crc32(data) != checksum:
                        raise ValueError
                    found[number] = _unpacked(kind, data)
        return found


def saved_segment(folder: Path, start: int) -> Segment | None:
    """The segment saved in `folder` that begins at the offset `start`. None if it is missing or its header is bad."""
    with suppress(OSError, struct.error, *MALFORMED), open_inside(folder, _file_name(start)) as file:
        checksum, size = _PREFIX.unpack(file.read(_PREFIX.size))
        if zlib.crc32(head := file.read(min(size, os.fstat(file.fileno()).st_size))) == checksum:
            segment = Segment(**orjson.loads(head), _data=None, _file=(folder, file.tell()))
            segment.columns = {tuple(key): parts for key, parts in segment.columns}  # type: ignore[misc]
            segment.superseded = [(int(low), int(high)) for low, high in segment.superseded]
            if segment.start == start < segment.end:
                return segment
    return None


def new_segment(
    source: JournalFile, start: int, end: int, stamp: Sequence[int], goal: Callable[[str], str | None]
) -> Segment:
    """Parse the journal's whole lines from the offset `start` to `end`."""
    stretches: list[dict[Key, Column]] = []
    records: list[Record] = []  # not yet in `stretches`
    with_media: list[Record] = []
    samples: list[Record] = []
    others: list[bytes] = []
    superseded: set[tuple[int, int]] = set()
    offset, last_seq, damaged = start, 0, 0
    while chunk := source.lines_at(offset, end, _CHUNK):
        at, offset = offset, offset + len(chunk)
        is_mixed = len(records) > 1 and records[-1].metrics.keys() != records[-2].metrics.keys()
        if not is_mixed and chunk.count(b"\n") >= _LEAST_PLAIN_LINES and (plain := _plain_columns(chunk)):
            stretches += [_in_arrays(columns_of(records)), plain] if records else [plain]
            records = []
            continue
        _, entries, lines_damaged = source.parsed_at(at, offset, len(chunk))
        damaged += lines_damaged
        others += [line for line in other_lines(source, at, offset) if not line.startswith(_SAMPLE_LINE)]
        for entry in entries:
            if isinstance(entry, list):
                records += entry
                with_media += [record for record in entry if record.media]
            elif isinstance(entry, Sample):
                samples.append(entry.as_record())
            elif isinstance(entry, Mark):
                last_seq = entry.state.seq
                superseded.update(entry.state.superseded)
                superseded.update([(entry.rewind.first, entry.rewind.last)] if entry.rewind else [])
    columns, summary = joined([*stretches, _in_arrays(columns_of(records))]), Summary(goal)
    summary.add_columns(columns)
    media = [replace(record, metrics=_media_as_text(record)) for record in with_media]
    for role, holders in ((MEDIA, media), (SYSTEM, samples)):
        columns.update(item for item in _in_arrays(columns_of(holders, role)).items() if item[0][0] != RECORD)
    packer = _Packer(b"".join(others))
    return Segment(
        start,
        end,
        source.fingerprint(end),
        stamp,
        first_seq=min((column.seqs[0] for key, column in columns.items() if key[0] == RECORD), default=last_seq + 1),
        last_seq=max(last_seq, summary.seq),
        superseded=sorted(superseded),
        damaged=bool(damaged),
        kinds=sorted({line.split(b'"', 4)[3].decode(errors="replace") for line in others}),
        summary=summary_as_text(summary),
        columns={key: list(map(packer.number_of, column)) for key, column in columns.items()},
        parts=packer.parts,
        _data=bytes(packer.data),
    )


def _plain_columns(chunk: bytes) -> dict[Key, Column] | None:
    """The columns of lines that are all steps of one stream, with the same numeric metrics. Else None.

    Most of a long journal is like that, and without a Record for each line it is read in half the time.
    """
    with suppress(*MALFORMED):
        lines = orjson.loads(b"[%b]" % chunk[:-1].replace(b"\n", b","))
        if not (fields := by_name(lines)):
            return None
        ((kind,), (phase,), (tick_type,)) = (set(fields.pop(name)) for name in ("kind", "phase", "tick_type"))
        metrics = {name: _as_array(values) for name, values in (by_name(fields.pop("metrics")) or {}).items()}
        seqs, ticks, times = (_as_array(fields.pop(name)) for name in ("seq", "tick", "time"))
        if (
            (kind, type(phase), type(tick_type)) == ("step", str, str)
            and all(isinstance(part, array) for part in (seqs, ticks, times, *metrics.values()))
            and seqs == array("q", range(seqs[0], seqs[0] + len(lines)))
            and 0 <= min(times) <= max(times) < LATEST_TIME
            and set(map(type, fields.pop("updates", ()))) <= {int}
            and not fields
            and metrics
            and COVERED not in metrics
        ):
            every = Column(seqs, ticks, times, array("q", [OF_THE_LOOP]) * len(lines), array("q", [0]) * len(lines))
            own = {(METRIC, phase, tick_type, name): every._replace(values=values) for name, values in metrics.items()}
            return {(RECORD, phase, tick_type, ""): every, **own}
    return None


def _in_arrays(columns: dict[Key, Column]) -> dict[Key, Column]:
    """The columns with their parts as arrays where possible. Parts that they share stay shared."""
    parts = {id(part): part for column in columns.values() for part in column}
    arrays = {identity: _as_array(part) for identity, part in parts.items()}
    return {key: Column(*(arrays[id(part)] for part in column)) for key, column in columns.items()}


def _as_array(values: Sequence[Any]) -> Sequence[Any]:
    """`values` as an array if they are all floats, or all integers of 64 bits; else as they are."""
    if kind := _TYPE_CODES.get(frozenset(map(type, values))):
        with suppress(struct.error):
            return array(kind, struct.pack(f"{len(values)}{kind}", *values))  # quicker than from a list
    return values


class _Packer:
    """Lays the parts of columns end to end, each distinct one once."""

    def __init__(self, first: bytes) -> None:
        self.data = bytearray(first)
        self.parts = [("B", 0, len(first), zlib.crc32(first))]
        self._by_identity: dict[int, int] = {}  # spares packing a stream's ticks for each of its metrics
        self._by_content: dict[tuple[str, bytes], int] = {}

    def number_of(self, values: Sequence[Any]) -> int:
        if id(values) not in self._by_identity:
            kind, data = packed = _packed(values)
            number = self._by_identity[id(values)] = self._by_content.setdefault(packed, len(self.parts))
            if number == len(self.parts):
                self.parts.append((kind, len(self.data), len(data), zlib.crc32(data)))
                self.data += data
        return self._by_identity[id(values)]


def _packed(values: Sequence[Any]) -> tuple[str, bytes]:
    """The kind and bytes of a part. The kind is an array's type code, or "json" for any other values."""
    if isinstance(values, array):
        return values.typecode, values.tobytes()
    return "json", json.dumps(tag(list(values))).encode()


def _unpacked(kind: str, data: bytes) -> Sequence[Any]:
    return untag(json.loads(data)) if kind == "json" else array(kind, data)


def _media_as_text(record: Record) -> dict[str, str]:
    return {name: json.dumps(item.to_dict()) for name, item in record.media.items()}


def _file_name(start: int) -> str:
    return f"cache/{start}.columns-3-{sys.byteorder}"
