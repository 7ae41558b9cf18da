"""All of a run's hooks: starts them, waits for them, and says what they missed."""

import copy
import math
import shlex
import time
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .._text.masking import mask
from .._text.messages import warn
from ..journal.reader import JournalFile
from ..records import Progress
from ..registry.discovery import PluginSource
from ..runs.run import Run
from ..settings.plans import COMMAND_LINE, HookPlan
from .cursor import Cursor
from .follower import Follower
from .health import Health
from .workers import ThreadWorker, Worker

_SHORTEST_INIT_WAIT = 5.0


class Dispatcher:
    def __init__(
        self,
        plans: Mapping[str, HookPlan],
        run: Run,
        source: JournalFile,
        context: Mapping[str, Any],
        *,
        strict: bool = False,
        replaying: bool = False,
    ) -> None:
        """`plans` are keyed by their cursors' names. `context` has `config_file`, `task` and `base_dir`."""
        self.errors: deque[BaseException] = deque(maxlen=1)
        self._run = run
        self._source = source
        self._replaying = replaying
        self._plans = list(plans.values())
        self.workers: list[Worker] = []
        for key, plan in plans.items():
            build = partial(plan.plugin.build, plan.options, {**copy.deepcopy(context), "run": run})
            health = Health(plan.name, self.errors if strict else None)
            sharing = plan.plugin.shares_records
            source.shares.readers += sharing
            follower = Follower(plan.name, build, source, Cursor(run.dir, key), health, replaying, sharing)
            self.workers.append(Worker(follower) if plan.inline and not replaying else ThreadWorker(follower))
        self.threaded = [worker for worker in self.workers if isinstance(worker, ThreadWorker)]
        self.inline = [worker for worker in self.workers if not isinstance(worker, ThreadWorker)]

    def open(self, timeout: float) -> None:
        """Build every hook. If one can't be built, end the others and raise its ReportingError."""
        deadline = time.monotonic() + max(timeout, _SHORTEST_INIT_WAIT)
        try:
            for worker in self.workers:
                worker.open()
                # One at a time: hooks that import their libraries side by side can deadlock on Python's import locks.
                if not worker.opened.wait(max(1.0, _left(deadline))):
                    warn(f"the hook {worker.follower.name} is still starting; its records wait for it.")
                if worker.failure:
                    raise worker.failure
        except BaseException:
            started = [worker for worker in self.workers if worker.opened.is_set()]
            for worker in started:
                worker.failure = None
                worker.end("failed", -math.inf)
            for worker in started:
                worker.ended.wait(_left(deadline))
            raise

    def begin(self) -> None:
        for worker in self.workers:
            worker.begin()

    def wake(self) -> None:
        for worker in self.workers:
            worker.notify()

    def show(self, progress: Progress) -> None:
        for worker in self.workers:
            worker.notify(progress)

    def place(self) -> tuple[int, int]:
        """The seq that the slowest hook has reached, and the journal's last."""
        return min((worker.follower.place for worker in self.workers), default=0), self._source.current_state().seq

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        for worker in self.workers:
            worker.request()
        waiting = [worker for worker in self.workers if not worker.served(0)]
        while (alive := [worker for worker in waiting if not worker.follower.gave_up]) and _left(deadline):
            waiting = [worker for worker in waiting if not worker.served(min(0.05, _left(deadline) / len(alive)))]
        return not waiting and not any(worker.follower.skipped for worker in self.workers)

    def close(self, status: str, timeout: float) -> bool:
        """Deliver the rest and call each hook's `done`, within `timeout`. Returns whether everything arrived."""
        deadline = time.monotonic() + timeout
        stop_at = deadline - min(1.0, timeout / 5)  # leaves time for `done`
        try:
            for worker in (*self.threaded, *self.inline):
                worker.end(status, stop_at)
            for worker in self.workers:
                worker.ended.wait(_left(deadline))
            for worker in self.workers:
                if worker.in_done and worker.follower.hook and worker.follower.hook.wait_for_done:
                    worker.ended.wait()
        finally:
            arrived = self._account()
        return arrived

    def _account(self) -> bool:
        state = self._source.current_state()
        behind: list[HookPlan] = []
        shortfalls = []
        for plan, worker in zip(self._plans, self.workers, strict=True):
            follower = worker.follower
            if not worker.ended.is_set():
                follower.cursor.save()
            missed = follower.cursor.missing(state)
            if follower.cursor.closed and worker.ended.is_set():
                continue
            why = follower.health.away or follower.health.failure or "out of time"
            what = f"{missed:,} record{'s' * (missed != 1)}" if missed else "no record, but did not finish"
            shortfalls.append(f"{plan.name} missed {what} ({why})")
            if plan.plugin.resumes_from != "now":
                behind.append(plan)
        if shortfalls:
            command = self._replay_command(behind)
            warn("; ".join(shortfalls) + (f". To send the rest: {command}" if command else "."))
        return not shortfalls

    def _replay_command(self, plans: Sequence[HookPlan]) -> str | None:
        if not plans or not self._source.path.exists():
            return None
        words = ["reporting", "replay", str(self._run.dir)]
        plugins = [plan.plugin for plan in plans if plan.plugin.origin.way != PluginSource.BUILT_IN]
        if self._replaying or plugins:  # a run's files alone never get a plugin imported
            words += ["--reporting", *(plan.name for plan in plans)]
        for plugin in plugins:
            module = plugin.origin.path or plugin.origin.module
            if plugin.origin.way != PluginSource.ENTRY_POINT:
                words += [f"--{plugin.name}:module", str(module) if module not in (None, "__main__") else "ITS_FILE.py"]
        for plan in plans:
            for key, value in plan.options.items():
                if mask(value, key) != value:
                    words += [f"--{plan.name}:{key}", key.upper()]
                elif self._replaying and plan.origins[key] == COMMAND_LINE:
                    words.append(f"--{plan.name}:{key}={value}")
        return shlex.join(words)


def _left(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())
