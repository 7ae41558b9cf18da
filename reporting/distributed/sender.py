"""The side of a rank other than 0: leaves its totals in its mailbox in the store, and never waits to do so."""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .._text.messages import Warnings
from ..runs.run import host_name
from .transport import BUSY, MOST_RESULTS, WHOLE_PASS, Deliver, RankTotals, ReportId, StoreTransport, phase_of

MOST_UNSENT = 100_000  # totals; rank 0 is gone if it falls this far behind
MAILBOX_SIZE = 1024 * 1024
_UNHEARD = 0.1  # seconds between visits, until rank 0 has answered

Activity = Callable[[], dict[str, int]]
"""The open passes' keys, each with its count of batches."""


class Sender(StoreTransport):
    """Numbers this rank's totals, and keeps each in its mailbox until rank 0 has given a receipt for it."""

    def __init__(
        self, store: Any, prefix: str, rank: int, timeout: float, warnings: Warnings, activity: Activity
    ) -> None:
        super().__init__(store, prefix, timeout, warnings)
        self._rank = rank
        self._activity = activity
        self._new: deque[tuple[int, ReportId, RankTotals]] = deque(maxlen=MOST_UNSENT)
        self._lines: deque[tuple[int, str]] = deque(maxlen=MOST_UNSENT)  # encoded, and without a receipt yet
        self._numbered = self._posted = 0
        self._written = ""
        self._wanted: dict[str, Deliver] = {}  # passes whose result has not come
        self._rank_0 = ""  # rank 0's token, which may be an earlier worker's until `_is_heard`
        self._eager_until = time.monotonic() + self._idle
        self._given_up: set[str] = set()  # the phases in which rank 0 has failed to answer
        self._leaving = self._is_heard = False
        self._thread.start()

    def submit(self, report_id: ReportId, totals: RankTotals, deliver: Deliver) -> None:
        """Queue `totals` for rank 0. `deliver` gets the result of a whole pass; a window's result stays on rank 0."""
        with self.changed:
            self._numbered += 1
            self._new.append((self._numbered, report_id, totals))
            if report_id[1] == WHOLE_PASS and totals.completed:
                self._wanted[report_id[0]] = deliver
                self._eager_until = time.monotonic() + self._idle
                if len(self._wanted) > MOST_RESULTS:
                    del self._wanted[next(iter(self._wanted))]
        self._wake.set()

    def wait_for(self, key: str) -> None:
        """Wait for a pass's result. Once rank 0 has failed to answer, wait no more until it does."""
        with self.changed:
            if phase_of(key) not in self._given_up:
                self._eager_until = time.monotonic() + self._timeout
                self._wake.set()
                if not self.changed.wait_for(lambda: key not in self._wanted or self.broken, self._timeout):
                    self._given_up.add(phase_of(key))
                self._eager_until = 0.0

    def wait_briefly(self, phase: str) -> None:
        """Does nothing, since only rank 0 has a journal to keep in order."""

    def flush(self, seconds: float) -> None:
        """Wait until the totals are in the mailbox, unless rank 0 has never answered and was given up on."""
        with self.changed:
            if self._is_heard or not self._given_up:
                self._eager_until = time.monotonic() + seconds
                self._wake.set()
                if not self.changed.wait_for(lambda: self._posted == self._numbered or self.broken, seconds):
                    self._given_up.add("")
                self._eager_until = 0.0

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.flush(seconds)
        self._leaving = True
        self._stop(deadline - time.monotonic())

    def _keys(self) -> list[str]:
        return [self._receipt(self._rank), self._results_key]

    def _visit(self, store: Any) -> float:
        while self._new:
            number, (key, window), totals = self._new.popleft()
            self._lines.append((number, f"{number}\t{json.dumps(key)}\t{window}\t{totals.encode()}"))
        if self._lines or not self._is_heard:
            self._read_receipt(*json.loads(store.get(self._receipt(self._rank)) or '["", "", 0]'))
        if self._wanted and self._is_heard:
            self._deliver_results(json.loads(store.get(self._results_key) or "{}"))
        lines, size, posted = [], 0, self._posted
        for number, line in self._lines:
            if size > MAILBOX_SIZE:
                break
            lines.append(line)
            size, posted = size + len(line), number
        head = {"open": self._activity(), "asks": bool(self._wanted), "left": self._leaving, "host": host_name()}
        text = "\n".join([json.dumps({"from": self.token, "to": self._rank_0, **head}), *lines])
        if text != self._written:
            store.set(self._mailbox(self._rank), text)
            self._written = text
        with self.changed:
            self._posted = posted if self._is_heard else 0
            self.changed.notify_all()
        if not self._is_heard:  # rank 0 decides soon after its own start whether it is alone
            return BUSY if time.monotonic() < self._eager_until else min(self._idle, _UNHEARD)
        return BUSY if self._wanted and time.monotonic() < self._eager_until else self._idle

    def _read_receipt(self, rank_0: str, sender: str, received: int) -> None:
        self._rank_0 = self._rank_0 if self._is_heard else rank_0
        if sender == self.token:
            self._is_heard, self._posted = True, max(self._posted, received)
            while self._lines and self._lines[0][0] <= received:
                self._lines.popleft()

    def _deliver_results(self, results: dict[str, str]) -> None:
        with self.changed:
            for key in results.keys() & self._wanted.keys():
                self._wanted.pop(key)(RankTotals.decode(results[key]))
                self._given_up.discard(phase_of(key))
