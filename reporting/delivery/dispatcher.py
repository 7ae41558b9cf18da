"""All of a run's hooks: starts them, wakes them, waits for them, and warns of what they have missed."""

import math
import shlex
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._text.masking import mask
from .._text.messages import counted, warn
from ..journal.reader import JournalFile
from ..journal.state import count_outside
from ..records import TRAIN_STEP, Progress, Stream
from ..registry.discovery import PluginSource
from ..runs.run import Run
from ..settings.plans import COMMAND_LINE, HookPlan
from .companion import wait_for_earlier_companion
from .drivers import Driver, GilYielder, InlineDriver, ThreadDriver, start_in_turn
from .follower import Follower
from .orders import Delivery, Ending, HookState

ShowProgress = Callable[[int, int], None]
"""Takes the seq that the slowest hook has reached, and the journal's last."""

_SHORTEST_INIT_WAIT = 5.0
_SOONEST_POLL, _LATEST_POLL = 0.0005, 0.05


class Dispatcher:
    """Gives each hook a follower and a driver. `plans` are keyed by their cursors' names.

    `context` is what a hook's `init` gets, and `timeout` the seconds that the program will wait without progress.
    """

    def __init__(
        self,
        plans: Mapping[str, HookPlan],
        run: Run,
        source: JournalFile,
        context: Mapping[str, Any],
        timeout: float,
        *,
        strict: bool = False,
        replaying: bool = False,
        keep_sample: Callable[[dict[str, float]], None] | None = None,
    ) -> None:
        self.after_append_at = 0.0  # a Train STEP can skip `after_append` until this monotonic time
        self.show_progress: ShowProgress | None = None  # called while the program waits
        self._plans = plans
        self._errors: deque[BaseException] = deque(maxlen=1)
        on_error = self._errors.append if strict else None
        self._delivery = delivery = Delivery(run, source, context, timeout, replaying, on_error, keep_sample)
        self._order = delivery.order
        if run.resumed:
            wait_for_earlier_companion(run.dir, replaying)
        self._in_companion = {key: plan for key, plan in plans.items() if plan.own_process and not replaying}
        self._local = [
            (InlineDriver if plan.inline and not replaying else ThreadDriver)(Follower(key, plan, delivery))
            for key, plan in plans.items()
            if key not in self._in_companion
        ]
        self.inline = [driver for driver in self._local if isinstance(driver, InlineDriver)]
        self._threaded = [driver for driver in self._local if isinstance(driver, ThreadDriver)]
        self._yielder = GilYielder(self._threaded)
        self._drivers: list[Driver] = [*self._threaded, *self.inline]  # the others work while an inline one is called

    def open(self) -> None:
        """Build every hook. If one can't be built, end the others and raise its ReportingError."""
        deadline = time.monotonic() + max(self._delivery.timeout, _SHORTEST_INIT_WAIT)
        try:
            if self._in_companion:
                from .companion.supervisor import Supervisor  # only a job that has a companion imports its parts

                self._drivers.insert(0, Supervisor(self._in_companion, self._delivery, self._use_threads))
            # One at a time: hooks that import their libraries side by side can deadlock on Python's import locks.
            for driver in self._local:
                driver.start()
                self._wait_until_built(driver.follower.key, deadline)
            for key in self._in_companion:
                self._wait_until_built(key, deadline)
        except BaseException:
            self._order.ending = Ending("failed", deadline)
            self.wake()
            self._wait(lambda state: state.opened and not state.ended, deadline)
            for each in self._drivers:
                each.abandon()
            raise

    def begin(self) -> None:
        self._order.begun = True
        self.wake()
        for driver in self.inline:
            driver.due_at = 0.0  # the first record comes at once

    def wake(self) -> None:
        self._order.woken_at = time.monotonic()
        for driver in self._drivers:
            driver.wake()

    def show(self, progress: Progress) -> None:
        for driver in self._drivers:
            driver.show(progress)

    def after_append(self, stream: Stream) -> None:
        """On the loop's thread: call the inline hooks that are due, and let the others' threads have their turn."""
        now = time.monotonic()
        if stream[1] == "EPOCH":
            self.wake()
        else:
            for driver in self.inline:
                if now >= driver.due_at or stream is not TRAIN_STEP:
                    driver.wake()
        if now >= self._yielder.due_at:
            self._yielder.yield_if_overdue()
        if not self._delivery.on_error:
            self.after_append_at = min([self._yielder.due_at, *(driver.due_at for driver in self.inline)])
        self.raise_error()

    def hurry(self) -> None:
        """Deliver now, as the journal has grown a lot. A fast loop could otherwise pile up seconds of hooks' work."""
        for driver in self._threaded:
            driver.hurry()
        self._yielder.due_at = self.after_append_at = 0.0

    def raise_error(self) -> None:
        """Raise a hook's exception, if `strict` has kept one."""
        if self._errors:
            raise self._errors.pop()

    def states(self) -> dict[str, HookState]:
        """How each hook is doing, in the order of the plans."""
        states = {key: state for driver in self._drivers for key, state in driver.states().items()}
        return {key: states[key] for key in self._plans if key in states}

    def place(self) -> tuple[int, int]:
        """The seq that the slowest hook has reached, and the journal's last."""
        last = self._delivery.source.current_state().seq
        return min((last if each.closed else each.delivered_seq for each in self.states().values()), default=0), last

    def report_progress(self) -> None:
        if self.show_progress:
            self.show_progress(*self.place())

    def flush(self, timeout: float, only_samples: bool = False) -> bool:
        """Wait `timeout` seconds at most for the hooks, and return whether each has all that the journal holds.

        With `only_samples`, wait only for hooks with `sample_system`, so that even a short run has a sample.
        """
        order = self._order
        if only_samples and not any("sample_system" in state.methods for state in self.states().values()):
            return True
        order.requested_at = requested_at = time.monotonic()
        self.wake()
        self._wait(
            lambda state: order.awaits(state) and (not only_samples or "sample_system" in state.methods),
            requested_at + timeout,
        )
        states = self.states().values()
        return all(state.served_at >= requested_at and not (state.skipped or state.lost_notices) for state in states)

    def close(self, status: str, timeout: float) -> bool:
        """Deliver the rest and call each hook's `done`. Returns whether everything arrived.

        `timeout` counts from each hook's last progress, unless the job was told to stop and should be gone soon.
        """
        deadline, patient = time.monotonic() + timeout, status in ("finished", "failed") or self.show_progress
        self._order.ending = ending = Ending(status, deadline, timeout if patient else 0.0, min(1.0, timeout / 5))

        def is_at_work(state: HookState) -> bool:
            return not state.ended and time.monotonic() < ending.deadline_of(state)

        try:
            self.wake()
            self._wait(is_at_work, deadline + _LATEST_POLL)
            if (slow := [key for key, state in self.states().items() if is_at_work(state)]) and not self.show_progress:
                warn(f"still sending to {', '.join(self._plans[key].name for key in slow)}. Ctrl-C stops waiting.")
            self._wait(is_at_work, math.inf)
        finally:
            for driver in self._drivers:
                driver.abandon()
            arrived = self._warn_of_shortfalls()
        return arrived

    def _use_threads(self, followers: list[Follower]) -> None:
        """Run on threads the hooks that no companion can serve. In `states`, these drivers override the supervisor."""
        drivers = list(map(ThreadDriver, followers))
        self._threaded += drivers
        self._drivers += drivers
        start_in_turn(drivers)

    def _wait(self, is_awaited: Callable[[HookState], bool], deadline: float) -> None:
        """Wait until no hook's state `is_awaited`. Inline hooks have no thread, so they get their turns here."""
        began = time.monotonic()
        while any(map(is_awaited, self.states().values())) and (now := time.monotonic()) < deadline:
            self.report_progress()
            time.sleep(min(max((now - began) / 8, _SOONEST_POLL), _LATEST_POLL, deadline - now))
            for driver in self.inline:
                if driver.follower.is_awaited:
                    driver.wake()
        self.report_progress()

    def _wait_until_built(self, key: str, deadline: float) -> None:
        self._wait(lambda _: not self.states()[key].opened, max(deadline, time.monotonic() + 1))
        if error := (state := self.states()[key]).setup_error:
            raise error
        if not state.opened:
            warn(f"the hook {self._plans[key].name} is still starting; its records wait for it.")

    def _warn_of_shortfalls(self) -> bool:
        """Warn of what each hook has missed, with the command that sends it. Returns True if none missed anything."""
        source = self._delivery.source
        end, shortfalls, behind = source.current_state(), [], []
        for plan, state in zip(self._plans.values(), self.states().values(), strict=True):
            if missed := state.skipped + count_outside(end.superseded, state.safe_seq + 1, end.seq):
                what = counted(missed, "record")
            elif lost := state.lost_notices:
                what = "a note or rewind" if lost == 1 else f"{lost:,} notes or rewinds"
            else:
                what = "no record, but did not finish"
            if state.lost_notices or not state.closed:
                shortfalls.append(f"{plan.name} missed {what} ({state.trouble or 'out of time'})")
            if not state.closed and not plan.plugin.wants_only_new and source.path.exists():
                behind.append(plan)
        if shortfalls:
            rest = f" To send the rest: {_replay_command(behind, self._delivery)}" if behind else ""
            warn(f"{'; '.join(shortfalls)}.{rest}")
        return not shortfalls


def _replay_command(plans: Sequence[HookPlan], delivery: Delivery) -> str:
    words = ["reporting", "replay", str(delivery.run.dir)]
    plugins = [plan.plugin for plan in plans if not plan.plugin.is_built_in]
    if delivery.replaying or plugins:  # a run's files alone never get a plugin imported
        words += ["--reporting", *(plan.name for plan in plans)]
    for plugin in plugins:
        module = plugin.origin.path or plugin.origin.module
        if plugin.origin.source != PluginSource.ENTRY_POINT:
            words += [f"--{plugin.name}:module", str(module) if module not in (None, "__main__") else "ITS_FILE.py"]
    for plan in plans:
        for key, value in plan.options.items():
            if key in plan.plugin.secret_options or mask(value, key) != value:
                words += [f"--{plan.name}:{key}", key.upper()]
            elif delivery.replaying and plan.origins[key] == COMMAND_LINE:
                words.append(f"--{plan.name}:{key}={value}")
    return shlex.join(words)
