"""Reads a journal that may be growing, torn at its end, or held partly in its writer's memory."""

import errno
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .._os.files import descriptor_inside, open_inside
from .._text.messages import Warnings
from ..errors import MALFORMED
from .decoding import decode
from .lines import STATE_PREFIXES, Entry, Mark, take
from .state import State

_CHUNK = 128 * 1024
_FIRST_LENGTH = 4096
_FINGERPRINT = 1024  # bytes
_NEARLY_WHOLE = _CHUNK * 7 // 8
_HEAD = re.compile(rb'\{"kind":"\w+","seq":(\d+)')
_MOST_CHUNKS = 8  # a megabyte of lines; more only raises a long run's peak memory

Parsed = tuple[int, list[Entry], int]
"""A chunk's length, its entries, and how many of its lines are damaged."""


class ParseCache:
    """Parsed chunks by offset, each kept until every reader has had it. No lock: a race only costs a second parse."""

    def __init__(self) -> None:
        self.readers = 0
        self._left: dict[int, list[Parsed]] = {}

    def offer(self, offset: int, parsed: Parsed) -> None:
        """Keep a chunk for the other readers. A stalled reader never takes it, so the oldest are evicted."""
        if self.readers > 1:
            for old in list(self._left)[: 1 - _MOST_CHUNKS]:
                self._left.pop(old, None)
            self._left[offset] = [parsed] * (self.readers - 1)

    def take(self, offset: int) -> Parsed | None:
        try:
            left = self._left[offset]
            parsed = left.pop()
        except LookupError:
            return None
        if not left:
            self._left.pop(offset, None)
        return parsed


