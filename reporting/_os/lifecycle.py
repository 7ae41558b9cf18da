"""Ends open runs at the program's exit and at SIGTERM, and detaches them in forked children."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from .clock import wait_for
from .exits import ExitWatch

if TYPE_CHECKING:
    from .sigterm import SigtermWatch

open_runs: dict[object, "OpenRun"] = {}
_changing = threading.RLock()


class Terminated(BaseException):
    """SIGTERM is ending the process."""


class OpenRun:
    """Until `close`, the program's end calls `end` with the exception behind it, and a forked child calls `detach`.

    `owner` is its key in `open_runs`. `progress` returns a number that grows while the run goes on.
    """

    def __init__(
        self,
        owner: object,
        end: Callable[[BaseException | None], object],
        detach: Callable[[], None],
        progress: Callable[[], int],
    ) -> None:
        self.end, self.detach = end, detach
        self._owner = owner
        # Registered now, it runs before the exit handlers of the libraries that the hooks have loaded.
        self._cancel = at_exit(self._at_exit)
        with _changing:
            self.watch = ExitWatch(progress)
            open_runs[owner] = self
            _sigterm().start()

    def close(self) -> None:
        with _changing:
            if open_runs.get(self._owner) is self:
                del open_runs[self._owner]
            self.watch.close()
            if not open_runs:
                _sigterm().stop()
        self._cancel()

    def _at_exit(self) -> None:
        if open_runs.get(self._owner) is self:
            self.end(self.watch.cause())


def at_exit(function: Callable[[], None]) -> Callable[[], object]:
    """`atexit.register`, also in a forked Process, which skips that. Returns the way to cancel it."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        from multiprocessing.util import Finalize

        return Finalize(None, function, exitpriority=100).cancel
    atexit.register(function)
    return lambda: atexit.unregister(function)


@contextmanager
def ending(run: OpenRun | None, error: BaseException | None, timeout: float) -> Iterator[float]:
    """Wraps the ending of `run` by `error`: delays SIGTERM, yields a monotonic deadline, and then closes `run`."""
    from .sigterm import GRACE, sigterm_put_off

    with sigterm_put_off():
        try:
            yield time.monotonic() + (min(timeout, GRACE) if isinstance(error, Terminated) else timeout)
        finally:
            if run is not None:
                run.close()
    wait_if_terminated()


def wait_if_terminated() -> None:
    """After a SIGTERM, block the program's thread until the process dies: its further reports could not be kept."""
    if not threading.current_thread().name.startswith("reporting-") and _sigterm().has_come():
        wait_for(lambda: False, 60, poll=1)


def is_spawned_worker_starting() -> bool:
    """Whether multiprocessing is running the main module again, to set up a spawned worker."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and getattr(multiprocessing.current_process(), "_inheriting", False))


@cache
def _sigterm() -> "SigtermWatch":
    from .sigterm import SigtermWatch

    os.register_at_fork(after_in_child=_detach_all)
    return SigtermWatch(_terminate_all)


def _terminate_all() -> None:
    from .sigterm import GRACE

    for run in list(open_runs.values()):
        threading.Thread(target=run.end, args=[Terminated()], name="reporting-end", daemon=True).start()
    wait_for(lambda: not open_runs, GRACE + 0.5, poll=0.01)


def _detach_all() -> None:
    global _changing
    _changing = threading.RLock()
    for run in list(open_runs.values()):
        run.detach()
        run.close()
