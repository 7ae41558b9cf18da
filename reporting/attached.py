"""`attach`: reporting to a run that another process writes, or that has ended."""

import errno
import os
from contextlib import suppress
from pathlib import Path
from time import monotonic

from ._os.clock import wait_for
from ._os.files import advice_for, folder_inside
from ._os.locks import is_locked
from ._text.messages import warn
from .analysis.finding import find_local_run
from .analysis.stored import StoredRun
from .delivery.replay import Replay
from .errors import ReportingError
from .reporter import Reporter
from .runs import inbox
from .runs.reruns import latest_rerun
from .runs.run import INFO_FILE, LOCK_FILE, Run
from .runs.sender import Sender
from .settings.arguments import Arguments


def attach(run: str | os.PathLike[str], *, timeout: float = 30.0) -> Reporter:
    """A reporter that adds records, media, notes and alerts to a run, whether it is live, ended or on another host.

    It starts no attempt and changes no status. Raises ReportingError if the run is missing or can't be written.

    Args:
        run: The run's folder, or its name under ./runs.
        timeout: The seconds that `flush` and `done` wait for the run's job or its hooks.
    """
    folder = Path(run)
    wait_for(lambda: os.path.lexists(folder / INFO_FILE) or not is_locked(folder / LOCK_FILE), timeout)
    stored = find_local_run(os.fspath(run))
    if (latest := latest_rerun(stored.dir, stored.dir.parent)) != stored.dir:
        warn(f"'{stored.dir.name}' has been trained again. To add to its latest run instead, attach to {latest}.")
    try:
        inbox.make_inbox(stored.dir)
        if not os.access(folder_inside(stored.dir, inbox.INBOX_DIR), os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise ReportingError(f"Cannot add to {stored.dir}: {error.strerror}. {advice_for(error)}.") from None
    return _Attached(stored, timeout)


class _Attached(Reporter):
    """Reports through the inbox. If no live job delivers to the run's hooks, this reporter does so at its end."""

    def __init__(self, stored: StoredRun, timeout: float) -> None:
        self._set_up(Run(stored.dir, stored.info, resumed=True), stored.info["config"], timeout)
        self._stored = stored
        self._sender = Sender(self.run, self._warnings, is_worker=False)
        self._watch()

    def _end(self, status: str | None, error: BaseException | None) -> bool:
        is_first_end, sender = bool(self._right_to_end), self._sender
        super()._end(status, error)
        if is_first_end and sender and sender.has_sent:
            self._all_arrived &= self._feed_hooks(monotonic() + self._timeout)
        return False

    def _feed_hooks(self, deadline: float) -> bool:
        folder = self.run.dir
        with suppress(OSError, ReportingError):
            if self._stored.status == "running":
                return True
            wait_for(lambda: not inbox.has_job(folder), deadline - monotonic())  # it may be waiting for its hooks
            inbox.drain(folder, deadline - monotonic())
            with inbox.turn_to_write(folder, deadline - monotonic()):
                replay = Replay(self._stored.reopened(), Arguments(), self._timeout, lambda *_: None)
                return inbox.has_job(folder) or replay.run(follow=False, again=False)
        return False
