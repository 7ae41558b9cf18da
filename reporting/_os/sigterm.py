"""Gives open runs a few seconds to end when SIGTERM comes, and then lets the process die of it.

A Python handler would wait for a main thread that is stuck, and trainers would call it from their own. So this uses
`faulthandler`'s, which only writes to a pipe, for a thread to read. To `signal.getsignal` the action is still the
default, and any handler that the program sets simply takes its place.
"""

import ctypes
import faulthandler
import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from types import FrameType

GRACE = 4.0  # seconds for the hooks; the companion process is gone a second later

_get_action = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_action = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


class SigtermWatch:
    """Between `start` and `stop`, a SIGTERM that would kill the process at once first has a thread call `end_runs`."""

    def __init__(self, end_runs: Callable[[], None]) -> None:
        self._end_runs = end_runs
        self._pipe: tuple[int, int] | None = None
        self._action: int | None = None  # the address of faulthandler's handler
        self._forking = threading.local()
        os.register_at_fork(before=self._block, after_in_parent=self._unblock, after_in_child=self._leave_to_parent)

    def start(self) -> None:
        if _get_action(signal.SIGTERM) is not None:
            return
        with suppress(OSError, RuntimeError):  # no thread starts while Python exits
            if self._pipe is None:
                pipe = os.pipe()
                os.set_blocking(pipe[1], False)
                threading.Thread(target=self._wait, args=pipe[:1], name="reporting-sigterm", daemon=True).start()
                self._pipe = pipe
            faulthandler.unregister(signal.SIGTERM)  # a handler of the program's may have come and gone
            # While C code keeps the GIL no thread runs. `alarm`, called with the signal's number, kills in 15 seconds.
            _set_action(signal.SIGTERM, ctypes.pythonapi.alarm)
            faulthandler.register(signal.SIGTERM, self._pipe[1], chain=True)
            self._action = _get_action(signal.SIGTERM)

    def stop(self) -> None:
        if self._pipe and not self.has_come() and self._restore():
            pipe, self._pipe = self._pipe, None
            os.close(pipe[1])  # which ends the thread

    def has_come(self) -> bool:
        return (pipe := self._pipe) is not None and _is_readable(pipe[0], 0) and pipe is self._pipe

    def _wait(self, pipe: int) -> None:
        if not _is_readable(pipe, None):
            return os.close(pipe)
        try:
            self._end_runs()
        finally:
            _set_action(signal.SIGTERM, None)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
            signal.raise_signal(signal.SIGTERM)
            os._exit(128 + signal.SIGTERM)  # a container's first process is immune to it

    def _restore(self) -> bool:
        """Restore SIGTERM's default action if the handler is still ours, and return whether it was."""
        if is_ours := self._action is not None and _get_action(signal.SIGTERM) == self._action:
            faulthandler.unregister(signal.SIGTERM)
            _set_action(signal.SIGTERM, None)
        return is_ours

    def _block(self) -> None:
        """A child that is terminated right after its fork must not write to the parent's pipe."""
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _unblock(self) -> None:
        if signal.SIGTERM not in getattr(self._forking, "mask", ()):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _leave_to_parent(self) -> None:
        self._restore()
        for fd in self._pipe or ():
            os.close(fd)
        self._pipe = None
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


def _is_readable(fd: int, milliseconds: int | None) -> bool:
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return any(events & select.POLLIN for _, events in poll.poll(milliseconds))
