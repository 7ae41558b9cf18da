"""All of a run's hooks: starts them, waits for them, and ends them."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from .._text.messages import warn
from ..journal.reader import JournalFile
from ..records import TRAIN_STEP, Progress, Stream
from ..runs.run import Run
from ..settings.plans import HookPlan
from .companion.lock import wait_for_earlier_companion
from .drivers import InlineDriver, ThreadDriver
from .factory import FollowerFactory
from .follower import HookState
from .pacing import GilYielder
from .shortfalls import report_shortfalls

if TYPE_CHECKING:
    from .companion.supervisor import Supervisor

_SHORTEST_INIT_WAIT = 5.0


class Driver(Protocol):
    """What the dispatcher asks of whatever runs one hook. Only `open` and `served` may make the program wait."""

    ended: threading.Event

    def open(self, wait: float) -> bool:
        """Build the hook, or raise ReportingError. Returns False if it is still starting after `wait` seconds."""

    def begin(self) -> None:
        """Start delivering: every hook has been built."""

    def wake(self) -> None:
        """Deliver now, without waiting for the next turn."""

    def show(self, progress: Progress) -> None:
        """Pass on a meter's progress, after the records that came before it."""

    def request(self) -> None:
        """Ask for all that the journal holds now."""

    def served(self, wait: float) -> bool:
        """Whether the last request has been met, waiting `wait` seconds at most."""

    def end(self, status: str, stop_at: float) -> None:
        """Deliver until `stop_at` at the latest, on the monotonic clock; then call `done`, and set `ended`."""

    def abandon(self) -> None:
        """The program goes on although the hook has not ended: keep its place for a replay."""

    def hook_state(self) -> HookState:
        """How the hook is doing."""


