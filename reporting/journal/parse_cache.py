"""Lets readers that go over the same lines parse them once."""

from .lines import Entry

_MOST_CHUNKS = 8  # a megabyte of lines; more only raises a long run's peak memory

Parsed = tuple[int, list[Entry], int]
"""A chunk's length, its entries, and how many of its lines are damaged."""


class ParseCache:
    """Chunks by offset, each kept until every reader has had it. It has no lock: a race only costs a second parse."""

    def __init__(self) -> None:
        self.readers = 0
        self._left: dict[int, list[Parsed]] = {}

    def offer(self, offset: int, parsed: Parsed) -> None:
        """Keep a chunk for the other readers. One that is stalled never takes its share, so the oldest chunks go."""
        if self.readers > 1:
            for old in list(self._left)[: 1 - _MOST_CHUNKS]:
                self._left.pop(old, None)
            self._left[offset] = [parsed] * (self.readers - 1)

    def take(self, offset: int) -> Parsed | None:
        try:
            left = self._left[offset]
            parsed = left.pop()
        except LookupError:
            return None
        if not left:
            self._left.pop(offset, None)
        return parsed
