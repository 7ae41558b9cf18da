"""An append-only file for a hook, which holds each record once, whatever kills, repeats and rewinds come."""

import errno
import os
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.locks import FileLock
from ..errors import HookUnavailable, ReportingError
from .run import CURSORS_DIR, Run
from .state_file import StateFile

_MISTAKES = (errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP)
_POINT_EVERY = 1024 * 1024
_MOST_POINTS = 64
_FINGERPRINT = 64

_Point = tuple[int, int, int]
"""The file held the records up to this seq when it had this size, and its last bytes then had this checksum."""


class RecordFile:
    """Before each write, an index in the run's folder notes the size that the file will have, and for which record.

    So the file can always be cut back to a known record, and the hook's `last_seq` asks for the rest again. With
    `shared`, it is a text file that others may append to: their lines are never cut, nor anything before them.
    A disk that refuses raises HookUnavailable, and a path that can't be a file ReportingError.
    """

    def __init__(self, path: Path, run: Run, *, shared: bool = False) -> None:
        self.path = path
        self._run = run
        self._shared = shared
        self._lock: FileLock | None = None
        self._fd = -1
        # By its relative path, a file inside the run's folder is known again after the folder has moved.
        known_as = path.relative_to(run.dir) if path.is_relative_to(run.dir) else path
        self._index = StateFile(run.dir / CURSORS_DIR / f"file-{zlib.crc32(os.fsencode(known_as)):08x}.ledger")
        self._points: list[_Point] = [(0, 0, 0)]
        self._tail = b""
        try:
            self._open()
        except OSError as error:
            self.close()
            if error.errno in _MISTAKES:
                raise ReportingError(f"{path} can't be used ({error.strerror}). Choose another path.") from None
            raise self._refused(error) from None

    @property
    def seq(self) -> int:
        """The last record that the file holds."""
        return self._points[-1][0]

    def append(self, data: bytes, seq: int | None = None) -> None:
        """Write `data`, after which the file holds the records up to `seq`. Leave `seq` out for a header or a note."""
        try:
            self._append(data, seq)
        except BaseException as error:  # Ctrl-C too, in an inline hook: these records will come again
            with suppress(OSError):
                if self._regular and os.fstat(self._fd).st_size <= self._end + len(data):
                    os.ftruncate(self._fd, self._end)
            if isinstance(error, OSError):
                raise self._refused(error) from None
            raise

    def rewind(self, first: int) -> None:
        """Cut the file back to some record before seq `first`; `seq` tells which."""
        if self.seq < first:
            return
        try:
            if not self._regular or os.fstat(self._fd).st_size != self._end:
                self._start_at_end(self.seq)
            kept = [point for point in self._points if point[0] < first]
            while len(kept) > 1 and kept[-1][0] == kept[-2][0]:  # notes after that record come again too
                kept.pop()
            if not kept:
                self._run.warn(f"{self.path} keeps superseded records, since they can't be cut without other lines.")
                kept = [(first - 1, *self._points[0][1:])]
            self._cut(kept)
        except OSError as error:
            raise self._refused(error) from None

    def replace(self, parts: Iterable[bytes]) -> None:
        """Put another form of the same records in the file's place, at once. Not for a shared file."""
        draft = self.path.with_name(f"{self.path.name}.tmp")
        try:
            with draft.open("wb") as file:
                file.writelines(parts)
            os.replace(draft, self.path)
            old, self._fd = self._fd, os.open(self.path, os.O_RDWR | os.O_APPEND)
            os.close(old)
            self._start_at_end(self.seq)
            self._cut([(0, 0, 0), *self._points])
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise self._refused(error) from None

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            os.close(fd)
        self._index.close()
        if self._lock:
            self._lock.release()

    def _open(self) -> None:
        try:
            self._index.path.parent.mkdir(exist_ok=True)
            self._lock = FileLock(self._index.path)
        except BlockingIOError:
            raise OSError(errno.EBUSY, "another process is writing this run to it") from None
        except OSError:  # without an index the file is still written
            pass
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._regular = not self.path.exists() or stat.S_ISREG(self.path.stat().st_mode)  # /dev/stdout is not
        self._fd = os.open(self.path, (os.O_RDWR if self._regular else os.O_WRONLY) | os.O_CREAT | os.O_APPEND, 0o666)
        saved = self._index.load()
        noted: list[_Point] = [(seq, size, check) for seq, size, check in saved.get("points", ())]
        if not self._regular:
            return self._start_at_end(noted[-1][0] if noted else 0)
        points = list(noted)
        while points and not self._fits(points[-1]):
            points.pop()
        size = os.fstat(self._fd).st_size
        if not self._shared:
            if (
                size
                and not noted
                and not self.path.is_relative_to(self._run.dir)
                and self._run.id not in self.path.name
            ):
                raise OSError(errno.EEXIST, "it holds something other than this run")
            return self._cut(points or [(0, 0, 0)])
        if points and (size == points[-1][1] or (len(points) == len(noted) - 1 and self._is_torn(saved, size))):
            return self._cut(points)
        return self._start_at_end(points[-1][0] if points else 0)

    def _fits(self, point: _Point) -> bool:
        tail = self._before(point[1])
        return len(tail) == min(point[1], _FINGERPRINT) and zlib.crc32(tail) == point[2]

    def _is_torn(self, saved: dict[str, Any], size: int) -> bool:
        """Whether the file ends inside this run's last write, and not in someone else's lines."""
        (_, start, _), (_, end, _) = saved["points"][-2:]
        if size >= end:
            return False
        written = os.pread(self._fd, size - start, start)
        # Others leave whole lines. A kill does so only by chance, and it stops a write at the end of a page.
        if written.endswith(b"\n") and size % os.sysconf("SC_PAGE_SIZE"):
            return False
        first_line, newline, _ = written.partition(b"\n")
        return not newline or saved.get("first_line") == zlib.crc32(first_line)

    def _append(self, data: bytes, seq: int | None) -> None:
        if self._shared and self._regular and os.fstat(self._fd).st_size != self._end:
            self._start_at_end(self.seq)
        if self._shared and data and self._tail and not self._tail.endswith(b"\n"):
            data = b"\n" + data
        tail = (self._tail + data[-_FINGERPRINT:])[-_FINGERPRINT:]
        points = [*self._points, (max(seq or 0, self.seq), self._end + len(data), zlib.crc32(tail))]
        self._index.save({"points": points, "first_line": zlib.crc32(data[: data.find(b"\n")])})
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._fd, rest) :]
        self._points, self._tail = _thinned(points), tail

    @property
    def _end(self) -> int:
        return self._points[-1][1]

    def _cut(self, points: list[_Point]) -> None:
        if self._regular:
            os.ftruncate(self._fd, points[-1][1])
        self._points, self._tail = points, self._before(points[-1][1])
        self._index.save({"points": points})

    def _start_at_end(self, seq: int) -> None:
        size = os.fstat(self._fd).st_size if self._regular else 0
        self._tail = self._before(size)
        self._points = [(seq, size, zlib.crc32(self._tail))]

    def _before(self, size: int) -> bytes:
        start = max(0, size - _FINGERPRINT)
        return os.pread(self._fd, size - start, start) if self._regular else b""

    def _refused(self, error: OSError) -> HookUnavailable:
        return HookUnavailable(f"cannot write {self.path}: {error.strerror}")


def _thinned(points: list[_Point]) -> list[_Point]:
    """Keep the first and the last, one in between for about each megabyte, and ever fewer of the old ones."""
    n = len(points) - 2
    # A point after a note is kept only while it is the last, so that a cut always falls right after a record.
    if n > 0 and (
        points[n][0] == points[n - 1][0]
        or (points[n][0] < points[-1][0] and points[n][1] - points[n - 1][1] < _POINT_EVERY)
    ):
        del points[n]
    if len(points) > _MOST_POINTS:
        del points[1 : _MOST_POINTS // 2 : 2]
    return points
