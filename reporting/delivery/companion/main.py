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

from ..._os.locks import FileLock
from ..._text.masking import declare_secrets, mask
from ...errors import ReportingError, describe
from ...journal.reader import JournalFile
from ...registry.plugin import load_plugin
from ...runs.info_file import load_info
from ...runs.run import JOURNAL_FILE, Run
from ..factory import FollowerFactory
from .host import POLL, Host
from .lock import LOCK_FILE, LONGEST_AFTER_RESUME, LONGEST_ALONE
from .messages import CannotStart, Failure, Orders, Output, Sampled, Setup

_SHORTEST_ALONE = 5.0
_LONGEST_STALL = 60  # then SIGALRM ends the process, even if a hook holds the GIL
_LONGEST_EXIT = 5
_OUTLIVES_SIGTERM = 2.0  # a scheduler sends it to the job too, whose end the hooks should still hear of


def main(fd: int) -> None:
    os.set_inheritable(fd, False)
    with suppress(AttributeError, OSError):  # on Linux, a batch thread that wakes never takes the core from the job
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.alarm(_LONGEST_STALL)
    connection = Connection(fd)
    channel = ChannelToJob(connection)
    try:
        companion = Companion(connection.recv(), connection, channel)
    except Exception as error:
        channel.send(CannotStart(str(error) if isinstance(error, ReportingError) else describe(error)))
    else:
        companion.run()


class ChannelToJob(logging.Handler):
    """Sends messages from any thread, and with them all that this process warns of or prints.

    The companion has no share in the job's own output, where it would keep a pipe open after the job's death.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._sending = threading.RLock()
        logging.getLogger("reporting").addHandler(self)
        logging.getLogger("reporting").propagate = False
        for name in ("stdout", "stderr"):
            setattr(sys, name, io.TextIOWrapper(_RelayedStream(self, name), "utf-8", "replace", line_buffering=True))

    def send(self, message: object) -> None:
        with self._sending, suppress(OSError):
            self._connection.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(Output("warning", record.getMessage().removeprefix("reporting: ")))


class _RelayedStream(io.RawIOBase):
    """What lies under the companion's `sys.stdout` or `sys.stderr`."""

    def __init__(self, channel: ChannelToJob, name: str) -> None:
        self.name = name
        self._channel = channel

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self.name == "stdout" else 2

    def write(self, data: Any) -> int:
        self._channel.send(Output(self.name, bytes(data).decode(errors="replace")))
        return len(data)


class Companion:
    """Takes the run's companion lock and imports the hooks; or raises, and the job runs them itself."""

    def __init__(self, setup: Setup, connection: Connection, channel: ChannelToJob) -> None:
        self._setup = setup
        self._connection = connection
        self._terminated_at = math.inf
        signal.signal(signal.SIGTERM, self._on_sigterm)
        self._lock = FileLock(setup.directory / LOCK_FILE, patience=1.0)
        if not self._job_lives():
            raise ReportingError(f"{sys.executable} did not run it as the job's own child")
        mask([setup.context, *(hook.options for hook in setup.hooks.values())])  # so that messages hide these secrets
        declare_secrets(secret for hook in setup.hooks.values() for secret in hook.secrets)
        self._run = run = Run(setup.directory, setup.info, setup.resumed)
        on_error = (lambda error: channel.send(Failure.of(error))) if setup.strict else None
        self._factory = FollowerFactory(run, JournalFile(run.dir / JOURNAL_FILE), setup.context, on_error)
        self._factory.keep_sample = lambda metrics: channel.send(Sampled(metrics))
        followers = {}
        for key, hook in setup.hooks.items():
            followers[key] = self._factory.follower(key, load_plugin(hook.name, hook.location), hook.options, hook.now)
            followers[key].start.seq = max(followers[key].start.seq, setup.last_seq)
        self._host = Host(followers, connection, channel.send, self._follow_run)

    def run(self) -> None:
        if not self._serve_job():
            self._finish_alone()
        signal.alarm(_LONGEST_EXIT)
        if self._host.abandon():
            os._exit(1)  # a hook that is still at work must not go on beside whoever takes over

    def _serve_job(self) -> bool:
        """Returns False if the job has died."""
        host = self._host
        with suppress(EOFError, OSError):
            while self._job_lives():
                signal.alarm(_LONGEST_STALL)
                host.exchange()
                is_ending = any(hook.order.status for hook in host.hooks.values())
                if host.dismissed or (time.monotonic() > self._terminated_at + _OUTLIVES_SIGTERM and not is_ending):
                    return True
            while self._connection.poll():
                host.receive()
        return False

    def _finish_alone(self) -> None:
        status, info = "crashed", self._stored_info()
        if info["started"] == self._setup.info["started"] and info["status"] != "running":  # killed while it ended
            status, self._run.info = info["status"], info
            self._factory.share_info()
        deadline = time.monotonic() + min(max(self._setup.timeout, _SHORTEST_ALONE), LONGEST_ALONE)
        signal.alarm(math.ceil(deadline - time.monotonic()) + 1)
        hooks = [hook for hook in self._host.hooks.values() if hook.order.open]
        while time.monotonic() < deadline and not all(hook.report.ended for hook in hooks):
            deadline = min(deadline, self._terminated_at + _SHORTEST_ALONE)
            if self._stored_info()["started"] != self._setup.info["started"]:
                deadline = min(deadline, time.monotonic() + LONGEST_AFTER_RESUME)
            for hook in hooks:
                hook.order.status = hook.order.status or status
                hook.order.stop_at = min(hook.order.stop_at, deadline - LONGEST_AFTER_RESUME / 2)  # time for `done`
            self._host.advance()
            time.sleep(10 * POLL)

    def _stored_info(self) -> dict[str, Any]:
        try:
            return load_info(self._run.dir)
        except ReportingError:
            return self._setup.info

    def _follow_run(self, orders: Orders) -> None:
        self._run.dir = orders.directory
        if orders.info is not None:
            self._run.info = orders.info
            self._factory.share_info()

    def _job_lives(self) -> bool:
        """The socket can't tell, since a forked data loader holds the job's end of it too."""
        return os.getppid() == self._setup.job_pid

    def _on_sigterm(self, *_: object) -> None:
        self._terminated_at = min(self._terminated_at, time.monotonic())
