"""What rank 0 knows of another rank."""

import json
import time
from collections.abc import Container

from .rank_totals import WHOLE_PASS, RankTotals, ReportId

MOST_KEPT = 100_000  # totals that rank 0 has not come to yet


class Peer:
    """The totals that a rank has sent, and whether it is still at work on the rest."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.host = ""
        self.received = 0  # the number of the last totals that it sent
        self.asks = False  # for the result of a pass
        self.left = False
        self._mail = b""
        self._totals: dict[ReportId, RankTotals] = {}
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
        self._open, self.asks, self.left, self.host = head["open"], head["asks"], head["left"], head["host"]
        for line in lines:
            number, quoted, window, totals = line.split("\t")
            if int(number) > self.received:
                self.received, key = int(number), json.loads(quoted)
                active.append(key)
                if key not in closed:
                    self._totals[key, int(window)] = RankTotals.decode(totals)
                if len(self._totals) > MOST_KEPT:
                    del self._totals[next(iter(self._totals))]
        for key in active:
            self._absent.discard(_phase_of(key))

    def totals_for(self, report_id: ReportId) -> RankTotals | None:
        """Its totals for a report. They are empty if its pass ended before the window."""
        key, window = report_id
        if (totals := self._totals.get(report_id)) is not None:
            return totals if totals.completed else None
        whole = self._totals.get((key, WHOLE_PASS))
        return RankTotals() if whole and whole.completed and window >= whole.windows else None

    def awaited_until(self, report_id: ReportId, since: float, timeout: float) -> float:
        """When to stop waiting for its totals. A rank that is at work in the pass is waited for, however slow."""
        key = report_id[0]
        if (
            self.left
            or report_id in self._totals
            or (key, WHOLE_PASS) in self._totals
            or _phase_of(key) in self._absent
        ):
            return 0.0
        # An evaluation inside the pass is work too.
        return max(since, *self._moved.values()) + timeout if key in self._open else since + timeout

    def close(self, report_id: ReportId, missed: bool) -> None:
        """The report is made."""
        key, window = report_id
        if missed and (key, WHOLE_PASS) not in self._totals:
            self._absent.add(_phase_of(key))
        self._totals.pop(report_id, None)
        if window == WHOLE_PASS:
            self._totals = {other: totals for other, totals in self._totals.items() if other[0] != key}


def _phase_of(key: str) -> str:
    return key.partition("\0")[0]
