"""Appends bytes to a journal, and never raises because of the disk."""

import errno
import os
import threading
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .._os.files import advice_for, blocks_of, descriptor_inside, is_at, replace_inside
from .._text.messages import warn
from .reader import JournalFile

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
MOST_PENDING_BYTES = 16 * 1024 * 1024
_NO_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)  # the file system has none, or the run has ended
_STEP = b'{"kind":"step"'


class _PendingLines:
    """A bounded queue of numbered lines. When it is full, the oldest records go and are counted."""

    def __init__(self) -> None:
        self.lines: deque[bytes] = deque()
        self.end = 0  # the number after the last line
        self.dropped = 0
        self._bytes = 0

    def add(self, line: bytes) -> None:
        self.lines.append(line)
        self.end += 1
        self._bytes += len(line)
        while self._bytes > MOST_PENDING_BYTES and len(self.lines) > 1:
            self.dropped += self.pop().startswith(_STEP)

    def pop(self) -> bytes:
        line = self.lines.popleft()
        self._bytes -= len(line)
        return line

    def read(self, start: int) -> tuple[bytes, int]:
        """Some lines from number `start` on, or from the oldest that is left; and the number after them."""
        first = self.end - len(self.lines)
        start = max(start, first)
        lines = list(islice(self.lines, start - first, start - first + 512))
        return b"".join(lines), start + len(lines)

    def records(self) -> int:
        return sum(line.startswith(_STEP) for line in self.lines)


