"""The files in a run's `cache/`. They are derived from the journal, so a failure to read or write one is no error."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from ..._os.files import open_inside, replace_inside
from ...runs.run import JOURNAL_FILE

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What a line raises that is whole, and yet not ours."""

QUICKLY_READ = 20_000
"""So many records are read whole, even for a list of many runs."""

Stamp = tuple[int, int]
"""A journal's size and time of change."""


class RunLike(Protocol):
    """A run, as its hooks or its readers have it."""

    @property
    def dir(self) -> Path: ...

    @property
    def info(self) -> dict[str, Any]: ...

    def goal(self, metric: str) -> str | None: ...


class RunWithMedia(RunLike, Protocol):
    """A run as its readers have it."""

    def fetch_media(self) -> Path: ...


class CacheFile:
    """A file that several processes may append to at once, so its readers check what they get."""

    def __init__(self, run_dir: Path, name: str) -> None:
        self._run_dir = run_dir
        self._name = f"cache/{name}"

    def read(self, places: list[tuple[int, int]]) -> list[bytes]:
        """The bytes at each offset and size, or as many as there are."""
        with suppress(OSError, OverflowError), open_inside(self._run_dir, self._name) as file:
            end = os.fstat(file.fileno()).st_size
            return [os.pread(file.fileno(), min(size, end), offset) for offset, size in places]
        return []

    def lines_backwards(self) -> Iterator[str]:
        """The lines that are whole."""
        with suppress(OSError), open_inside(self._run_dir, self._name) as file:
            end, rest = os.fstat(file.fileno()).st_size, b""
            while end:
                start = max(0, end - max(1 << 14, 4 * len(rest)))
                rest, *lines = (os.pread(file.fileno(), end - start, start) + rest).split(b"\n")
                for line in reversed(lines):
                    if line[:8] == b"%08x" % zlib.crc32(line[8:]):
                        yield line[8:].decode(errors="replace")
                end = start

    def append_line(self, text: str) -> bool:
        return self.append(_checked_line(text)) is not None

    def append(self, data: bytes) -> int | None:
        """Returns where `data` begins, or None if it was not written."""
        with suppress(OSError):
            if self._is_ours():
                with open_inside(self._run_dir, self._name, "ab") as file:
                    if os.write(file.fileno(), data) == len(data):
                        return os.lseek(file.fileno(), 0, os.SEEK_CUR) - len(data)
        return None

    def replace(self, line: str = "") -> None:
        """Leave the file with only this line, or empty."""
        with suppress(OSError):
            if self._is_ours():
                replace_inside(self._run_dir, self._name, [_checked_line(line)] if line else [])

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


def remember_damage(run_dir: Path) -> None:
    """A list of runs can't read each long journal whole, so a reader that meets a damaged line leaves word of it."""
    if not is_known_damaged(run_dir):
        CacheFile(run_dir, "damaged").replace(str(journal_stamp(run_dir)))


def is_known_damaged(run_dir: Path) -> bool:
    """Whether a reader has met a damaged line in the journal as it is now."""
    return str(journal_stamp(run_dir)) in CacheFile(run_dir, "damaged").lines_backwards()


def _checked_line(text: str) -> bytes:
    """It begins with a line break too, in case the line before it is torn."""
    data = text.encode()
    return b"\n%08x%b\n" % (zlib.crc32(data), data)
