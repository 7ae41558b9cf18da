"""The files in a run's `cache/`. They are derived from the journal, so a failure to read or write one is no error."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CACHE_DIR = "cache"


class CacheFile:
    """An append-only file that several processes may write at once. Readers must check what they get.

    No link is followed, since the run may be someone else's.
    """

    def __init__(self, run_dir: Path, name: str) -> None:
        self._folder = run_dir / CACHE_DIR
        self._name = name

    def read(self, offset: int, length: int) -> bytes:
        with suppress(OSError, OverflowError), self._opened(os.O_RDONLY) as fd:
            return os.pread(fd, min(length, os.fstat(fd).st_size), offset)
        return b""

    def lines_backwards(self) -> Iterator[bytes]:
        with suppress(OSError), self._opened(os.O_RDONLY) as fd:
            end, rest = os.fstat(fd).st_size, b""
            while end:
                start = max(0, end - max(1 << 14, len(rest)))
                rest, *lines = (os.pread(fd, end - start, start) + rest).split(b"\n")
                yield from filter(None, reversed(lines))
                end = start
            if rest:
                yield rest

    def append(self, data: bytes) -> int | None:
        """Returns where `data` begins, or None if it was not written."""
        with suppress(OSError):
            # Made by another user, the folder would keep the run's owner from deleting the run.
            if self._folder.parent.stat().st_uid == os.geteuid():
                self._folder.mkdir(exist_ok=True)
            with self._opened(os.O_WRONLY | os.O_APPEND | os.O_CREAT) as fd:
                if os.fstat(fd).st_nlink > 1:  # a hard link, as in a copy by `cp -al`: start a file of our own
                    self.delete()
                elif os.write(fd, data) == len(data):
                    return os.lseek(fd, 0, os.SEEK_CUR) - len(data)
        return None

    def delete(self) -> None:
        with suppress(OSError), self._opened_folder() as folder:
            os.unlink(self._name, dir_fd=folder)

    @contextmanager
    def _opened_folder(self) -> Iterator[int]:
        folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _opened(self, flags: int) -> Iterator[int]:
        with self._opened_folder() as folder:
            fd = os.open(self._name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise OSError("not a plain file")
            yield fd
        finally:
            os.close(fd)
