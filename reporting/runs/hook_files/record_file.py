"""An append-only file for a hook, which holds each record once, whatever kills, repeats and rewinds come."""

import errno
import io
import os
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..._os.files import blocks_of
from ..._os.locks import FileLock
from ...errors import HookUnavailable, ReportingError
from ..run import Run
from ..state_file import StateFile
from .file_index import START, Point, before, from_saved, intact, thinned, to_saved
from .output_path import OutputPath

_BAD_PATH_ERRORS = (errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP)
_TAIL = 64  # bytes


class RecordFile:
    """A file at `path` to which a hook appends the records of `run`.

    Before each write, an index in the run's folder notes the size that the file will have, and for which record. So a
    file that is torn, damaged or rewound is cut back to a known record, and the hook's `last_seq` asks for the rest
    again. `was_cut` is True if opening it did so. With `shared`, it is a text file that others may append to: their
    lines are never cut, nor anything before them.

    A disk that refuses raises HookUnavailable, and a path that can't be a file ReportingError.
    """

    def __init__(self, path: Path, run: Run, *, shared: bool = False) -> None:
        self.path = path
        self.was_cut = False
        self._output = OutputPath(path, run)
        self._run = run
        self._shared = shared
        self._lock: FileLock | None = None
        self._fd = -1
        self._index = StateFile(run, str(self._output.index.relative_to(run.dir)))
        self._points = [START]
        self._tail = b""
        try:
            self._open()
        except OSError as error:
            self._release()
            if error.errno in _BAD_PATH_ERRORS:
                raise ReportingError(f"{path} can't be used ({error.strerror}). Choose another path.") from None
            raise self._refused(error) from None

    @property
    def seq(self) -> int:
        """The `seq` of the last record that the file holds."""
        return self._points[-1].seq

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
        """Cut the file back to some record before seq `first`; afterwards `seq` says which."""
        if self.seq < first:
            return
        try:
            if not self._regular or os.fstat(self._fd).st_size != self._end:
                if self._shared or not self._regular:
                    self._start_at_end(self.seq)
                else:
                    self._points = intact(self._fd, self._points)
            if not (kept := before(self._points, first)):
                self._run.warn(f"{self.path} keeps superseded records, since they can't be cut without other lines.")
                kept = [self._points[0]._replace(seq=first - 1)]
            self._cut(kept)
        except OSError as error:
            raise self._refused(error) from None

    def read(self) -> IO[bytes]:
        """Open what the file holds, from its start."""
        if not self._regular:
            return io.BytesIO()
        os.lseek(self._fd, 0, os.SEEK_SET)
        return open(os.dup(self._fd), "rb")

    def replace(self, parts: Iterable[bytes]) -> None:
        """Put `parts`, another form of the same records, in the file's place at once. Not for a shared file."""
        try:
            self._output.replace(parts)
            old, self._fd = self._fd, self._output.open()
            os.close(old)
            self._start_at_end(self.seq)
            whole = 0
            for block in blocks_of(self._fd):
                whole = zlib.crc32(block, whole)
            self._cut([START, self._points[0]._replace(whole=whole)])
        except OSError as error:
            raise self._refused(error) from None

    def close(self) -> None:
        """Sync and close the file. If it was deleted from the run's folder meanwhile, it is put back.

        A network file system may report failed writes only now, which raises HookUnavailable.
        """
        try:
            if self._fd >= 0 and self._regular:
                os.fsync(self._fd)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # it has no such call
                raise self._refused(error) from None
        finally:
            self._release()

    def _release(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with suppress(OSError), open(fd, "rb", 0):
                if self._output.inside and not os.fstat(fd).st_nlink and not os.path.lexists(self._output.path):
                    self._output.replace(blocks_of(fd))
        self._index.close()
        if self._lock:
            self._lock.release()

    def _open(self) -> None:
        if not self._shared and not from_saved(self._index.load()):
            self._output.make_way()
        self._fd = self._output.open()
        self._regular = stat.S_ISREG(os.fstat(self._fd).st_mode)  # /dev/stdout is not
        try:
            self._lock = FileLock(self._output.index, inside=self._output.index.parents[1])
        except BlockingIOError:
            raise OSError(errno.EBUSY, "another process is writing this run to it") from None
        except OSError:  # without an index the file is still written
            pass
        saved = self._index.load()
        noted = from_saved(saved)
        if not self._regular:
            return self._start_at_end(noted[-1].seq if noted else 0)
        points = list(noted)
        while points and not self._fits(points[-1]):
            points.pop()
        size = os.fstat(self._fd).st_size
        if not self._shared:
            return self._keep_intact(points, noted, size)
        torn = len(points) == len(noted) - 1 and points and self._is_torn(noted, saved.get("first_line"), size)
        if torn or (points and size == points[-1].size):
            return self._cut(points)
        return self._start_at_end(points[-1].seq if points else 0)

    def _keep_intact(self, fitting: list[Point], noted: list[Point], size: int) -> None:
        points = intact(self._fd, fitting)
        if fitting and points[-1].size < fitting[-1].size:
            self._run.warn(f"{self.path} is damaged, so it is rewritten from the journal.")
            points = before(points, points[-1].seq + 1)
        self.was_cut = points[-1].size < (noted[-1].size if noted else size)
        self._cut(points)

    def _fits(self, point: Point) -> bool:
        tail = self._tail_at(point.size)
        return len(tail) == min(point.size, _TAIL) and zlib.crc32(tail) == point.tail

    def _is_torn(self, noted: list[Point], first_line_checksum: object, size: int) -> bool:
        """Whether the file ends inside this run's last write, and not in someone else's lines."""
        start, end = noted[-2].size, noted[-1].size
        if size >= end:
            return False
        written = os.pread(self._fd, size - start, start)
        # Others leave whole lines. A kill does so only by chance, and it stops a write at the end of a page.
        if written.endswith(b"\n") and size % os.sysconf("SC_PAGE_SIZE"):
            return False
        first_line, newline, _ = written.partition(b"\n")
        return not newline or first_line_checksum == zlib.crc32(first_line)

    def _append(self, data: bytes, seq: int | None) -> None:
        if self._shared and self._regular and os.fstat(self._fd).st_size != self._end:
            self._start_at_end(self.seq)
        if self._shared and data and self._tail and not self._tail.endswith(b"\n"):
            data = b"\n" + data
        tail, last = (self._tail + data[-_TAIL:])[-_TAIL:], self._points[-1]
        point = Point(
            max(seq or 0, last.seq), last.size + len(data), zlib.crc32(tail), zlib.crc32(data, last.whole or 0)
        )
        points = [*self._points, point]
        self._index.save({**to_saved(points), "first_line": zlib.crc32(data[: data.find(b"\n")])})
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._fd, rest) :]
        self._points, self._tail = thinned(points), tail

    @property
    def _end(self) -> int:
        return self._points[-1].size

    def _cut(self, points: list[Point]) -> None:
        if self._regular:
            os.ftruncate(self._fd, points[-1].size)
        self._points, self._tail = points, self._tail_at(points[-1].size)
        self._index.save(to_saved(points))

    def _start_at_end(self, seq: int) -> None:
        size = os.fstat(self._fd).st_size if self._regular else 0
        self._tail = self._tail_at(size)
        self._points = [Point(seq, size, zlib.crc32(self._tail), 0)]

    def _tail_at(self, size: int) -> bytes:
        start = max(0, size - _TAIL)
        return os.pread(self._fd, size - start, start) if self._regular else b""

    def _refused(self, error: OSError) -> HookUnavailable:
        return HookUnavailable(f"cannot write {self.path}: {error.strerror}")