class JournalAppender(JournalFile):
    """The writer's end of a journal. Lines that the disk refuses wait in memory, where readers see them too.

    Its lock is re-entrant, because a program's signal handler may report in the middle of a call.
    """

    def __init__(self, path: Path, disk_error: OSError | None) -> None:
        super().__init__(path)
        self.gone = False  # whether what was written is no longer at `path`, and can't be put back
        self.lock = threading.RLock()
        self._pending = _PendingLines()
        self._fd = -1
        self._size = self._synced = 0
        self._placed = 0  # its size when it was last seen at `path`
        self._disk_error = disk_error  # the error with which the disk refuses writes, until it recovers
        self._sync_failed = False
        self._warned = self._stopped = False

    def open(self) -> None:
        """Open the file, unless that is done, and cut off a torn last line. Only for the holder of the run's lock."""
        if self._fd >= 0 or self._stopped:
            return
        with self.lock:
            try:
                self._fd = descriptor_inside(self.path.parent, self.path.name, _APPEND)
                os.ftruncate(self._fd, self._size)
                self._reopen_for_reading()
            except OSError as error:
                self._disk_error = error

    @property
    def is_writable(self) -> bool:
        """Whether a line would reach the disk now."""
        return self._fd >= 0 and self._disk_error is None and not self.gone

    def is_in_place(self) -> bool:
        return self._fd >= 0 and is_at(self._fd, self.path)

    def was_written_since(self, deleted_at: int) -> bool:
        """Whether a line may have been appended since its deletion, in nanoseconds of the disk's clock. Raises OSError.

        That clock is coarse, so it is asked only about lines that were not seen in place.
        """
        if self._fd < 0 or self._disk_error is not None:
            return True
        return self._size > self._placed and os.fstat(self._fd).st_mtime_ns >= deleted_at

    def sync(self) -> None:
        """Retry the lines that the disk refused, and fsync the file. Too slow for the training loop."""
        self._write_pending()
        size, fd = self._size, self._fd
        if size == self._synced or fd < 0:
            return
        to_disk = getattr(os, "fdatasync", os.fsync)
        try:
            to_disk(fd)
            if self._sync_failed:  # the system reports a failure once, and may have dropped those lines
                self._write_again(self._synced, size)
                to_disk(fd)
        except OSError as error:
            if error.errno not in _NO_SYNC:
                self._sync_failed = True
                self.warnings.once(
                    f"cannot write {self.path} ({error.strerror}). Training goes on, but the disk may lack the newest "
                    f"records. {advice_for(error)}, or choose another base_dir.",
                    "sync",
                )
                return
        self._synced, self._sync_failed = size, False

    def unwritten(self) -> int:
        """How many records the disk has refused, at a write or at a sync."""
        with self.lock:
            unsynced = b"".join(blocks_of(self._read_fd, self._synced, self._size)) if self._sync_failed else b""
            return self._pending.dropped + self._pending.records() + unsynced.count(_STEP)

    def _write_again(self, start: int, end: int) -> None:
        with open(descriptor_inside(self.path.parent, self.path.name, os.O_WRONLY), "wb") as file:
            file.seek(start)
            for block in blocks_of(self._read_fd, start, end):
                file.write(block)
                start += len(block) - block.count(0)
        if start < end:
            self._lose("the disk has dropped some that it could not sync")

    def keep_in_place(self) -> None:
        """Open the file if the disk refused that so far, and put it back if it was deleted. Raises OSError."""
        self.open()
        if self._fd < 0:
            return
        written = self._size
        if not is_at(self._fd, self.path):
            self._put_back()
            self.gone = False
            warn(f"{self.path} was deleted or replaced during the run, so it is recreated with all its records.")
        elif (size := self._synced) and os.fstat(self._fd).st_size < size:
            self._lose("another program has cut it short")
        self._placed = written

    def lose_if_misplaced(self, error: OSError) -> None:
        """Warn of lost records, if the file is no longer at `path`. `error` is why it could not be put back."""
        with suppress(OSError):
            if self._fd >= 0 and not is_at(self._fd, self.path):
                self._lose(f"it was deleted or moved, and can't be put back ({error.strerror})")

    def _lose(self, cause: str) -> None:
        self.gone = True
        self.warnings.once(f"{self.path} is losing this run's records: {cause}.", "gone")

    def _put_back(self) -> None:
        """Copy the open file to `path`, and go on there. The loop waits only for the last lines."""
        with self.lock:
            copied = self._size
        replace_inside(self.path.parent, self.path.name, blocks_of(self._read_fd, 0, copied))
        with self.lock, open(descriptor_inside(self.path.parent, self.path.name, _APPEND), "ab") as file:
            file.writelines(blocks_of(self._read_fd, copied, self._size))
            file.flush()
            if not self._stopped:
                os.dup2(file.fileno(), self._fd, inheritable=False)
                self._reopen_for_reading()
                self._synced = 0

    def stop(self) -> None:
        """Write no more. Readers can go on until `close`."""
        with self.lock:
            fd, self._fd, self._stopped = self._fd, -1, True
            if fd >= 0:
                with suppress(OSError):
                    os.close(fd)

    @property
    def dropped(self) -> int:
        """How many records neither the disk nor memory holds."""
        return self._pending.dropped

    def extent(self) -> tuple[int, int]:
        if not self._pending.end:
            return self._size, 0
        with self.lock:
            return self._size, self._pending.end

    def in_memory(self, start: int, disk_size: int) -> tuple[bytes, int] | None:
        with self.lock:
            return self._pending.read(start) if disk_size == self._size else None

    def _reopen_for_reading(self) -> None:
        """Open the file that is at `path` now. The descriptor keeps its number, since other threads are using it."""
        fd = descriptor_inside(self.path.parent, self.path.name, os.O_RDONLY)
        if self._read_fd < 0:
            self._read_fd = fd
        else:
            os.dup2(fd, self._read_fd, inheritable=False)
            os.close(fd)

    def _write(self, data: bytes) -> None:
        if self._disk_error is not None:
            return self._hold(data)
        self._size += len(data)  # first, so that Ctrl-C can't leave the size behind the file
        try:
            self._write_all(data)
        except OSError as error:
            self._refused(data, error)
        return None

    def _write_all(self, data: bytes) -> None:
        """After a short write, the next one raises the cause."""
        while data:
            data = data[os.write(self._fd, data) :]

    def _refused(self, data: bytes, error: OSError) -> None:
        self._size -= len(data)
        if self._disk_error is None:
            self._disk_error = error
            with suppress(OSError):
                os.ftruncate(self._fd, self._size)
        self._hold(data)

    def _hold(self, data: bytes) -> None:
        for line in data.splitlines(keepends=True):
            self._pending.add(line)
        if data and not self._warned and (error := self._disk_error):
            self._warned = True
            warn(
                f"cannot write {self.path} ({error.strerror}). Training goes on and hooks are fed from memory, "
                f"but a kill now loses these records. {advice_for(error)}, or choose another base_dir."
            )

    def _write_pending(self) -> None:
        pending = self._pending
        while self._disk_error is not None and self._fd >= 0:
            with self.lock:  # a part at a time, so that the loop never waits for long
                data, _ = pending.read(0)
                try:
                    os.ftruncate(self._fd, self._size)
                    self._write_all(data)
                except OSError:
                    with suppress(OSError):
                        os.ftruncate(self._fd, self._size)
                    return
                self._size += len(data)
                for _ in range(data.count(b"\n")):
                    pending.pop()
                if not pending.lines:
                    self._disk_error = None
                    self._recovered()

    def _recovered(self) -> None:
        """Called when the disk has taken every line that waited."""