class JournalFile:
    """A journal's bytes, as any process sees them. The writer adds the lines that the disk has not taken.

    `damaged` turns True once a reader has passed over a line. That gets a warning, unless it `is_quiet`.
    """

    def __init__(self, path: Path, is_quiet: bool = False) -> None:
        self.path, self.is_quiet = path, is_quiet
        self.warnings = Warnings()
        self.parse_cache = ParseCache()
        self.damaged = False
        self._read_fd = -1
        self._own_from: int | None = None  # where the lines start that this very object wrote

    def extent(self) -> tuple[int, int]:
        """The file's size, and the number after the last line held in memory. Both only grow."""
        if not self._readable():
            return 0, 0
        found = os.fstat(self._read_fd)
        if not found.st_nlink:
            self._follow_rewritten()
            found = os.fstat(self._read_fd)
        return found.st_size, 0

    def in_memory(self, start: int, disk_size: int) -> tuple[bytes, int] | None:
        """Lines from number `start` on, and the number after them. None if the file is no longer `disk_size` long."""
        return b"", start

    def pread(self, length: int, offset: int) -> bytes:
        return os.pread(self._read_fd, length, offset) if self._readable() else b""

    def fingerprint(self, end: int) -> int:
        """The checksum of the last bytes before `end`. Lines hold their time, so it identifies this history."""
        return zlib.crc32(self.pread(min(end, _FINGERPRINT), max(0, end - _FINGERPRINT)))

    def current_state(self) -> State:
        """The state at the journal's end: its last mark and the lines after that."""
        offset, state = next(self.marks_backwards(), (0, State()))
        for entry in Reader(self, offset).to_end():
            state = take(state, entry)
        return state

    def marks_backwards(self) -> Iterator[tuple[int, State]]:
        """Each whole mark in the file, newest first, with the offset of the line after it."""
        for offset, line in self._lines_backwards(b'"state":{'):
            if line.startswith(STATE_PREFIXES):
                yield from (
                    (offset, mark.state) for mark in decode(line)[0] if isinstance(mark, Mark) and not mark.partial
                )

    def read_media(self, listed: Any) -> dict[str, Any]:
        """The media that a step's line lists, less any item that leads out of the run's folder."""
        from ..media import MediaFile  # a run of plain numbers never loads it

        media = {}
        for key, item in listed.items() if isinstance(listed, dict) else ():
            try:
                media[key] = MediaFile.from_dict(item, self.path.parent)
            except ValueError as error:
                self.warnings.once(f"{self.path} lists media that is left out, such as '{key}': {error}.", str(error))
        return media

    def last_run_info(self) -> dict[str, Any]:
        """The journal's latest copy of `run.json`, unchecked. Empty if there is none."""
        for _, line in self._lines_backwards(b',"run":{'):
            with suppress(*MALFORMED):
                return dict(json.loads(line)["run"])
        return {}

    def whole_size(self) -> int:
        """The file's size without a torn last line."""
        end = self.extent()[0]
        while end > 0:
            start = max(0, end - 4096)
            found = self.pread(end - start, start).rfind(b"\n")
            if found >= 0:
                return start + found + 1
            end = start
        return 0

    def lines_at(self, offset: int, end: int, length: int = _CHUNK) -> bytes:
        """About `length` bytes of whole lines from `offset`; nothing if no line ends before `end`."""
        while True:
            wanted = min(length, end - offset)
            chunk = self.pread(wanted, offset) if wanted > 0 else b""
            found = chunk.rfind(b"\n")
            if found >= 0 or len(chunk) < length:
                return chunk[: found + 1]
            length *= 4

    def parsed_at(self, offset: int, end: int, length: int | None = None) -> Parsed:
        chunk = self._chunk_at(offset, end) if length is None else self.lines_at(offset, end, length)
        return self._parsed(chunk, offset)

    def shared_at(self, offset: int, end: int) -> Parsed:
        """`parsed_at`, through the `parse_cache`."""
        if parsed := self.parse_cache.take(offset):
            return parsed
        chunk = self._chunk_at(offset, end)
        if parsed := self.parse_cache.take(offset):  # the read let other threads run, and hooks wake together
            return parsed
        parsed = self._parsed(chunk, offset)
        if chunk:
            self.parse_cache.offer(offset, parsed)
        return parsed

    def offset_before(self, seq: int) -> int:
        """The start of a line at, or a little before, the first line with this seq. Seqs only grow, so it bisects."""
        low, high = 0, self.extent()[0]
        end = high
        while high - low > 2048:
            middle = (low + high) // 2
            start = middle + self.lines_at(middle, end, 1024).find(b"\n") + 1
            second = start + self.lines_at(start, end, 1024).find(b"\n") + 1  # in case one seq is damaged
            heads = [_HEAD.match(self.pread(64, offset)) for offset in (start, second)]
            if middle < start < high and all(head and int(head[1]) < seq for head in heads):
                low = start
            else:
                high = middle
        return low

    def close(self) -> None:
        fd, self._read_fd = self._read_fd, -1
        if fd >= 0:
            os.close(fd)

    def _chunk_at(self, offset: int, end: int) -> bytes:
        """The lines from `offset` to near a fixed boundary, so that readers that are out of step share chunks again."""
        return self.lines_at(offset, end, _CHUNK - (offset + _CHUNK // 2) % _CHUNK + _CHUNK // 2)

    def _parsed(self, chunk: bytes, offset: int) -> Parsed:
        trusted = self._own_from is not None and offset >= self._own_from
        neighbours = None if trusted else partial(self._around, offset, offset + len(chunk))
        return len(chunk), *decode(chunk, neighbours, self.read_media)

    def _around(self, start: int, end: int) -> tuple[list[bytes], list[bytes]]:
        """Up to two lines before `start`, and the one at `end`."""
        length = 1024
        while (before := self.pread(min(length, start), max(0, start - length))).count(b"\n") < 3 and length < start:
            length *= 4
        return before.split(b"\n")[-3:-1], self.lines_at(end, self.extent()[0], 1024).split(b"\n")[:-1][:1]

    def _lines_backwards(self, holding: bytes) -> Iterator[tuple[int, bytes]]:
        """The lines that hold these bytes, newest first, each with the offset of the line after it."""
        end, rest = self.whole_size(), b""
        while end > 0:
            start = max(0, end - max(_CHUNK, len(rest)))
            chunk = self.pread(end - start, start) + rest
            cut = chunk.find(b"\n") + 1 if start else 0
            stop = len(chunk)
            while (found := chunk.rfind(holding, cut, stop)) >= 0:
                stop, line_end = chunk.rfind(b"\n", 0, found) + 1, chunk.find(b"\n", found) + 1
                yield start + line_end, chunk[stop:line_end]
            end, rest = start, chunk[:cut]

    def _follow_rewritten(self) -> None:
        """Switch to the file that the writer has recreated after a deletion, if it starts with the same bytes."""
        with suppress(OSError), open_inside(self.path.parent, self.path.name) as file:
            if (start := self.pread(256, 0)) and file.read(len(start)) == start:
                os.dup2(file.fileno(), self._read_fd, inheritable=False)

    def _readable(self) -> bool:
        if self._read_fd < 0:
            try:
                self._read_fd = descriptor_inside(self.path.parent, self.path.name, os.O_RDONLY)
            except FileNotFoundError:
                return False
            except OSError as error:
                if error.errno not in (errno.ELOOP, errno.EISDIR):
                    raise
                self.damaged = True
                self.warnings.once(f"{self.path} is not a regular file, so it is not read.")
                return False
        return True


class Reader:
    """Reads on from an offset. Lines that move from memory to the disk come twice, under the same seq or number.

    Readers that are `sharing` parse a line once among them, so they get the same objects and must not change them.
    """

    def __init__(self, source: JournalFile, offset: int = 0, sharing: bool = False) -> None:
        self._source = source
        self._offset = offset
        self._parsed_at: Callable[[int, int], Parsed] = source.shared_at if sharing else source.parsed_at
        self._memory_line = 0
        self._next_length = _FIRST_LENGTH if offset else _CHUNK  # after a seek, often only a few lines are wanted

    def to_end(self) -> Iterator[Entry]:
        """The entries from here to where the journal ends now. After leaving it early, make a new reader."""
        source = self._source
        size, memory_end = source.extent()
        while True:
            length, entries, damaged = self._next_on_disk(size)
            if length:
                self._offset += length
            elif self._memory_line >= memory_end:
                return
            elif (held := source.in_memory(self._memory_line, size)) is None:
                size = source.extent()[0]
                continue
            else:
                chunk, self._memory_line = held
                entries, damaged = decode(chunk, None, source.read_media)
            if damaged:
                source.damaged = True
            if damaged and not source.is_quiet:
                source.warnings.once(f"{source.path} has damaged lines, or lacks some. They are skipped.")
            yield from entries

    def _next_on_disk(self, size: int) -> Parsed:
        """The next entries. It joins the small chunks of a more frequent reader, as each batch costs a hook a write."""
        if self._next_length < _CHUNK and size - self._offset > self._next_length:
            self._next_length *= 2
            return self._source.parsed_at(self._offset, size, self._next_length // 2)
        length = damaged = 0
        entries: list[Entry] = []
        while length < _NEARLY_WHOLE and self._offset + length < size:
            more, parsed, more_damaged = self._parsed_at(self._offset + length, size)
            if not more:
                break
            length, damaged = length + more, damaged + more_damaged
            for entry in parsed:
                if isinstance(entry, list) and entries and isinstance(entries[-1], list):
                    entries[-1] = entries[-1] + entry
                else:
                    entries.append(entry)
        return length, entries, damaged
