"""Tells an exit handler which exception is ending the process.

Python shows exit handlers an uncaught exception, but not SystemExit. So `sys.exit` and `exit` are wrapped, to remember
their last call. That happens on import: `sys.exit(main())` looks the function up before `main` can make a reporter.
"""

import builtins
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType
from typing import Any, ClassVar


class ExitWatch:
    """Watches for what ends the process, from now until `close`."""

    active: ClassVar[set["ExitWatch"]] = set()

    def __init__(self) -> None:
        self._earlier = (sys.exc_info()[1], getattr(sys, "last_value", None))
        self._worker_frame = next(filter(_runs_a_worker, _stack()), None)
        self.last_exit: SystemExit | None = None
        self.active.add(self)

    def close(self) -> None:
        self.active.discard(self)

    def cause(self) -> BaseException | None:
        """For an exit handler: the exception that ends the process, if any is known."""
        if hasattr(sys, "ps1"):  # at a prompt, an exception ended one command and not the program
            return None
        for error in (sys.exc_info()[1], getattr(sys, "last_value", None)):
            if error is not None and not any(error is earlier for earlier in self._earlier):
                return error
        if self.last_exit is not None and not _was_caught(self.last_exit):
            return self.last_exit
        # From Python 3.12.4 on, a multiprocessing worker has dropped its exception by now.
        if self._worker_frame and (code := self._worker_frame.f_locals.get("exitcode")):
            return SystemExit(code)
        return None


def is_success(error: SystemExit) -> bool:
    """Whether the exit status would be 0. Any text gives 1, even an empty one."""
    return error.code is None or (isinstance(error.code, int) and error.code == 0)


def _remembering(leave: Callable[..., Any]) -> Any:
    @functools.wraps(leave)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return leave(*args, **kwargs)
        except SystemExit as error:
            if ExitWatch.active and threading.current_thread() is threading.main_thread():
                remembered = None if is_success(error) else _with_whole_stack(error)
                for watch in list(ExitWatch.active):
                    watch.last_exit = remembered
            raise

    return wrapper


def _with_whole_stack(error: SystemExit) -> SystemExit:
    """A copy whose traceback has every frame that the exit must leave to end the process."""
    traceback = None
    for frame in _stack():
        if frame.f_globals is not globals():
            traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno)
    copy = SystemExit(error.code).with_traceback(traceback)
    copy.__context__ = error.__context__
    return copy


def _was_caught(error: SystemExit) -> bool:
    """If one of its frames went on to return, the exit never got past that one."""
    from opcode import opname
    from traceback import walk_tb

    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    return any(opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_") for frame in frames)


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _runs_a_worker(frame: FrameType) -> bool:
    return (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("multiprocessing.process", "_bootstrap")


sys.exit = _remembering(sys.exit)
_quitter: Any = type(getattr(builtins, "exit", None))
if _quitter.__module__ == "_sitebuiltins":  # the class of `exit` and `quit`, unless a shell has put its own there
    _quitter.__call__ = _remembering(_quitter.__call__)
os.register_at_fork(after_in_child=ExitWatch.active.clear)
