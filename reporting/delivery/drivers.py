"""What runs a follower: the caller's thread, or one of its own. A replay and the companion use the second."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from .._os.clock import WAKE_EVERY, until_next, wait_for
from .._os.interrupts import is_user_interrupt
from .._text.masking import mask_text
from ..errors import ReportingError, describe
from ..records import Progress
from .follower import Follower

_RETRY_EVERY = 0.25
_RETRY_EVERY_WHEN_AWAITED = 0.05
_GRACE = 0.05  # for the loop to deliver by itself


class InlineDriver:
    """Runs a follower on the caller's thread, after each append.

    A hook with `wake_every` gets Train STEPs only that often, and from a thread those that a pause leaves over.
    """

    def __init__(self, follower: Follower) -> None:
        self.ended = threading.Event()
        self.due_at = 0.0  # when a Train STEP next has to `wake` it
        self.hook_state, self.abandon = follower.hook_state, follower.save_cursor
        self._follower = follower
        self._lock = threading.RLock()
        self._busy = False

    def open(self, wait: float) -> bool:
        _open(self._follower)
        return True

    def begin(self) -> None:
        self.wake()
        self.due_at = 0.0
        if every := _wake_every(self._follower):
            _start_thread(self._follower, lambda: self._deliver_in_pauses(every))

    def wake(self) -> None:
        self._advance()

    def show(self, progress: Progress) -> None:
        self._advance(progress=progress)

    def request(self) -> None:
        pass

    def served(self, wait: float) -> bool:
        if self._advance(awaited=True):
            return True
        time.sleep(min(wait, _RETRY_EVERY_WHEN_AWAITED))
        return False

    def end(self, status: str, stop_at: float) -> None:
        follower = self._follower
        follower.stop_at = min(follower.stop_at, stop_at)
        caught_up = self._advance(awaited=True)
        while not caught_up and not self._busy and (left := follower.stop_at - time.monotonic()) > 0:
            caught_up = self.served(left)
        with self._lock:
            try:
                follower.finish(status, caught_up)
            finally:
                self.ended.set()

    def _advance(self, awaited: bool = False, progress: Progress | None = None) -> bool:
        with self._lock:
            if self._busy or self._follower.finishing:  # the hook itself, or a signal handler, is reporting
                return False
            self._busy = True
            try:
                caught_up = self._follower.advance(awaited)
                if progress:
                    self._follower.show(progress)
                if every := _wake_every(self._follower):
                    self.due_at = time.monotonic() + every
                return caught_up
            finally:
                self._busy = False

    def _deliver_in_pauses(self, every: float) -> None:
        while not self.ended.wait(until_next(max(every, WAKE_EVERY))):
            if time.monotonic() > self.due_at + _GRACE:
                self._advance()
                self.due_at = 0.0  # the next record ends a pause, and comes at once


class ThreadDriver:
    """Runs a follower on its own thread, which also builds the hook. A daemon, so a hang can't hold the exit."""

    def __init__(self, follower: Follower) -> None:
        self.ended = threading.Event()
        self.due_at = math.inf  # when the delivery that is under way, or the next, should have begun
        self.hook_state, self.abandon = follower.hook_state, follower.save_cursor
        self._follower = follower
        self._started = False
        self._opened, self._begun = threading.Event(), threading.Event()
        self._setup_error: ReportingError | None = None
        # A bare lock, released to wake the thread. An Event has a lock inside that Ctrl-C can leave held.
        self._sleep = threading.Lock()
        self._requested_at = self._served_at = -math.inf  # the last request; the start of the last whole delivery
        self._status: str | None = None
        self._progress: deque[Progress] = deque(maxlen=256)

    def open(self, wait: float) -> bool:
        if not self._started:  # a companion asks again and again, without waiting
            self._started = True
            _start_thread(self._follower, self._run)
        opened = self._opened.wait(wait)
        if opened and (error := self._setup_error):
            self._setup_error = None
            raise error
        return opened

    def begin(self) -> None:
        self._begun.set()

    def wake(self) -> None:
        with suppress(RuntimeError):  # it is already woken
            self._sleep.release()

    def show(self, progress: Progress) -> None:
        if "progress" in self._follower.caller.methods:
            self._progress.append(progress)

    def hurry(self, due_at: float) -> None:
        """Bring the next delivery forward, unless the hook is unreachable or keeps a pace of its own."""
        if self.due_at < math.inf and not _wake_every(self._follower):
            self.due_at = min(self.due_at, due_at)
            self.wake()

    def request(self) -> None:
        self._requested_at = time.monotonic()
        self.wake()

    def served(self, wait: float) -> bool:
        wanted = self._requested_at
        return wait_for(lambda: self._served_at >= wanted, wait)

    def end(self, status: str, stop_at: float) -> None:
        self._follower.stop_at = min(self._follower.stop_at, stop_at)
        self._status = status
        self._begun.set()
        self.wake()

    def _run(self) -> None:
        try:
            _open(self._follower)
        except ReportingError as error:
            self._setup_error = error
        self._opened.set()
        self._begun.wait()
        if self._setup_error:  # it came too late for `open` to raise it
            self._follower.give_up(self._setup_error)
        try:
            caught_up = self._deliver_until_end()
            self.due_at = math.inf
            self._follower.finish(self._status or "failed", caught_up)
        finally:
            self.ended.set()

    def _deliver_until_end(self) -> bool:
        follower = self._follower
        while time.monotonic() < follower.stop_at:
            self._sleep.acquire(blocking=False)
            ending, began, waiting_progress = self._status is not None, time.monotonic(), len(self._progress)
            awaited = ending or self._requested_at > self._served_at
            caught_up = follower.advance(awaited)
            for _ in range(waiting_progress):
                follower.show(self._progress.popleft())
            if caught_up:
                self._served_at = began
                if ending:
                    return True
                wait = until_next(_wake_every(follower) or WAKE_EVERY)
            else:
                wait = until_next(_RETRY_EVERY_WHEN_AWAITED if awaited else _RETRY_EVERY)
            self.due_at = time.monotonic() + wait if caught_up else math.inf
            self._sleep.acquire(timeout=wait)
        return False


def _wake_every(follower: Follower) -> float | None:
    return follower.hook.wake_every if follower.hook else None


def _start_thread(follower: Follower, target: Callable[[], None]) -> None:
    threading.Thread(target=target, name=f"reporting-{follower.caller.name}", daemon=True).start()


def _open(follower: Follower) -> None:
    try:
        follower.open()
    except BaseException as error:
        if is_user_interrupt(error):
            raise
        why = error if isinstance(error, ReportingError) else f"{describe(error)}. Check its options, or leave it out."
        cause = error if mask_text(describe(error)) == describe(error) else None  # a traceback must show no secret
        raise ReportingError(f"The hook '{follower.caller.name}' can't start: {why}") from cause
