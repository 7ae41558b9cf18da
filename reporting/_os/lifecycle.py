"""Ends runs that the program left open, and detaches them in forked children. No signal handler is involved."""

import atexit
import os
import sys
from collections.abc import Callable

from .exits import ExitWatch

Ending = Callable[[BaseException | None], None]


class _ExitHandler:
    """Ends one run when the process exits, unless it is cancelled first."""

    def __init__(self, end: Ending, detach: Callable[[], None] | None) -> None:
        self.end, self.detach = end, detach
        self._watch = ExitWatch()
        self._finalizer = None
        # Registered now, it runs before the exit handlers of the libraries that the hooks have loaded.
        atexit.register(self)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():  # a forked Process skips atexit
            from multiprocessing.util import Finalize

            self._finalizer = Finalize(None, self, exitpriority=100)

    def __call__(self) -> None:
        if self in open_runs.values():
            self.end(self._watch.cause())

    def cancel(self) -> None:
        self._watch.close()
        atexit.unregister(self)
        if self._finalizer:
            self._finalizer.cancel()


open_runs: dict[object, _ExitHandler] = {}


def watch(run: object, end: Ending, detach: Callable[[], None] | None = None) -> None:
    open_runs[run] = _ExitHandler(end, detach)


def forget(run: object) -> None:
    if handler := open_runs.pop(run, None):
        handler.cancel()


def is_spawned_worker_starting() -> bool:
    """Whether multiprocessing is running the main module again, to set up a spawned worker."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and getattr(multiprocessing.current_process(), "_inheriting", False))


def _detach_all() -> None:
    for handler in list(open_runs.values()):
        if handler.detach:
            handler.detach()
    open_runs.clear()


os.register_at_fork(after_in_child=_detach_all)
