"""The companion process: it serves its job, and finishes the hooks alone if the job dies."""

import io
import logging
import math
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from ..._os.clock import WAKE_EVERY, until_next
from ..._os.locks import FileLock
from ..._os.processes import give_way_to_job
from ..._text.masking import declare_secrets, mask
from ...errors import ReportingError, describe
from ...journal.reader import JournalFile
from ...runs.info_file import info_if_any
from ...runs.liveness import without_job
from ...runs.run import JOURNAL_FILE, Run
from ..drivers import ThreadDriver, start_in_turn
from ..follower import Follower
from ..orders import Delivery, Ending, HookState
from . import LOCK_FILE, LONGEST_AFTER_RESUME, LONGEST_ALONE
from .messages import Failure, Orders, Setup

_POLL = 0.005  # while the job waits
_SHORTEST_ALONE = 5.0
_LONGEST_STALL = 60  # then SIGALRM ends the process, even if a hook holds the GIL
_LONGEST_EXIT = 5
_OUTLIVES_SIGTERM = 2.0  # seconds; a scheduler signals the job too, and the hooks should still get its end


def main(fd: int) -> None:
    os.set_inheritable(fd, False)
    give_way_to_job()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.alarm(_LONGEST_STALL)
    job = ChannelToJob(Connection(fd))
    try:
        companion = Companion(job.connection.recv(), job)
    except Exception as error:
        job.send("cannot start", str(error) if isinstance(error, ReportingError) else describe(error))
    else:
        companion.run()


class ChannelToJob(logging.Handler):
    """Sends messages to the job from any thread, including all that this process warns of or prints.

    The companion doesn't inherit the job's stdout and stderr, since it would keep a pipe open after the job's death.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self._sending = threading.RLock()
        logging.getLogger("reporting").addHandler(self)
        logging.getLogger("reporting").propagate = False
        for name in ("stdout", "stderr"):
            setattr(sys, name, io.TextIOWrapper(_RelayedStream(self, name), "utf-8", "replace", line_buffering=True))

    def send(self, kind: str, content: object) -> None:
        with self._sending, suppress(OSError):
            self.connection.send((kind, content))

    def emit(self, record: logging.LogRecord) -> None:
        self.send("warning", record.getMessage().removeprefix("reporting: "))


class _RelayedStream(io.RawIOBase):
    """The raw stream under the companion's `sys.stdout` or `sys.stderr`, which sends its text to the job."""

    def __init__(self, channel: ChannelToJob, name: str) -> None:
        self.name = name
        self._channel = channel

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self.name == "stdout" else 2

    def write(self, data: Any) -> int:
        self._channel.send(self.name, bytes(data).decode(errors="replace"))
        return len(data)


class Companion:
    """Runs the hooks of `setup` under the run's companion lock. If building this raises, the job runs them itself."""

    def __init__(self, setup: Setup, job: ChannelToJob) -> None:
        self._setup, self._job, self._order = setup, job, setup.order
        self._terminated_at = math.inf
        self._dismissed = False
        signal.signal(signal.SIGTERM, self._on_sigterm)
        self._lock = FileLock(setup.directory / LOCK_FILE, patience=1.0)
        if not self._job_lives():
            raise ReportingError(f"{sys.executable} did not run it as the job's own child")
        mask([setup.context, *(plan.options for plan in setup.plans.values())])  # so that messages hide these secrets
        declare_secrets(secret for plan in setup.plans.values() for secret in plan.secrets)
        self._run = run = Run(setup.directory, setup.info, setup.resumed)
        delivery = Delivery(run, JournalFile(run.dir / JOURNAL_FILE), setup.context, setup.timeout, order=setup.order)
        delivery.on_error = (lambda error: job.send("failure", Failure.of(error))) if setup.strict else None
        delivery.keep_sample = lambda metrics: job.send("sample", metrics)
        followers = [Follower(key, plan, delivery, setup.states[key]) for key, plan in setup.plans.items()]
        self._drivers = list(map(ThreadDriver, followers))
        for follower in followers:
            follower.start.seq = max(follower.start.seq, setup.last_seq)

    def run(self) -> None:
        self._job.send("states", {})
        threading.Thread(target=start_in_turn, args=[self._drivers], daemon=True).start()
        if not self._serve_job():
            self._finish_alone()
        signal.alarm(_LONGEST_EXIT)
        for driver in self._drivers:
            driver.abandon()
        if not all(state.ended for state in self._states().values()):
            os._exit(1)  # a hook that is still at work must not go on beside whoever takes over

    def _serve_job(self) -> bool:
        """Take orders and report the hooks' states until dismissed or terminated. Returns False if the job has died."""
        connection, reported = self._job.connection, None
        with suppress(EOFError, OSError):
            while self._job_lives():
                signal.alarm(_LONGEST_STALL)
                if (states := self._states()) != reported:
                    self._job.send("states", reported := states)
                is_awaited = any(not state.opened or self._order.awaits(state) for state in states.values())
                if connection.poll(_POLL if is_awaited else until_next(WAKE_EVERY)):
                    self._apply_orders(connection.recv())
                is_terminated = time.monotonic() > self._terminated_at + _OUTLIVES_SIGTERM
                if self._dismissed or (is_terminated and not self._order.ending):
                    return True
            while connection.poll():
                self._apply_orders(connection.recv())
        return False

    def _apply_orders(self, orders: Orders) -> None:
        self._run.dir, self._run.info, self._dismissed = orders.directory, orders.info or self._run.info, orders.leave
        os.environ.update({name: value for name, value in orders.logins.items() if os.environ.get(name) != value})
        has_changed = orders.order != self._order
        vars(self._order).update(vars(orders.order))
        for driver in self._drivers:
            for progress in orders.progress:
                driver.show(progress)
            if has_changed:
                driver.wake()

    def _finish_alone(self) -> None:
        order, info = self._order, self._stored_info()
        self._run.info = without_job(info if info["started"] == self._setup.info["started"] else self._run.info)
        status = self._run.info["status"]
        order.begun |= order.ending is None  # the job may have died before it could say so
        deadline = time.monotonic() + min(max(self._setup.timeout, _SHORTEST_ALONE), LONGEST_ALONE)
        signal.alarm(math.ceil(deadline - time.monotonic()) + 1)
        while time.monotonic() < deadline and not all(state.ended for state in self._states().values()):
            deadline = min(deadline, self._terminated_at + _SHORTEST_ALONE)
            if self._stored_info()["started"] != self._setup.info["started"]:
                deadline = min(deadline, time.monotonic() + LONGEST_AFTER_RESUME)
            order.ending = Ending(order.ending.status if order.ending else status, deadline)
            for driver in self._drivers:
                driver.wake()
            time.sleep(10 * _POLL)

    def _states(self) -> dict[str, HookState]:
        return {driver.follower.key: driver.follower.state() for driver in self._drivers}

    def _stored_info(self) -> dict[str, Any]:
        return info_if_any(self._run.dir) or self._setup.info

    def _job_lives(self) -> bool:
        """Goes by the parent's pid. The socket may stay open, since a forked data loader holds the job's end too."""
        return os.getppid() == self._setup.job_pid

    def _on_sigterm(self, *_: object) -> None:
        self._terminated_at = min(self._terminated_at, time.monotonic())
