"""In the job: keeps a companion running, or else runs its hooks on threads."""

import os
import pickle
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from ..._os.clock import WAKE_EVERY, until_next
from ..._text.messages import warn
from ...errors import ReportingError, describe
from ...settings.plans import HookPlan
from ..cursor import Cursor
from ..factory import FollowerFactory
from .driver import CompanionDriver
from .host import Host
from .link import OrderSender, OutputRelay
from .messages import CannotStart, Failure, HookSetup, Orders, Output, Report, Reports, Sampled, Setup
from .process import Launcher

_LONGEST_START = 60.0
_LONGEST_EXIT = 5.0
_SHORTEST_EXIT = 0.5
_MOST_DEATHS_AT_START = 3
_LONGEST_PAUSE = 30.0  # between the starts of a companion that keeps dying


class _UseThreads(Exception):
    """No companion can serve the hooks. The text says why."""


class Supervisor:
    """Has a driver for each of `plans`, and a thread that listens to whichever host runs their hooks."""

    def __init__(self, plans: Mapping[str, HookPlan], factory: FollowerFactory) -> None:
        self._plans = plans
        self._factory = factory
        self._timeout = 0.0
        self._launcher, self._relay, self._sender = Launcher(), OutputRelay(), OrderSender(self._orders)
        self._process: subprocess.Popen[bytes] | None = None
        self._journal_inode: int | None = None
        self._info_changed = self._dismissed = False
        state = factory.source.current_state()
        self.drivers = {key: CompanionDriver(Cursor(state.seq, state.note_count), self._sender.notify) for key in plans}
        self._thread = threading.Thread(target=self._run, name="reporting-companion", daemon=True)

    def start(self, timeout: float) -> None:
        """`timeout` is the reporter's, which also bounds a companion that is left alone."""
        self._timeout = timeout
        self._thread.start()

    def share_info(self) -> None:
        self._info_changed = True
        self._sender.notify()

    def close(self, wait: float) -> None:
        """Dismiss the companion, and kill it if it has not left in about `wait` seconds."""
        self._dismissed = True
        self._sender.notify()
        try:
            self._thread.join(min(max(wait, _SHORTEST_EXIT), _LONGEST_EXIT))
        finally:
            if process := self._process:
                process.kill()
                self._thread.join(_SHORTEST_EXIT)

    def _run(self) -> None:
        try:
            self._keep_companion()
        except _UseThreads as reason:
            if not self._dismissed:
                warn(f"{self._names()} will run on threads of the job, which may slow it: {reason}.")
                self._use_threads()
        finally:
            self._sender.close()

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
                warn(f"the companion process of {self._names()} has died ({how}), and is started again.")
            self._note_death(how, give_up=deaths >= _MOST_DEATHS_AT_START)
            self._pause(min(0.05 * 2 ** min(deaths, 10), _LONGEST_PAUSE))

    def _run_companion(self) -> tuple[bool, str]:
        """Start a companion and listen to it until it exits. Returns whether it got going, and how it ended."""
        try:
            greeting = pickle.dumps(self._setup())
            process, connection = self._launcher.launch()
        except Exception as error:
            raise _UseThreads(f"the companion process can't start ({describe(error)})") from None
        self._process = process
        try:
            self._sender.connect(connection, greeting)
            started = self._listen(connection)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_LONGEST_EXIT)
        finally:
            process.kill()
            code, self._process = process.wait(), None
        return started, f"signal {-code}" if code < 0 else f"exit status {code}"

    def _use_threads(self) -> None:
        followers = {
            key: self._factory.follower(key, self._plans[key].plugin, self._plans[key].options, driver.start_over())
            for key, driver in self._unended().items()
        }
        ours, theirs = Pipe()
        host = Host(followers, theirs, self._take)
        self._sender.connect(ours)
        while not host.dismissed:
            host.exchange()
        host.abandon()

    def _listen(self, connection: Connection) -> bool:
        """Until the companion is gone, or is of no more use. Returns whether it has ever reported."""
        started, start_by = False, time.monotonic() + _LONGEST_START
        with suppress(EOFError, OSError):
            while self._process and (started or time.monotonic() < start_by):
                message = connection.recv() if connection.poll(until_next(WAKE_EVERY)) else None
                # After the message has come: a report that all is delivered leaves out what is only in memory.
                if isinstance(message, Reports | None) and self._journal_problem():
                    self._sender.notify()
                    break
                if message is None and self._process.poll() is not None:
                    break
                started |= isinstance(message, Reports)
                self._take(message)
        return started

    def _take(self, message: object) -> None:
        if isinstance(message, Reports):
            for key, report in message.hooks.items():
                self.drivers[key].take(report)
        elif isinstance(message, Output):
            self._relay.say(message)
        elif isinstance(message, Failure) and self._factory.on_error:
            self._factory.on_error(message.exception())
        elif isinstance(message, Sampled) and self._factory.keep_sample:
            self._factory.keep_sample(message.metrics)
        elif isinstance(message, CannotStart):
            raise _UseThreads(f"the companion process can't start ({message.reason})")

    def _note_death(self, how: str, give_up: bool) -> None:
        """A hook that kills each process that builds it is a set-up error. On a thread it would kill the job."""
        self._relay.start_over()
        for key, driver in self._unended().items():
            driver.report.state.holds_exit = False
            driver.report.state.trouble = f"the companion process died: {how}"
            if give_up and driver.order.open and not driver.report.opened and not driver.order.begun:
                error = ReportingError(f"The hook '{self._plans[key].name}' can't start: its process dies ({how}).")
                driver.take(Report(opened=True, setup_error=Failure.of(error), ended=True))

    def _pause(self, seconds: float) -> None:
        """It is cut short once the program begins to wait for the hooks."""
        began = time.monotonic()
        while time.monotonic() < began + seconds and not self._dismissed:
            time.sleep(0.1)
            if any(driver.order.status or driver.order.requested_at > began for driver in self.drivers.values()):
                return

    def _setup(self) -> Setup:
        factory, run = self._factory, self._factory.run
        hooks = {
            key: HookSetup(plan.name, plan.plugin.origin, plan.options, plan.secrets, self.drivers[key].start_over())
            for key, plan in self._plans.items()
            if key in self._unended()
        }
        last_seq, strict = factory.source.current_state().seq, factory.on_error is not None
        context = dict(factory.context)
        return Setup(os.getpid(), run.dir, run.info, run.resumed, last_seq, context, hooks, strict, self._timeout)

    def _orders(self) -> Orders:
        run, orders = self._factory.run, {key: driver.next_order() for key, driver in self.drivers.items()}
        changed, self._info_changed = self._info_changed, False  # read after the orders, so that `done` has the ending
        if self._process and self._journal_problem():
            return Orders({}, run.dir, None, leave=True)
        return Orders(orders, run.dir, dict(run.info) if changed else None, self._dismissed)

    def _journal_problem(self) -> str | None:
        """Why another process can't read all of the journal, if it can't."""
        source = self._factory.source
        if source.extent()[1]:
            return "the journal is only in memory"
        with suppress(OSError):  # a folder that is moved or deleted leaves the open file readable
            inode = source.path.stat().st_ino
            self._journal_inode = self._journal_inode or inode
            if inode != self._journal_inode:
                return "the journal's file was replaced"
        return None

    def _unended(self) -> dict[str, CompanionDriver]:
        return {key: driver for key, driver in self.drivers.items() if not driver.ended.is_set()}

    def _names(self) -> str:
        return ", ".join(plan.name for plan in self._plans.values())
