"""Gives open runs a few seconds to end when SIGTERM comes, and then lets the process die of it.

A Python handler would wait for a main thread that is stuck, and trainers would call it from their own. `faulthandler`'s
reads the frames of running code, and now and then crashes on one that is half made. So the handler is the C library's
`sigignore`, which gets the signal's number: the first SIGTERM makes the process ignore the next ones, and a thread
watches for that. To `signal.getsignal` the action is still the default, and any handler that the program sets simply
takes its place.
"""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from types import FrameType

from .clock import until_next

GRACE = 4.0  # seconds for the hooks; the companion process is gone a second later
_LOOK_EVERY = 0.1  # seconds

_get_action = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_action = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t)(("PyOS_setsig", ctypes.pythonapi))
_SIGIGNORE = ctypes.cast(ctypes.pythonapi.sigignore, ctypes.c_void_p).value
_ALARM = ctypes.cast(ctypes.pythonapi.alarm, ctypes.c_void_p).value


class SigtermWatch:
    """Between `start` and `stop`, a SIGTERM that would kill the process at once first has a thread call `end_runs`."""

    def __init__(self, end_runs: Callable[[], None]) -> None:
        self._end_runs = end_runs
        self._thread: threading.Thread | None = None
        self._is_ending = False
        self._forking = threading.local()
        os.register_at_fork(before=self._block, after_in_parent=self._unblock, after_in_child=self._leave_to_parent)

    def start(self) -> None:
        if _get_action(signal.SIGTERM) != signal.SIG_DFL:
            return
        with suppress(RuntimeError):  # no thread starts while Python exits
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._wait, name="reporting-sigterm", daemon=True)
                self._thread.start()
            _set_action(signal.SIGTERM, _SIGIGNORE)
            signal.siginterrupt(signal.SIGTERM, False)

    def stop(self) -> None:
        """If another handler has taken our place, the thread stays: one in C may still call ours, or put it back."""
        if _get_action(signal.SIGTERM) == _SIGIGNORE:
            self._thread = None
            if _set_action(signal.SIGTERM, signal.SIG_DFL) != _SIGIGNORE:  # it came in between
                _die()

    def has_come(self) -> bool:
        # The action is read again, since another thread may be setting SIG_IGN and taking it back.
        return self._is_ending or (
            self._thread is not None
            and _get_action(signal.SIGTERM) == signal.SIG_IGN
            and signal.getsignal(signal.SIGTERM) != signal.SIG_IGN
            and _get_action(signal.SIGTERM) == signal.SIG_IGN
        )

    def _wait(self) -> None:
        while self._thread is threading.current_thread():
            if self.has_come():
                self._is_ending = True
                _set_action(signal.SIGTERM, _ALARM)  # as harmless as SIG_IGN, which new programs would inherit
                signal.alarm(15)  # in case C code takes the GIL for good
                try:
                    self._end_runs()
                finally:
                    _die()
            sleep(until_next(_LOOK_EVERY))

    def _block(self) -> None:
        """A child that is terminated right after its fork must not run the parent's handler."""
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _unblock(self) -> None:
        if signal.SIGTERM not in getattr(self._forking, "mask", ()):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _leave_to_parent(self) -> None:
        if self.has_come() or _get_action(signal.SIGTERM) == _SIGIGNORE:
            _set_action(signal.SIGTERM, signal.SIG_DFL)
        self._thread, self._is_ending = None, False
        self._unblock()


@contextmanager
def sigterm_put_off() -> Iterator[None]:
    """For `GRACE` seconds, hold SIGTERM back from the program's handler until the block ends: launchers send two."""
    handler, until, came = signal.getsignal(signal.SIGTERM), monotonic() + GRACE, []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def put_off(number: int, frame: FrameType | None) -> None:
        if monotonic() < until:
            came.append(number)
        else:
            handler(number, frame)

    signal.signal(signal.SIGTERM, put_off)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        if came:
            signal.raise_signal(signal.SIGTERM)


def _die() -> None:
    _set_action(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    signal.raise_signal(signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)  # a container's first process is immune to it