class Dispatcher:
    """Gives each hook a driver. `plans` are keyed by their cursors' names; `context` is what a hook's `init` gets."""

    def __init__(
        self,
        plans: Mapping[str, HookPlan],
        run: Run,
        source: JournalFile,
        context: Mapping[str, Any],
        *,
        strict: bool = False,
        replaying: bool = False,
        keep_sample: Callable[[dict[str, float]], None] | None = None,
    ) -> None:
        self.errors: deque[BaseException] = deque(maxlen=1)  # only if `strict`
        self._plans = plans
        self._run = run
        self._source = source
        self._replaying = replaying
        on_error = self.errors.append if strict else None
        self._factory = FollowerFactory(run, source, context, on_error, replaying, keep_sample)
        self._supervisor: Supervisor | None = None
        if run.resumed:
            wait_for_earlier_companion(run.dir, replaying)
        if apart := {key: plan for key, plan in plans.items() if not replaying and plan.own_process}:
            from .companion import supervisor  # only a job that has a companion pays for importing its parts

            self._supervisor = supervisor.Supervisor(apart, self._factory)
        self.drivers = {key: self._driver(key, plan) for key, plan in plans.items()}
        self.threaded = [driver for driver in self.drivers.values() if isinstance(driver, ThreadDriver)]
        self.inline = [driver for driver in self.drivers.values() if isinstance(driver, InlineDriver)]
        self.after_append_at = 0.0  # a Train STEP needs `after_append` only from then on, by the monotonic clock
        self._strict = strict
        self._yielder, self._yield_at = GilYielder(self.threaded), 0.0

    def open(self, timeout: float) -> None:
        """Build every hook. If one can't be built, end the others and raise its ReportingError."""
        deadline = time.monotonic() + max(timeout, _SHORTEST_INIT_WAIT)
        started = []
        try:
            if self._supervisor:
                self._supervisor.start(timeout)
            # One at a time: hooks that import their libraries side by side can deadlock on Python's import locks.
            for key, driver in self.drivers.items():
                started.append(driver)
                if not driver.open(max(1.0, _left(deadline))):
                    warn(f"the hook {self._plans[key].name} is still starting; its records wait for it.")
        except BaseException as error:
            for driver in started:
                driver.end("failed", -math.inf)
            for driver in started if isinstance(error, Exception) else started[:-1]:  # Ctrl-C ends the wait for one
                driver.ended.wait(_left(deadline))
            if self._supervisor:
                self._supervisor.close(_left(deadline))
            raise

    def begin(self) -> None:
        for driver in self.drivers.values():
            driver.begin()

    def wake(self) -> None:
        for driver in self.drivers.values():
            driver.wake()

    def after_append(self, stream: Stream) -> None:
        """On the loop's thread: call the inline hooks that are due, and let the others' threads have their turn."""
        now = time.monotonic()
        if stream[1] == "EPOCH":
            self.wake()
        else:
            for driver in self.inline:
                if now >= driver.due_at or stream is not TRAIN_STEP:
                    driver.wake()
        if now >= self._yield_at:
            self._yield_at = self._yielder.pace() + time.monotonic()
        if not self._strict:
            self.after_append_at = min([self._yield_at, *(driver.due_at for driver in self.inline)])
        self.raise_error()

    def hurry(self) -> None:
        """The journal has grown by much."""
        self._yielder.hurry()
        self._yield_at = self.after_append_at = 0.0

    def raise_error(self) -> None:
        """Raise a hook's exception, if `strict` has kept one."""
        if self.errors:
            raise self.errors.pop()

    def show(self, progress: Progress) -> None:
        for driver in self.drivers.values():
            driver.show(progress)

    def share_info(self) -> None:
        """Bring each hook's own copy of `run.info` up to date."""
        self._factory.share_info()
        if self._supervisor:
            self._supervisor.share_info()

    def place(self) -> tuple[int, int]:
        """The seq that the slowest hook has reached, and the journal's last."""
        reached = min((driver.hook_state().delivered_seq for driver in self.drivers.values()), default=0)
        return reached, self._source.current_state().seq

    def flush(self, timeout: float) -> bool:
        """Wait `timeout` seconds at most for the hooks, and return whether each has all that the journal holds."""
        deadline = time.monotonic() + timeout
        for driver in self.drivers.values():
            driver.request()
        waiting = [driver for driver in self.drivers.values() if not driver.served(0)]
        while (alive := [driver for driver in waiting if not driver.hook_state().gave_up]) and _left(deadline):
            waiting = [driver for driver in waiting if not driver.served(min(0.05, _left(deadline) / len(alive)))]
        states = [driver.hook_state() for driver in self.drivers.values()]
        return not waiting and not any(state.skipped or state.lost_notices for state in states)

    def wait_for_samples(self, timeout: float) -> None:
        """Let the hooks that sample do so before the run ends, so that even a short one has a sample."""
        deadline = time.monotonic() + timeout
        for driver in self.drivers.values():
            if "sample_system" in driver.hook_state().methods:
                driver.request()
                driver.served(_left(deadline))

    def close(self, status: str, timeout: float) -> bool:
        """Deliver the rest and call each hook's `done`, within `timeout`. Returns whether everything arrived."""
        deadline = time.monotonic() + timeout
        stop_at = deadline - min(1.0, timeout / 5)  # leaves time for `done`
        drivers = sorted(self.drivers.values(), key=lambda driver: driver in self.inline)  # the others work meanwhile
        self.share_info()
        try:
            for driver in drivers:
                driver.end(status, stop_at)
            for driver in drivers:
                driver.ended.wait(_left(deadline))
            for driver in drivers:
                while driver.hook_state().holds_exit and not driver.ended.wait(0.1):
                    pass
        finally:
            for driver in drivers:
                if not driver.ended.is_set():
                    driver.abandon()
            if self._supervisor:
                self._supervisor.close(_left(deadline))
            states = [(self._plans[key], driver.hook_state()) for key, driver in self.drivers.items()]
            arrived = report_shortfalls(states, self._source, self._run.dir, self._replaying)
        return arrived

    def _driver(self, key: str, plan: HookPlan) -> Driver:
        if self._supervisor and key in self._supervisor.drivers:
            return self._supervisor.drivers[key]
        follower = self._factory.follower(key, plan.plugin, plan.options)
        return InlineDriver(follower) if plan.inline and not self._replaying else ThreadDriver(follower)


def _left(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())
