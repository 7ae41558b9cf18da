"""Rank 0: holds each report back until the other ranks' totals have come, on threads of its own."""

import json
import threading
import time
from collections import deque
from typing import Any

from .._text.messages import Warnings
from ..records import COVERED
from ..runs.run import host_name
from .peer import Peer
from .rank_totals import WHOLE_PASS, Deliver, RankTotals, ReportId
from .sender import MOST_RESULTS
from .slow_ranks import SlowRanks
from .transport import BUSY, GRACE, StoreTransport

MOST_WAITING = 100_000  # reports; beyond this the oldest goes out with the ranks that it has
_MOST_CLOSED = 1000
_MOST_NAMED = 8


class Collector(StoreTransport):
    """Reports go out in the order in which they were submitted."""

    def __init__(self, store: Any, size: int, timeout: float, warnings: Warnings) -> None:
        super().__init__(store, timeout, warnings)
        self._peers = [Peer(rank) for rank in range(1, size)]
        self._slow = SlowRanks(lambda rank: self._peers[rank - 1].host if rank else host_name(), warnings)
        self._waiting: deque[tuple[ReportId, RankTotals, str, Deliver]] = deque()
        self._since = 0.0  # when the first of them became the first
        self._has_work = threading.Event()
        self._forced = 0  # how many of them must go out now
        self._closed: dict[str, None] = {}
        self._results: dict[str, str] = {}
        self._unpublished = False
        self._thread.start()
        threading.Thread(target=self._combine_all, name="reporting-ranks", daemon=True).start()

    def submit(self, report_id: ReportId, totals: RankTotals, phase: str, deliver: Deliver) -> None:
        """`deliver` gets `totals` with the other ranks' added to it.

        The training loop calls this, so it keeps clear of `changed`, which is held for longer the more ranks there are.
        """
        if not self._waiting:
            self._since = time.monotonic()
        self._waiting.append((report_id, totals, phase, deliver))
        if len(self._waiting) == 1:
            self._has_work.set()
            self._wake.set()
        elif len(self._waiting) > MOST_WAITING:
            with self.changed:
                self._forced = max(self._forced, 1)
                self.changed.notify_all()

    def wait_for(self, key: str) -> None:
        with self.changed:
            self.changed.wait_for(lambda: key in self._closed, self._timeout + GRACE)

    def wait_briefly(self) -> None:
        """Give ranks that are about level a moment, so that a pass's records come before what the program does next.

        A longer wait could hold up a rank that needs this one for a collective.
        """
        with self.changed:
            self.changed.wait_for(lambda: not self._waiting, min(GRACE, self._timeout))

    def flush(self, seconds: float) -> None:
        """After `seconds`, what still waits goes out with the ranks that it has."""
        with self.changed:
            if not self.changed.wait_for(lambda: not self._waiting, seconds):
                self._forced = len(self._waiting)
                self.changed.notify_all()
                self.changed.wait_for(lambda: not self._forced, max(GRACE, self._timeout))

    def finish(self, seconds: float) -> None:
        self.flush(seconds)
        with self.changed:  # the store may die with this process, and others may want the last result
            self._wake.set()
            self.changed.wait_for(lambda: self.broken or not self._asked(), min(GRACE, seconds))
        self._stop(0)
        self._has_work.set()

    def _asked(self) -> bool:
        return any(peer.asks and not peer.left for peer in self._peers)

    def _keys(self) -> list[str]:
        return [self._mailbox(peer.rank) for peer in self._peers]

    def _visit(self, store: Any) -> float:
        mails = store.multi_get(self._keys())
        writes = {}
        with self.changed:
            for peer, mail in zip(self._peers, mails, strict=True):
                received = peer.received
                peer.read(bytes(mail), self._closed)
                if peer.received != received:
                    writes[self._receipt(peer.rank)] = str(peer.received)
            if self._unpublished:
                writes[self._results_key], self._unpublished = json.dumps(self._results), False
            self.changed.notify_all()
        if writes:
            store.multi_set(list(writes), list(writes.values()))
        waited = time.monotonic() - self._since
        return min(self._idle, max(BUSY, waited / 10)) if self._waiting or self._asked() else self._idle

    def _combine_all(self) -> None:
        while self._await_report():
            with self.changed:
                while wait := self._time_to_wait():
                    self.changed.wait(wait)
                report_id, totals, phase, deliver = self._waiting[0]
                self._combine(report_id, totals, phase)
            deliver(totals)
            with self.changed:
                self._waiting.popleft()
                self._since, self._forced = time.monotonic(), max(0, self._forced - 1)
                if report_id[1] == WHOLE_PASS:
                    self._publish(report_id[0], totals)
                self.changed.notify_all()

    def _await_report(self) -> bool:
        """False once there will be no more."""
        while not self._waiting and not self._stopping.is_set():
            self._has_work.wait(self._idle)
            self._has_work.clear()
        return bool(self._waiting)

    def _time_to_wait(self) -> float:
        report_id, totals, _, _ = self._waiting[0]
        if self._forced or self.broken or not totals.completed:
            return 0
        until = max(peer.awaited_until(report_id, self._since, self._timeout) for peer in self._peers)
        return max(0, until - time.monotonic())

    def _combine(self, report_id: ReportId, totals: RankTotals, phase: str) -> None:
        missing, present = [], {0: totals}
        for peer in self._peers:
            if (other := peer.totals_for(report_id)) is None:
                missing.append(peer.rank)
            else:
                present[peer.rank] = other
            peer.close(report_id, missed=other is None and totals.completed and not self._forced)
        if report_id[1] != WHOLE_PASS:
            totals.lag = self._slow.lag(present)
        for other in list(present.values())[1:]:
            totals.add(other)
        if missing:
            totals.covered = len(self._peers) + 1 - len(missing)
        if missing and totals.completed:
            ranks = ", ".join(map(str, missing[:_MOST_NAMED])) + ", ..." * (len(missing) > _MOST_NAMED)
            self._warnings.once(
                f"rank{'s' * (len(missing) > 1)} {ranks} sent nothing for a {phase} report, so it covers "
                f"{totals.covered} of {len(self._peers) + 1} ranks. Each such record has the metric '{COVERED}'."
            )

    def _publish(self, key: str, totals: RankTotals) -> None:
        self._closed[key], self._results[key], self._unpublished = None, totals.encode(), True
        for kept, most in ((self._closed, _MOST_CLOSED), (self._results, MOST_RESULTS)):
            if len(kept) > most:
                del kept[next(iter(kept))]
        self._wake.set()
