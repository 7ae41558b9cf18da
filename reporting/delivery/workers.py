"""The two ways to drive a follower: on a thread of its own, or on the caller's."""

import math
import threading
import time
from collections import deque
from contextlib import suppress

from .._os.clock import WAKE_EVERY, until_next
from .._os.interrupts import is_user_interrupt
from .._text.masking import mask_text
from ..errors import ReportingError, describe
from ..records import Progress
from .follower import Follower

_RETRY_EVERY = 0.25
_POLL = 0.002
_GRACE = 0.05  # for the caller to come by itself
_WAKE_WHEN_AWAITED = 0.05


class Worker:
    """Drives a follower on the caller's thread, after each append.

    A hook with `wake_every` gets Train STEPs only that often, and from a thread those that a pause leaves over.
    """

    def __init__(self, follower: Follower) -> None:
        self.follower = follower
        self.failure: ReportingError | None = None  # why the hook could not be built
        self.opened = threading.Event()
        self.ended = threading.Event()
        self.caught_up = False
        self.in_done = False
        self.notify_at = 0.0  # on the clock of the records
        self._lock = threading.RLock()
        self._busy = False

    def open(self) -> None:
        try:
            self.follower.open()
        except BaseException as error:
            if is_user_interrupt(error):
                raise
            self.failure = _setup_error(self.follower.name, error)
        self.opened.set()

    def begin(self) -> None:
        self.notify()
        self.notify_at = 0.0
        if self.follower.hook and (every := self.follower.hook.wake_every):
            threading.Thread(
                target=self._sweep, args=[every], name=f"reporting-{self.follower.name}", daemon=True
            ).start()

    def notify(self, progress: Progress | None = None, awaited: bool = False) -> bool:
        with self._lock:
            if self._busy or self.in_done:  # the hook itself, or a signal handler, is reporting
                return False
            self._busy = True
            try:
                caught_up = not self.follower.gave_up and self.follower.advance(awaited)
                if progress:
                    self.follower.show(progress)
                if self.follower.hook and (every := self.follower.hook.wake_every):
                    self.notify_at = time.time() + every
                return caught_up
            finally:
                self._busy = False

    def request(self) -> None:
        """Ask for all that the journal holds now; `served` tells when it has been delivered."""

    def served(self, wait: float) -> bool:
        if self.notify(awaited=True):
            return True
        time.sleep(min(wait, _WAKE_WHEN_AWAITED))
        return False

    def end(self, status: str, stop_at: float) -> None:
        """Deliver until `stop_at` at the latest, then call `done`."""
        self.follower.stop_at = min(self.follower.stop_at, stop_at)
        self.caught_up = self.notify(awaited=True)
        while not self.caught_up and not self._busy and (left := self.follower.stop_at - time.monotonic()) > 0:
            self.caught_up = self.served(left)
        with self._lock:
            self._finish(status)

    def _sweep(self, every: float) -> None:
        while not self.ended.wait(until_next(max(every, WAKE_EVERY))):
            if time.time() > self.notify_at + _GRACE:
                self.notify()
                self.notify_at = 0.0  # the next record ends a pause, and comes at once

    def _finish(self, status: str) -> None:
        self.in_done = True
        try:
            self.follower.finish(status, self.caught_up)
        finally:
            self.follower.cursor.close()
            self.ended.set()


class ThreadWorker(Worker):
    """Drives a follower on its own thread, which also builds the hook. A daemon, so a hang can't hold the exit."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower)
        self.due = math.inf  # when the pass that is under way, or the next, should have begun
        self._begun = threading.Event()
        # A bare lock, released to wake the thread. An Event has a lock inside that Ctrl-C can leave held.
        self._sleep = threading.Lock()
        self._requested = self._served = -math.inf  # the last request; the start of the last whole pass
        self._status: str | None = None
        self._progress: deque[Progress] = deque(maxlen=256)

    def open(self) -> None:
        threading.Thread(target=self._run, name=f"reporting-{self.follower.name}", daemon=True).start()

    def begin(self) -> None:
        self._begun.set()

    def notify(self, progress: Progress | None = None, awaited: bool = False) -> bool:
        if progress is None:
            self._wake()
        elif self.follower.hook and "progress" in self.follower.hook.methods:
            self._progress.append(progress)
        return False

    def hurry(self, due: float) -> None:
        """Bring the next pass forward, unless the hook is away or keeps a pace of its own."""
        if self.due < math.inf and self.follower.hook and not self.follower.hook.wake_every:
            self.due = min(self.due, due)
            self._wake()

    def request(self) -> None:
        self._requested = time.monotonic()
        self._wake()

    def served(self, wait: float) -> bool:
        wanted, deadline = self._requested, time.monotonic() + wait
        while self._served < wanted and time.monotonic() < deadline:
            time.sleep(_POLL)
        return self._served >= wanted

    def end(self, status: str, stop_at: float) -> None:
        self.follower.stop_at = min(self.follower.stop_at, stop_at)
        self._status = status
        self._begun.set()
        self._wake()

    def _wake(self) -> None:
        with suppress(RuntimeError):  # it is already woken
            self._sleep.release()

    def _run(self) -> None:
        follower = self.follower
        super().open()
        self._begun.wait()
        if self.failure:
            follower.health.failed("init", self.failure)
            follower.stop_at = -math.inf
        while time.monotonic() < follower.stop_at:
            self._sleep.acquire(blocking=False)
            status, began, shown = self._status, time.monotonic(), len(self._progress)
            awaited = status is not None or self._requested > self._served
            caught_up = follower.advance(awaited)
            for _ in range(shown):
                follower.show(self._progress.popleft())
            if caught_up:
                self._served = began
                if status is not None:
                    self.caught_up = True
                    break
                wait = until_next((follower.hook and follower.hook.wake_every) or WAKE_EVERY)
                self.due = time.monotonic() + wait
            else:
                wait = until_next(_WAKE_WHEN_AWAITED if awaited else _RETRY_EVERY)
                self.due = math.inf
            self._sleep.acquire(timeout=wait)
        self.due = math.inf
        self._finish(self._status or "failed")


def _setup_error(name: str, error: BaseException) -> ReportingError:
    if isinstance(error, ReportingError):
        failure = ReportingError(f"The hook '{name}' can't start: {error}")
    else:
        failure = ReportingError(
            f"The hook '{name}' can't start: {describe(error)}. Check its options, or leave it out."
        )
    if mask_text(describe(error)) == describe(error):  # else the traceback would show a secret
        failure.__cause__ = error
    return failure
