"""A stream that the console shares with the program. Its writes never raise, and it notices the program's writes."""

import io
import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TextIO

_UNUSABLE = (OSError, ValueError, AttributeError, RuntimeError)  # a closed pipe or file, a full disk, a nested call


class SharedStream:
    """Standard output or error. `lock` is held by whoever writes, the program included."""

    def __init__(self, stream: TextIO) -> None:
        self.lock = threading.RLock()
        self.encoding = getattr(stream, "encoding", None) or "utf-8"
        self.last_character = "\n"  # of the program's text
        self.fd = _descriptor(stream)
        self._stream = stream
        self._write = stream.write
        # Bytes that a closed pipe refused would stay in a file's buffer, and spoil the exit status when Python ends.
        self._unbuffered = type(stream) is io.TextIOWrapper and "a".encode(self.encoding) == b"a"
        self._wrapped: list[tuple[Any, Any, Any]] = []  # each stream, our `write`, and any earlier patch of it
        self._pid = os.getpid()

    def is_ready(self) -> bool:
        """False while a write would wait, as it does after Ctrl-S or on a stalled connection."""
        with suppress(*_UNUSABLE):
            return self.fd is None or bool(select.select((), (self.fd,), (), 0)[1])
        return True

    def write(self, text: str) -> None:
        """Write and flush, after whatever the program has written."""
        with suppress(*_UNUSABLE):
            if self._unbuffered and self.fd is not None:
                self._stream.flush()
                _write_all(self.fd, text.encode(self.encoding, "backslashreplace"))
            else:
                self._write(text)
                self._stream.flush()

    def watch(self, around: Callable[[], AbstractContextManager[None]], before_forked: str = "") -> None:
        """Run the program's writes to the same file inside `around()`. A forked child writes `before_forked` first.

        The streams' `write` is wrapped in place, since logging's handlers keep the stream that they were made with.
        """

        def wrap(own: Callable[[str], int]) -> Callable[[str], int]:
            def write(text: str) -> int:
                if not self._wrapped or not text or not isinstance(text, str):
                    return own(text)
                if os.getpid() != self._pid:  # the thread that held the lock at the fork is not in this process
                    self.write(before_forked)
                    return own(text)
                with self.lock, around():
                    self.last_character = text[-1]
                    return own(text)

            return write

        for stream in {id(stream): stream for stream in (self._stream, sys.stdout, sys.stderr)}.values():
            with suppress(*_UNUSABLE, TypeError):
                if self.fd is not None and os.path.sameopenfile(self.fd, stream.fileno()):
                    earlier = vars(stream).get("write")
                    vars(stream)["write"] = wrap(stream.write)
                    self._wrapped.append((stream, stream.write, earlier))

    def close(self) -> None:
        wrapped, self._wrapped = self._wrapped, []
        for stream, ours, earlier in wrapped:
            if vars(stream).get("write") is ours:  # else someone has wrapped ours, which now only passes text on
                del stream.write
                if earlier is not None:
                    stream.write = earlier


def _write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:  # another process has made the shared stream non-blocking
            if not select.select((), (fd,), (), 1)[1]:
                return


def _descriptor(stream: Any) -> int | None:
    with suppress(*_UNUSABLE):
        return int(stream.fileno())
    return None
