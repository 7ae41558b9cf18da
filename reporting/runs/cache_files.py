"""The files in a run's `cache/`. They are derived from the journal, so a failure to read or write one is no error."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from .._os.files import open_inside, replace_inside
from .run import JOURNAL_FILE

Stamp = tuple[int, int]
"""A journal's size and time of change."""


class RunLike(Protocol):
    """A run, as its hooks or its readers have it."""

    @property
    def dir(self) -> Path: ...

    @property
    def info(self) -> dict[str, Any]: ...


class CacheFile:
    """A file that several processes may append to at once, so its readers check what they get."""

    def __init__(self, run_dir: Path, name: str) -> None:
        self._run_dir = run_dir
        self._name = f"cache/{name}"

    def read(self, offset: int, length: int) -> bytes:
        with suppress(OSError, OverflowError), open_inside(self._run_dir, self._name) as file:
            return os.pread(file.fileno(), min(length, os.fstat(file.fileno()).st_size), offset)
        return b""

    def lines_backwards(self) -> Iterator[bytes]:
        with suppress(OSError), open_inside(self._run_dir, self._name) as file:
            end, rest = os.fstat(file.fileno()).st_size, b""
            while end:
                start = max(0, end - max(1 << 14, len(rest)))
                rest, *lines = (os.pread(file.fileno(), end - start, start) + rest).split(b"\n")
                yield from filter(None, reversed(lines))
                end = start
            if rest:
                yield rest

    def append(self, data: bytes) -> int | None:
        """Returns where `data` begins, or None if it was not written."""
        with suppress(OSError):
            if self._is_ours():
                with open_inside(self._run_dir, self._name, "ab") as file:
                    if os.write(file.fileno(), data) == len(data):
                        return os.lseek(file.fileno(), 0, os.SEEK_CUR) - len(data)
        return None

    def replace(self, data: bytes = b"") -> None:
        with suppress(OSError):
            if self._is_ours():
                replace_inside(self._run_dir, self._name, [data])

    def _is_ours(self) -> bool:
        """Another user's files would keep the run's owner from deleting it."""
        return self._run_dir.stat().st_uid == os.geteuid()


def journal_stamp(run_dir: Path) -> Stamp:
    try:
        status = os.lstat(run_dir / JOURNAL_FILE)
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def was_rewritten(then: Stamp, now: Stamp) -> bool:
    """Whether the journal has changed other than by growing."""
    return now != then and now[0] <= then[0]
