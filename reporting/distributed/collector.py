"""Rank 0's side: holds each report back, on background threads, until the other ranks' totals have come."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from typing import Any

from .._text.messages import Warnings, some_of
from ..runs.run import host_name
from .ranks import HAS_REPORTER
from .slow_ranks import SlowRanks
from .transport import BUSY, GRACE, MOST_RESULTS, WHOLE_PASS, Deliver, RankTotals, ReportId, StoreTransport, phase_of

MOST_WAITING = 100_000  # reports, or a rank's totals; beyond this the oldest goes out with the ranks that it has
_MOST_CLOSED = 1000
# The seconds after a phase's first meter within which another rank must open one, or rank 0 assumes it is alone.
# Keyed by whether another rank has a reporter, and whether the program is waiting for the answer.
_PATIENCE = {(False, True): 0.5, (False, False): 3.0, (True, True): 3.0, (True, False): 10.0}


class Peer:
    """Rank 0's view of one other rank: the totals that it has sent, and whether it is still at work on the rest."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.host = self.token = ""
        self.received = 0  # the number of the last totals that it sent
        self.asks = False  # whether it wants the result of a pass
        self.left = False
        self._mail = b""
        self._totals: dict[ReportId, RankTotals] = {}
        self._open: dict[str, int] = {}
        self._moved: dict[str, float] = {}  # when each open pass last had a new batch
        self._fed: set[str] = set()  # the phases in which it has given a meter a batch
        self._absent: set[str] = set()  # the phases in which it was waited for in vain, and has not been seen since

    def read(self, mail: bytes, own_token: str, closed: Container[str]) -> list[str]:
        """Take in the rank's mailbox. Returns the keys of the passes in which it has made progress."""
        if mail == self._mail:
            return []
        self._mail = mail
        first, *lines = mail.decode().split("\n")
        head, now = json.loads(first), time.monotonic()
        if head["to"] != own_token:
            return []
        self.token = head["from"]
        active = [key for key, count in head["open"].items() if self._open.get(key) != count]
        self._fed.update(phase_of(key) for key, count in head["open"].items() if count)
        self._moved = {key: now if key in active else self._moved[key] for key in head["open"]}
        self._open, self.asks, self.left, self.host = head["open"], head["asks"], head["left"], head["host"]
        for line in lines:
            number, quoted, window, totals = line.split("\t")
            if int(number) > self.received:
                self.received, key = int(number), json.loads(quoted)
                active.append(key)
                if int(window) != WHOLE_PASS:
                    self._fed.add(phase_of(key))
                if key not in closed:
                    self._totals[key, int(window)] = RankTotals.decode(totals)
                if len(self._totals) > MOST_WAITING:
                    del self._totals[next(iter(self._totals))]
        for key in active:
            self._absent.discard(phase_of(key))
        return active

    def only_watches(self, report_id: ReportId) -> bool:
        """Whether the rank has this meter open but never updates it, as with `if rank == 0: meter.update(...)`."""
        key, window = report_id
        return window != WHOLE_PASS and key in self._open and phase_of(key) not in self._fed

    def totals_for(self, report_id: ReportId) -> RankTotals | None:
        """The rank's totals for a report, or None. They are empty if its pass ended before the window."""
        key, window = report_id
        if (totals := self._totals.get(report_id)) is not None:
            return totals if totals.completed else None
        whole = self._totals.get((key, WHOLE_PASS))
        return RankTotals() if whole and whole.completed and window >= whole.windows else None

    def awaited_until(self, report_id: ReportId, since: float, timeout: float) -> float:
        """When to stop waiting for its totals. A rank that is at work in the pass is waited for, however slow."""
        key = report_id[0]
        if self.left or report_id in self._totals or (key, WHOLE_PASS) in self._totals or phase_of(key) in self._absent:
            return 0.0
        # An evaluation inside the pass is work too.
        return max(since, *self._moved.values()) + timeout if key in self._open else since + timeout

    def close(self, report_id: ReportId, missed: bool) -> None:
        """Drop the totals of a report that has been made. `missed` means that the rank was waited for in vain."""
        key, window = report_id
        if missed and (key, WHOLE_PASS) not in self._totals:
            self._absent.add(phase_of(key))
        self._totals.pop(report_id, None)
        if window == WHOLE_PASS:
            self._totals = {other: totals for other, totals in self._totals.items() if other[0] != key}


