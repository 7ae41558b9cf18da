"""File locks that end with their process, and that a forked child never holds."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from .files import descriptor_inside, is_at

_held: set["FileLock"] = set()


class FileLock:
    """An exclusive lock on `path`. Raises BlockingIOError if another holder keeps it for `patience` seconds.

    On a file system without locks it is granted at once, and `enforced` is False. No link is followed below the
    folder `inside`, which is by default the file's own.
    """

    def __init__(self, path: Path, patience: float = 0.0, inside: Path | None = None) -> None:
        folder = inside or path.parent
        self.fd = descriptor_inside(folder, path.relative_to(folder), os.O_RDWR | os.O_CREAT, own_copy=False)
        _held.add(self)
        deadline = time.monotonic() + patience
        while (granted := _try_lock(self.fd, fcntl.LOCK_EX)) is False:
            if time.monotonic() >= deadline:
                self._forget()
                raise BlockingIOError(f"{path} is locked")
            time.sleep(0.01)
        self.enforced = bool(granted)

    def current_path(self) -> Path | None:
        """Where the file is now, if it still has a name and `/proc` shows it."""
        with suppress(OSError):
            if is_at(self.fd, path := Path(os.readlink(f"/proc/self/fd/{self.fd}"))):
                return path
        return None

    def release(self) -> None:
        if self.fd >= 0:
            _try_lock(self.fd, fcntl.LOCK_UN)  # a child that was forked a moment ago may not have closed its copy yet
        self._forget()

    def _forget(self) -> None:
        fd, self.fd = self.fd, -1
        _held.discard(self)
        if fd >= 0:
            os.close(fd)


def is_locked(path: Path) -> bool | None:
    """Whether some process holds the lock on `path`; None if the file system can't tell."""
    try:
        fd = descriptor_inside(path.parent, path.name, os.O_RDONLY)
    except FileNotFoundError:
        return False
    except OSError:
        return None
    try:
        granted = _try_lock(fd, fcntl.LOCK_SH)
        if granted:
            _try_lock(fd, fcntl.LOCK_UN)
        return None if granted is None else not granted
    finally:
        os.close(fd)


def _try_lock(fd: int, operation: int) -> bool | None:
    try:
        fcntl.flock(fd, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _forget_all() -> None:
    for lock in list(_held):
        lock._forget()


os.register_at_fork(after_in_child=_forget_all)
