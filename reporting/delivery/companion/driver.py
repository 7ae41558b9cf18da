"""In the job, stands for one hook that runs in the companion."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ..._os.clock import wait_for
from ...records import Progress
from ..cursor import Cursor
from ..follower import HookState
from .messages import Order, Report


class CompanionDriver:
    """Notes what the dispatcher asks in an order, which `send` has delivered, and answers from the latest report.

    `now` is the journal's end when the job started.
    """

    def __init__(self, now: Cursor, send: Callable[[], None]) -> None:
        self.ended = threading.Event()
        self.report = Report(state=HookState(safe_seq=now.seq, safe_notes=now.notes))
        self.order = Order()
        self._now = now
        self._send = send
        self._progress: deque[Progress] = deque(maxlen=256)
        self._lost_notices = 0  # in companions that have died

    def open(self, wait: float) -> bool:
        self.order.open = True
        self._send()
        opened = wait_for(lambda: self.report.opened, wait)
        if opened and self.report.setup_error:
            raise self.report.setup_error.exception()
        return opened

    def begin(self) -> None:
        self.order.begun = True
        self._send()

    def wake(self) -> None:
        self.order.woken_at = time.monotonic()
        self._send()

    def show(self, progress: Progress) -> None:
        if "progress" in self.report.state.methods:
            self._progress.append(progress)
            self._send()

    def request(self) -> None:
        self.order.requested_at = time.monotonic()
        self._send()

    def served(self, wait: float) -> bool:
        wanted = self.order.requested_at
        return wait_for(lambda: self.report.served_at >= wanted, wait)

    def end(self, status: str, stop_at: float) -> None:
        self.order.stop_at, self.order.status = stop_at, status
        self._send()

    def abandon(self) -> None:
        """The companion keeps the hook's place when it is dismissed."""

    def hook_state(self) -> HookState:
        state = self.report.state
        return replace(state, lost_notices=state.lost_notices + self._lost_notices)

    def next_order(self) -> Order:
        return replace(self.order, progress=[self._progress.popleft() for _ in range(len(self._progress))])

    def take(self, report: Report) -> None:
        if report.opened:  # until then, what the last companion said is the better guess
            self.report = report
        if report.ended:
            self.ended.set()

    def start_over(self) -> Cursor:
        """Prepare for a new host, and return where the hook goes on there if it wants only new records."""
        state = self.report.state
        self._lost_notices, state.lost_notices = self._lost_notices + state.lost_notices, 0
        if state.methods:
            self._now = Cursor(max(self._now.seq, state.safe_seq), max(self._now.notes, state.safe_notes))
        return replace(self._now)
