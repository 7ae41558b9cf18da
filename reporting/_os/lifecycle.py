"""Ends reporters that the program left open, and silences them in forked children. No signal handler is involved."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Protocol

STATUSES = ("finished", "failed", "interrupted")


class Closable(Protocol):
    def leave(self, error: BaseException | None) -> None: ...
    def disown(self) -> None: ...


_open: dict[Closable, Callable[[], None]] = {}


def watch(reporter: Closable) -> None:
    earlier = _uncaught()

    def at_exit() -> None:
        if reporter in _open:
            error = _uncaught()
            # At a prompt, an exception ended one command and not the program.
            reporter.leave(None if error is earlier or hasattr(sys, "ps1") else error)

    _open[reporter] = at_exit
    # Registered now, it runs before the exit handlers of the libraries that the hooks have loaded.
    atexit.register(at_exit)
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():  # a forked Process skips atexit
        from multiprocessing.util import Finalize

        Finalize(None, at_exit, exitpriority=100)


def forget(reporter: Closable) -> None:
    if at_exit := _open.pop(reporter, None):
        atexit.unregister(at_exit)


def status_after(error: BaseException | None) -> str:
    if error is None or isinstance(error, GeneratorExit) or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"


def is_worker_starting() -> bool:
    """Whether multiprocessing is running the main module again, to set up a spawned worker."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and getattr(multiprocessing.current_process(), "_inheriting", False))


def _uncaught() -> BaseException | None:
    return sys.exc_info()[1] or getattr(sys, "last_value", None)


def _disown_all() -> None:
    for reporter in list(_open):
        reporter.disown()
    _open.clear()


os.register_at_fork(after_in_child=_disown_all)
