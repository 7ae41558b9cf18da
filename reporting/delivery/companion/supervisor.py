"""The job's side: keeps a companion running, and exchanges messages with it. Nothing here makes the loop wait."""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from ..._os.clock import WAKE_EVERY, until_next, wait_for
from ..._os.processes import python_command
from ..._text.messages import warn
from ...errors import ReportingError, describe
from ...records import Progress
from ...settings.plans import HookPlan
from ..cursor import Cursor
from ..drivers import Bell
from ..follower import Follower
from ..orders import Delivery, HookState
from .messages import Orders, Setup

_LOGIN_VARIABLE = re.compile("TOKEN|KEY|SECRET|PASSWORD")
_RENEW_EVERY = 4 * WAKE_EVERY  # for a renewed token or a moved folder to reach the companion
_LONGEST_START = 60.0
_SHORTEST_EXIT, _LONGEST_EXIT = 0.5, 5.0
_MOST_DEATHS_AT_START = 3
_LONGEST_PAUSE = 30.0  # between the starts of a companion that keeps dying


class _UseThreads(Exception):
    """No companion can serve the hooks. The text says why."""


class Supervisor:
    """The driver of the hooks in `plans`. Each companion gets the environment, cwd and `sys.path` of this moment.

    If no companion can serve the hooks, `use_threads` gets their followers.
    """

    def __init__(
        self, plans: Mapping[str, HookPlan], delivery: Delivery, use_threads: Callable[[list[Follower]], None]
    ) -> None:
        self._use_threads = use_threads
        self._plans, self._delivery, self._order = plans, delivery, delivery.order
        self._names = ", ".join(plan.name for plan in plans.values())
        self._environment, self._cwd = dict(os.environ), None
        with suppress(OSError):
            self._cwd = os.getcwd()
        self._path = list(sys.path)
        end = delivery.source.current_state()
        self._states = {key: HookState(Cursor(end.seq, end.note_count), safe_seq=end.seq) for key in plans}
        self._progress: deque[Progress] = deque(maxlen=256)
        self._warned: dict[str, object] = {}  # each warning, and the process that gave it
        self._process: subprocess.Popen[bytes] | None = None
        self._journal_inode: int | None = None
        self._bell, self._dismissed = Bell(), False
        self._thread = threading.Thread(target=self._run, name="reporting-companion", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._bell.ring()

    def show(self, progress: Progress) -> None:
        if any("progress" in state.methods for state in self._states.values()):
            self._progress.append(progress)
            self._bell.ring()

    def states(self) -> dict[str, HookState]:
        return self._states

    def abandon(self) -> None:
        """Dismiss the companion, which saves its hooks' cursors, and kill it if it doesn't exit soon."""
        self._dismissed = True
        self._bell.ring()
        try:
            self._thread.join(_SHORTEST_EXIT if self._unended() else _LONGEST_EXIT)
        finally:
            if process := self._process:
                process.kill()
                self._thread.join(_SHORTEST_EXIT)

    def _run(self) -> None:
        try:
            self._keep_companion()
        except _UseThreads as reason:
            if not self._dismissed:
                warn(f"{self._names} will run on threads of the job, which may slow it: {reason}.")
                plans = self._unended()
                self._use_threads([Follower(key, plans[key], self._delivery, self._states[key]) for key in plans])

    def _keep_companion(self) -> None:
        deaths = deaths_at_start = 0
        while not self._dismissed and self._unended():
            started, how = self._run_companion()
            if self._dismissed or not self._unended():
                return
            if problem := self._journal_problem():
                raise _UseThreads(problem)
            deaths, deaths_at_start = deaths + 1, 0 if started else deaths_at_start + 1
            if deaths_at_start >= _MOST_DEATHS_AT_START:
                raise _UseThreads(f"the companion process can't start ({how})")
            if started and deaths - deaths_at_start == 1:
                warn(f"the companion process of {self._names} has died ({how}), and is started again.")
            for key, plan in self._unended().items():
                state = self._states[key]
                state.holds_exit, state.trouble = False, f"the companion process died: {how}"
                # A hook that kills each process that builds it is a set-up error. On a thread it would kill the job.
                if deaths >= _MOST_DEATHS_AT_START and not state.opened and not self._order.begun:
                    state.setup_error = ReportingError(f"The hook '{plan.name}' can't start: its process dies ({how}).")
                    state.opened = state.ended = True
            self._pause(min(0.05 * 2 ** min(deaths, 10), _LONGEST_PAUSE))

    def _pause(self, seconds: float) -> None:
        """Wait before a restart. The wait is cut short once the program begins to wait for the hooks."""
        order, began = self._order, time.monotonic()
        time.sleep(0.1)
        wait_for(lambda: self._dismissed or order.ending or order.requested_at > began, seconds - 0.1, poll=0.1)

    def _run_companion(self) -> tuple[bool, str]:
        """Start a companion and listen to it until it exits. Returns whether it got going, and how it ended."""
        try:
            setup = pickle.dumps(self._setup())
            process, connection = self._launch()
        except Exception as error:
            raise _UseThreads(f"the companion process can't start ({describe(error)})") from None
        self._process, self._bell = process, Bell()
        arguments = (connection, setup, self._bell)
        threading.Thread(target=self._send_orders, args=arguments, name="reporting-orders", daemon=True).start()
        try:
            started = self._listen(process, connection)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_LONGEST_EXIT)
        finally:
            process.kill()
            code, self._process = process.wait(), None
            self._bell.ring()
        return started, f"signal {-code}" if code < 0 else f"exit status {code}"

    def _launch(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        """Start the process in a new process session, so that Ctrl-C and a kill of the job's group miss it."""
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                python_command(f"{__package__}.main", theirs.fileno(), self._path),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=self._cwd,
                env=self._environment,
                start_new_session=True,
            )
        return process, ours

    def _setup(self) -> Setup:
        delivery, run = self._delivery, self._delivery.run
        return Setup(
            job_pid=os.getpid(),
            directory=run.dir,
            info=dict(run.info),
            resumed=run.resumed,
            last_seq=delivery.source.current_state().seq,
            context=dict(delivery.context),
            plans=self._unended(),
            states=self._states,
            strict=bool(delivery.on_error),
            timeout=delivery.timeout,
            order=replace(self._order),
        )

    def _send_orders(self, connection: Connection, setup: bytes, bell: Bell) -> None:
        """Keep sending orders. This runs on a thread of its own, since a companion that hangs would block it."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # which the program may have made fatal
        sent, run = None, self._delivery.run
        with suppress(OSError):  # the listener sees that the companion is gone
            connection.send_bytes(setup)
            while self._process and bell is self._bell:
                order, info = replace(self._order), dict(run.info)  # in this order, so that `done` has the ending
                progress = [self._progress.popleft() for _ in range(len(self._progress))]
                logins = {name: os.environ.get(name, "") for name in os.environ if _LOGIN_VARIABLE.search(name)}
                if is_useless := bool(self._journal_problem()):
                    order.ending = None  # its hooks would end without what is only in memory
                leave = self._dismissed or is_useless
                connection.send(Orders(order, progress, run.dir, None if info == sent else info, logins, leave))
                sent = info
                bell.wait(until_next(_RENEW_EVERY))

    def _listen(self, process: "subprocess.Popen[bytes]", connection: Connection) -> bool:
        """Take the companion's messages until it is gone or of no more use. Returns whether it ever sent states."""
        started, start_by = False, time.monotonic() + _LONGEST_START
        with suppress(EOFError, OSError):
            while started or time.monotonic() < start_by:
                kind, content = connection.recv() if connection.poll(until_next(WAKE_EVERY)) else (None, None)
                # Checked after the message has come, since its "all delivered" ignores lines that are only in memory.
                if kind in ("states", None) and self._journal_problem():
                    self._bell.ring()
                    break
                if kind is None and process.poll() is not None:
                    break
                started |= kind == "states"
                self._handle_message(kind, content)
        return started

    def _handle_message(self, kind: str | None, content: Any) -> None:
        if kind == "states":  # until a hook is built, what the last companion said is the better guess
            self._states = self._states | {key: state for key, state in content.items() if state.opened}
        elif kind == "warning" and self._warned.setdefault(content, self._process) is self._process:
            warn(content)  # but not again if a new companion builds the hooks
        elif kind in ("stdout", "stderr"):
            with suppress(Exception):  # the program may have closed or replaced the stream
                print(content, end="", file=getattr(sys, kind), flush=True)
        elif kind == "failure" and self._delivery.on_error:
            self._delivery.on_error(content.exception())
        elif kind == "sample" and self._delivery.keep_sample:
            self._delivery.keep_sample(content)
        elif kind == "cannot start":
            raise _UseThreads(f"the companion process can't start ({content})")

    def _journal_problem(self) -> str | None:
        """Why another process can't read all of the journal, or None if it can."""
        source = self._delivery.source
        if source.extent()[1]:
            return "the journal is only in memory"
        with suppress(OSError):  # a folder that is moved or deleted leaves the open file readable
            inode = source.path.stat().st_ino
            self._journal_inode = self._journal_inode or inode
            if inode != self._journal_inode:
                return "the journal's file was replaced"
        return None

    def _unended(self) -> dict[str, HookPlan]:
        return {key: plan for key, plan in self._plans.items() if not self._states[key].ended}
