"""The drivers that run a follower in this process: on the caller's thread, or on a thread of its own."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from .._os.clock import WAKE_EVERY, until_next, wait_for
from ..records import Progress
from .follower import Follower
from .orders import HookState

_GRACE = 0.05  # the seconds after its `due_at` from which a delivery is overdue
_RETRY_EVERY = 0.25
_RETRY_EVERY_WHEN_AWAITED = 0.05
_LONGEST_TURN_TO_START = 10.0
_YIELD = 0.00002
_YIELD_OF_USE = 0.0003  # seconds; a yield that lasts this long was taken by another thread
_SOONEST_YIELD, _LATEST_YIELD = 0.0005, 0.04


class Driver(Protocol):
    """Runs some hooks as their `Order` says."""

    def wake(self) -> None:
        """Look at the order and deliver now, without waiting for the next turn."""

    def show(self, progress: Progress) -> None:
        """Pass on a meter's progress."""

    def states(self) -> dict[str, HookState]:
        """How its hooks are doing, by their keys."""

    def abandon(self) -> None:
        """Save the cursor of each hook that has not ended, since the program has stopped waiting."""


class Bell:
    """Wakes one thread. It is a bare lock, since an Event has a lock inside that Ctrl-C can leave held."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def ring(self) -> None:
        with suppress(RuntimeError):  # it has rung already
            self._lock.release()

    def wait(self, seconds: float = -1) -> None:
        self._lock.acquire(timeout=seconds)


class LocalDriver:
    """The base of the drivers that run one follower. `due_at` is when its next delivery should begin."""

    def __init__(self, follower: Follower) -> None:
        self.follower = follower
        self.due_at = 0.0

    def show(self, progress: Progress) -> None:
        self.follower.show(progress)

    def states(self) -> dict[str, HookState]:
        return {self.follower.key: self.follower.state()}

    def abandon(self) -> None:
        self.follower.abandon()

    def _start_thread(self, target: Callable[[], None]) -> None:
        """The thread is a daemon, so that a hook that hangs can't block the exit."""
        threading.Thread(target=target, name=f"reporting-{self.follower.name}", daemon=True).start()


class InlineDriver(LocalDriver):
    """Runs a follower on the caller's thread, after each append.

    A hook with `wake_every` gets Train STEPs only that often. When the loop pauses, a thread delivers the remainder.
    """

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower)
        self._lock = threading.RLock()
        self._busy = False

    def start(self) -> None:
        self.follower.open()
        if self.follower.wake_every:
            self._start_thread(self._deliver_in_pauses)

    def show(self, progress: Progress) -> None:
        super().show(progress)
        self.wake()

    def wake(self) -> None:
        with self._lock:
            if self._busy:  # the hook itself, or a signal handler, is reporting
                if ending := self.follower.order.ending:
                    self.follower.finish(ending.status, caught_up=False)
                return
            self._busy = True
            try:
                self.follower.turn()
                if every := self.follower.wake_every:
                    self.due_at = time.monotonic() + every
            finally:
                self._busy = False

    def _deliver_in_pauses(self) -> None:
        order = self.follower.order
        while not order.ending:
            time.sleep(until_next(max(self.follower.wake_every or 0, WAKE_EVERY)))
            if order.begun and not order.ending and time.monotonic() > self.due_at + _GRACE:
                self.wake()
                self.due_at = 0.0  # the next record ends a pause, and comes at once


class ThreadDriver(LocalDriver):
    """Runs a follower on its own thread, which also builds the hook. `due_at` is inf while the hook is unreachable."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower)
        self._bell = Bell()
        self.wake = self._bell.ring

    def start(self) -> None:
        self._start_thread(self._run)

    def hurry(self) -> None:
        """Make a delivery overdue now, unless the hook is unreachable or keeps a pace of its own."""
        if self.due_at < math.inf and not self.follower.wake_every:
            self.due_at = 0.0
            self.wake()

    def _run(self) -> None:
        follower, order = self.follower, self.follower.order
        follower.open()
        while not order.begun and not order.ending:
            self._bell.wait()
        while True:
            self._bell.wait(0)
            caught_up = follower.turn()
            if order.ending and not follower.is_awaited:
                break
            retry_every = _RETRY_EVERY_WHEN_AWAITED if follower.is_awaited else _RETRY_EVERY
            wait = until_next(follower.wake_every or WAKE_EVERY) if caught_up else until_next(retry_every)
            self.due_at = time.monotonic() + wait if caught_up else math.inf
            self._bell.wait(wait)
        self.due_at = math.inf


class GilYielder:
    """Lets go of the GIL for a moment while one of `drivers` is overdue. The loop calls it from `due_at` on.

    A thread that waits for the GIL asks for it only after 5 ms in which it was never released. A loop that releases
    it for an instant at each step, as a write does, takes it back before the waiter has woken, again and again.
    """

    def __init__(self, drivers: list[ThreadDriver]) -> None:
        self.due_at = 0.0
        self._drivers = drivers
        self._every = _SOONEST_YIELD

    def yield_if_overdue(self) -> None:
        now = time.monotonic()
        overdue_at = min((driver.due_at for driver in self._drivers), default=math.inf) + _GRACE
        if now < overdue_at:
            self.due_at, self._every = min(overdue_at, now + WAKE_EVERY), _SOONEST_YIELD
            return
        time.sleep(_YIELD)
        # A hook that waits for a network, or hangs, has no use for the GIL, so such yields get rarer.
        was_of_use = time.monotonic() - now > _YIELD_OF_USE
        self._every = _SOONEST_YIELD if was_of_use else min(1.5 * self._every, _LATEST_YIELD)
        self.due_at = time.monotonic() + self._every


def start_in_turn(drivers: Iterable[ThreadDriver]) -> None:
    """Start `drivers` one at a time, since hooks that import side by side can deadlock on Python's import locks."""
    for driver in drivers:
        driver.start()
        wait_for(lambda: driver.follower.state().opened, _LONGEST_TURN_TO_START)  # noqa: B023