class Collector(StoreTransport):
    """Adds the other ranks' totals to rank 0's reports, which go out in the order in which they were submitted.

    Unless it `expects_all` ranks, it waits for them only in the phases in which one of them has opened a meter.
    """

    def __init__(
        self, store: Any, prefix: str, size: int, timeout: float, warnings: Warnings, expects_all: bool
    ) -> None:
        super().__init__(store, prefix, timeout, warnings)
        self._expects_all = expects_all
        self._opened: dict[str, float] = {}  # when each phase had its first meter here
        self._shared: set[str] = set()  # the phases that other ranks have been seen in
        self._alone: dict[str, str] = {}  # the phases in which no rank came in time, with the key of that pass
        self._others_have_reporters = False
        self._is_awaited = False  # by the program
        self._looked_at = 0.0  # when the last finished read of the store began
        self._receipts: dict[int, tuple[str, int]] = {}
        self._peers = [Peer(rank) for rank in range(1, size)]
        self._slow = SlowRanks(lambda rank: self._peers[rank - 1].host if rank else host_name(), warnings)
        self._waiting: deque[tuple[ReportId, RankTotals, Deliver]] = deque()
        self._first_since = 0.0  # when the oldest waiting report reached the front
        self._has_work = threading.Event()
        self._forced = 0  # how many waiting reports must go out at once
        self._closed: dict[str, None] = {}
        self._results: dict[str, str] = {}
        self._unpublished = True  # so that an earlier worker's results are overwritten
        self._thread.start()
        threading.Thread(target=self._combine_all, name="reporting-ranks", daemon=True).start()

    def open_pass(self, phase: str) -> None:
        self._opened.setdefault(phase, time.monotonic())
        super().open_pass(phase)

    def is_shared(self, phase: str) -> bool:
        return self._expects_all or phase in self._shared

    def submit(self, report_id: ReportId, totals: RankTotals, deliver: Deliver) -> None:
        """`deliver` gets `totals` with the other ranks' added to it.

        The training loop calls this, so it avoids the lock `changed`, which is held longer the more ranks there are.
        """
        if not self._waiting:
            key, window = report_id
            if window != WHOLE_PASS and phase_of(key) in self._alone and not self.is_shared(phase_of(key)):
                return deliver(totals)
            self._first_since = time.monotonic()
        self._waiting.append((report_id, totals, deliver))
        if len(self._waiting) == 1:
            self._has_work.set()
            self._wake.set()
        elif len(self._waiting) > MOST_WAITING:
            with self.changed:
                self._forced = max(self._forced, 1)
                self.changed.notify_all()
        return None

    def wait_for(self, key: str) -> None:
        self._await(lambda: key in self._closed, self._timeout + GRACE)

    def wait_briefly(self, phase: str) -> None:
        """Wait a moment for ranks that are nearly level, so a pass's records come before the program's next ones.

        A longer wait could hold up a rank that needs this one for a collective.
        """
        with self.changed:
            if self.is_shared(phase) or self._time_to_decide(phase) <= BUSY:
                self.changed.wait_for(lambda: not self._waiting, min(GRACE, self._timeout))

    def flush(self, seconds: float) -> None:
        """Wait up to `seconds` for the other ranks. Reports that still wait then go out with the ranks they have."""
        with self.changed:
            if not self._await(lambda: not self._waiting, seconds):
                self._forced = len(self._waiting)
                self.changed.notify_all()
                self.changed.wait_for(lambda: not self._forced, max(GRACE, self._timeout))

    def finish(self, seconds: float) -> None:
        self.flush(seconds)
        with self.changed:  # the store may die with this process, and others may want the last result
            self._wake.set()
            self.changed.wait_for(lambda: self.broken or not self._result_is_wanted(), min(GRACE, seconds))
        self._stop(0)
        self._has_work.set()

    def _await(self, is_there: Callable[[], bool], seconds: float) -> bool:
        with self.changed:
            self._is_awaited = True
            self._wake.set()
            self.changed.notify_all()
            try:
                return self.changed.wait_for(is_there, seconds)
            finally:
                self._is_awaited = False

    def _result_is_wanted(self) -> bool:
        return any(peer.asks and not peer.left for peer in self._peers)

    def _keys(self) -> list[str]:
        return [HAS_REPORTER, *(self._mailbox(peer.rank) for peer in self._peers)]

    def _visit(self, store: Any) -> float:
        began = time.monotonic()
        has_reporter, *mails = store.multi_get(self._keys())
        writes = {}
        with self.changed:
            if self._unpublished:  # before any receipt, after which a rank trusts the results
                writes[self._results_key], self._unpublished = json.dumps(self._results), False
            for peer, mail in zip(self._peers, mails, strict=True):
                for key in peer.read(bytes(mail), self.token, self._closed):
                    self._note_joined(peer, key)
                if self._receipts.get(peer.rank) != (receipt := (peer.token, peer.received)):
                    self._receipts[peer.rank] = receipt
                    writes[self._receipt(peer.rank)] = json.dumps([self.token, *receipt])
            self._others_have_reporters, self._looked_at = bool(has_reporter or self._shared), began
            self.changed.notify_all()
        if writes:
            store.multi_set(list(writes), list(writes.values()))
        waited = time.monotonic() - self._first_since
        return min(self._idle, max(BUSY, waited / 10)) if self._waiting or self._result_is_wanted() else self._idle

    def _note_joined(self, peer: Peer, key: str) -> None:
        self._shared.add(phase := phase_of(key))
        if self._alone.get(phase) == key:
            self._warnings.once(
                f"rank {peer.rank} opened its first {phase} meter so late that the reports until then have only rank "
                "0's numbers. Pass reduce=True, and rank 0 waits for every rank.",
                kind=(Peer, phase),
            )

    def _combine_all(self) -> None:
        while self._await_report():
            with self.changed:
                while wait := self._time_to_wait():
                    self.changed.wait(wait)
                report_id, totals, deliver = self._waiting[0]
                totals = self._combined(report_id, totals)
            deliver(totals)
            with self.changed:
                self._waiting.popleft()
                self._first_since, self._forced = time.monotonic(), max(0, self._forced - 1)
                if report_id[1] == WHOLE_PASS:
                    self._publish(report_id[0], totals)
                self.changed.notify_all()

    def _await_report(self) -> bool:
        """Wait until a report is queued. Returns False once there will be no more."""
        while not self._waiting and not self._stopping.is_set():
            self._has_work.wait(self._idle)
            self._has_work.clear()
        return bool(self._waiting)

    def _time_to_wait(self) -> float:
        report_id, totals, _ = self._waiting[0]
        if self._forced or self.broken or not totals.completed:
            return 0
        if not self.is_shared(phase := phase_of(report_id[0])):
            return self._time_to_decide(phase)
        peers = self._taking_part(report_id)
        until = max((peer.awaited_until(report_id, self._first_since, self._timeout) for peer in peers), default=0.0)
        if len(peers) < len(self._peers):  # their first batch may only be slow
            until = max(until, self._opened[phase] + _PATIENCE[True, self._is_awaited])
        return max(0, until - time.monotonic())

    def _taking_part(self, report_id: ReportId) -> list[Peer]:
        return [peer for peer in self._peers if self._expects_all or not peer.only_watches(report_id)]

    def _time_to_decide(self, phase: str) -> float:
        """How much longer to wait for a sign of another rank. The store must be read once after the deadline."""
        if phase in self._alone:
            return 0
        patience = _PATIENCE[self._others_have_reporters, self._is_awaited]
        deadline = max(self._opened[phase] + patience, self._first_since)
        left = deadline - time.monotonic()
        return 0 if self._looked_at >= deadline or left < -GRACE else max(BUSY, left)

    def _combined(self, report_id: ReportId, totals: RankTotals) -> RankTotals:
        if not self.is_shared(phase := phase_of(report_id[0])):
            if totals.completed:
                self._alone.setdefault(phase, report_id[0])
            return totals
        missing, present = [], {0: totals}
        for peer in self._taking_part(report_id):
            if (other := peer.totals_for(report_id)) is None:
                missing.append(peer.rank)
            else:
                present[peer.rank] = other
            peer.close(report_id, missed=other is None and totals.completed and not self._forced)
        totals = RankTotals.of(list(present.values()))
        if report_id[1] != WHOLE_PASS:
            totals.lag = self._slow.lag(present)
        if missing:
            totals.covered = len(self._peers) + 1 - len(missing)
        if missing and totals.completed:
            self._warnings.once(
                f"rank{'s' * (len(missing) > 1)} {some_of(missing, 8)} sent nothing for a {phase} report, so it covers "
                f"{totals.covered} of {len(self._peers) + 1} ranks. Each such record is marked with ranks_covered."
            )
        return totals

    def _publish(self, key: str, totals: RankTotals) -> None:
        self._closed[key], self._results[key], self._unpublished = None, totals.encode(), True
        for kept, most in ((self._closed, _MOST_CLOSED), (self._results, MOST_RESULTS)):
            if len(kept) > most:
                del kept[next(iter(kept))]
        self._wake.set()
