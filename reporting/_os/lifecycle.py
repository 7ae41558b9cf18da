"""Ends runs that the program left open, and detaches them in forked children. No signal handler is involved."""

import atexit
import os
import sys
from typing import Protocol

from .exits import ExitWatch


class OpenRun(Protocol):
    """A run that this process writes."""

    def end_after(self, error: BaseException | None) -> None:
        """End the run with the status that `error` implies."""

    def detach_after_fork(self) -> None:
        """Leave the run to the parent process."""


class _ExitHandler:
    """Ends one run when the process exits, unless it is cancelled first."""

    def __init__(self, run: OpenRun) -> None:
        self._run = run
        self._watch = ExitWatch()
        self._finalizer = None
        # Registered now, it runs before the exit handlers of the libraries that the hooks have loaded.
        atexit.register(self)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():  # a forked Process skips atexit
            from multiprocessing.util import Finalize

            self._finalizer = Finalize(None, self, exitpriority=100)

    def __call__(self) -> None:
        if self._run in open_runs:
            self._run.end_after(self._watch.cause())

    def cancel(self) -> None:
        self._watch.close()
        atexit.unregister(self)
        if self._finalizer:
            self._finalizer.cancel()


open_runs: dict[OpenRun, _ExitHandler] = {}


def end_at_exit(run: OpenRun) -> None:
    open_runs[run] = _ExitHandler(run)


def cancel_end_at_exit(run: OpenRun) -> None:
    if handler := open_runs.pop(run, None):
        handler.cancel()


def is_spawned_worker_starting() -> bool:
    """Whether multiprocessing is running the main module again, to set up a spawned worker."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and getattr(multiprocessing.current_process(), "_inheriting", False))


def _detach_all() -> None:
    for run in list(open_runs):
        run.detach_after_fork()
    open_runs.clear()


os.register_at_fork(after_in_child=_detach_all)
