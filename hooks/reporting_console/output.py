"""A stream that the console shares with the program: writes that never raise, and notice of the program's own."""

import io
import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

_UNUSABLE = (OSError, ValueError, AttributeError, RuntimeError)  # a closed pipe or file, a full disk, a nested call


class Output:
    def __init__(self, stream: TextIO) -> None:
        self.lock = threading.RLock()
        self.encoding = getattr(stream, "encoding", None) or "utf-8"
        self.last_character = "\n"
        self.fd = _descriptor(stream)
        self._stream = stream
        # Bytes that a closed pipe refused would stay in a file's buffer, and spoil the exit status when Python ends.
        self._direct = type(stream) is io.TextIOWrapper and self.fd is not None and "a".encode(self.encoding) == b"a"
        self._watched: list[tuple[Any, Any, Any]] = []
        self._pid = os.getpid()

    @property
    def mid_line(self) -> bool:
        """Whether the program has begun a line and not ended it."""
        return self.last_character != "\n"

    def is_terminal(self) -> bool:
        with suppress(*_UNUSABLE):
            return self._stream.isatty()
        return False

    def is_ready(self) -> bool:
        """False while a write would wait, as it does after Ctrl-S or on a stalled connection."""
        try:
            return self.fd is None or bool(select.select((), (self.fd,), (), 0)[1])
        except _UNUSABLE:
            return True

    def write(self, text: str) -> None:
        """Write and flush, after whatever the program has written."""
        try:
            if self._direct:
                self._stream.flush()
                self._write_bytes(text.encode(self.encoding, "backslashreplace"))
            else:
                write = next((own for stream, own, _ in self._watched if stream is self._stream), self._stream.write)
                write(text)
                self._stream.flush()
        except _UNUSABLE:
            pass

    def watch(self, before: Callable[[bool], None], after: Callable[[], None]) -> None:
        """Call `before(forked)` and `after()` around each write of the program that goes where ours do.

        The streams' `write` is wrapped in place, since logging's handlers keep the stream that they were made with.
        """
        streams = {id(stream): stream for stream in (self._stream, sys.stdout, sys.stderr)}
        for stream in streams.values():
            with suppress(*_UNUSABLE, TypeError):
                fd = _descriptor(stream)
                if self.fd is not None and fd is not None and os.path.sameopenfile(self.fd, fd):
                    own, earlier = stream.write, vars(stream).get("write")
                    wrapped = vars(stream)["write"] = self._wrap(own, before, after)
                    self._watched.append((stream, own, (wrapped, earlier)))

    def close(self) -> None:
        watched, self._watched = self._watched, []
        for stream, _, (wrapped, earlier) in watched:
            if vars(stream).get("write") is wrapped:  # else someone has wrapped ours, which now only passes text on
                del stream.write
                if earlier is not None:
                    stream.write = earlier

    def _wrap(
        self, own: Callable[[str], int], before: Callable[[bool], None], after: Callable[[], None]
    ) -> Callable[[str], int]:
        def write(text: str) -> int:
            if not self._watched or not text or not isinstance(text, str):
                return own(text)
            if os.getpid() != self._pid:  # the thread that held the lock at the fork is not in this process
                before(True)
                return own(text)
            with self.lock:
                before(False)
                count = own(text)
                self.last_character = text[-1]
                after()
                return count

        return write

    def _write_bytes(self, data: bytes) -> None:
        assert self.fd is not None
        while data:
            try:
                data = data[os.write(self.fd, data) :]
            except BlockingIOError:  # another process has made the shared stream non-blocking
                if not select.select((), (self.fd,), (), 1)[1]:
                    return


def _descriptor(stream: Any) -> int | None:
    with suppress(*_UNUSABLE):
        return int(stream.fileno())
    return None
