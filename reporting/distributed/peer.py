"""What rank 0 knows of another rank."""

import json
import time
from collections.abc import Container

from ..meters.totals import Totals
from .rank_totals import WHOLE, RankTotals, ReportId

MOST_KEPT = 100_000  # parts that rank 0 has not come to yet


class Peer:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.received = 0  # the number of its last part
        self.asks = False  # for the result of a pass
        self.left = False
        self._mail = b""
        self._parts: dict[ReportId, RankTotals] = {}
        self._open: dict[str, int] = {}
        self._moved: dict[str, float] = {}  # when each open pass last had a new batch
        self._absent: set[str] = set()  # the phases in which it was waited for in vain, and has not been seen since

    def read(self, mail: bytes, closed: Container[str]) -> None:
        if mail == self._mail:
            return
        self._mail = mail
        first, *lines = mail.decode().split("\n")
        head, now = json.loads(first), time.monotonic()
        active = [key for key, count in head["open"].items() if self._open.get(key) != count]
        self._moved = {key: now if key in active else self._moved[key] for key in head["open"]}
        self._open, self.asks, self.left = head["open"], head["asks"], head["left"]
        for line in lines:
            number, quoted, window, part = line.split("\t")
            if int(number) > self.received:
                self.received, key = int(number), json.loads(quoted)
                active.append(key)
                if key not in closed:
                    self._parts[key, int(window)] = RankTotals.decode(part)
                if len(self._parts) > MOST_KEPT:
                    del self._parts[next(iter(self._parts))]
        for key in active:
            self._absent.discard(_phase_of(key))

    def part(self, part_id: ReportId) -> RankTotals | None:
        """Its part of a report. That is empty if its pass ended before the window."""
        key, window = part_id
        if (part := self._parts.get(part_id)) is not None:
            return part if part.completed else None
        whole = self._parts.get((key, WHOLE))
        return RankTotals(Totals(), {}, {}) if whole and whole.completed and window >= whole.windows else None

    def awaited_until(self, part_id: ReportId, since: float, timeout: float) -> float:
        """When to stop waiting for a part. A rank that is at work in the pass is waited for, however slow."""
        key = part_id[0]
        if self.left or part_id in self._parts or (key, WHOLE) in self._parts or _phase_of(key) in self._absent:
            return 0.0
        # An evaluation inside the pass is work too.
        return max(since, *self._moved.values()) + timeout if key in self._open else since + timeout

    def close(self, part_id: ReportId, missed: bool) -> None:
        """The report is made."""
        key, window = part_id
        if missed and (key, WHOLE) not in self._parts:
            self._absent.add(_phase_of(key))
        self._parts.pop(part_id, None)
        if window == WHOLE:
            self._parts = {other: part for other, part in self._parts.items() if other[0] != key}


def _phase_of(key: str) -> str:
    return key.partition("\0")[0]
