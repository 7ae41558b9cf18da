"""The lines that the disk has not taken."""

from collections import deque
from itertools import islice

MOST_BYTES = 16 * 1024 * 1024
_STEP = b'{"kind":"step"'


class PendingLines:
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
        while self._bytes > MOST_BYTES and len(self.lines) > 1:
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
