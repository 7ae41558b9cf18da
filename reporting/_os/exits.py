"""Finds out how a program has ended, for a run that it has left open.

Python shows exit handlers an uncaught exception, but neither SystemExit nor an exception that something has caught, as
a pool does for its tasks. So while a watch is open, `sys.exit` remembers its calls, and each function that was running
when the watch began notes how it exits. Nothing is traced while it runs, and none of its variables is kept alive.
"""

import builtins
import functools
import gc
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from opcode import opname
from types import FrameType, TracebackType
from typing import Any

_EXITS = ((sys, "exit"), (builtins, "exit"), (builtins, "quit"))
_EXIT_NAMES = {"exit", "quit", "SystemExit"}
_RESUMABLE = 0x20 | 0x80 | 0x200  # the flags of generators and coroutines
_MOST_TRACED = 2000  # calls, such as those of the finalizers that a return sets off

_watches: set["ExitWatch"] = set()


class UnseenEnd(BaseException):
    """The program did not run to its end, and what ended it is not known."""


class ExitWatch:
    """Watches for what ends the program, until `close`. `progress` returns a number that grows during the run."""

    def __init__(self, progress: Callable[[], int]) -> None:
        self.progress = progress
        self.last_exit: SystemExit | None = None
        self.abandoned_at: int | None = None  # the progress when an exception left one of the watched functions
        self._earlier = (sys.exc_info()[1], getattr(sys, "last_value", None))
        self._sentinels: weakref.WeakSet[_FrameSentinel] = weakref.WeakSet()
        self._program = _program_frame()
        for frame in _stack(sys._getframe(1)) if sys.gettrace() is None else ():  # else `f_trace` is a debugger's
            if frame is self._program or frame.f_back is None:
                break
            if not frame.f_code.co_flags & _RESUMABLE:
                if not isinstance(sentinel := frame.f_trace, _FrameSentinel):
                    frame.f_trace = sentinel = _FrameSentinel(frame)
                sentinel.watches.add(self)
                self._sentinels.add(sentinel)
        if not _watches:
            for owner, name in _EXITS:
                if hasattr(owner, name):
                    setattr(owner, name, _remembering(getattr(owner, name)))
        _watches.add(self)

    def close(self) -> None:
        _watches.discard(self)
        for owner, name in () if _watches else _EXITS:
            if original := getattr(getattr(owner, name, None), "original", None):
                setattr(owner, name, original)

    def passing(self) -> BaseException | None:
        """The exception that this thread began to handle during the watch; in an exit handler, the `cause`."""
        main = threading.main_thread()
        is_exiting = threading.current_thread() is main and not main.is_alive()
        return self.cause() if is_exiting else self._if_new(sys.exc_info()[1])

    def cause(self) -> BaseException | None:
        """For an exit handler: the exception that has ended the run, or None if the program ran to its end."""
        program = self._program
        error = self._if_new(sys.exc_info()[1]) or self._if_new(getattr(sys, "last_value", None))
        if error is not None:  # at a prompt it has ended one command, and perhaps not the run
            return UnseenEnd() if hasattr(sys, "ps1") else error
        if (left := self.last_exit) and any(map(_has_returned, _frames_of(left.__traceback__))):
            left = None  # it was caught
        if left is not None and not is_success(left):
            return left
        if program is not None and _runs_a_worker(program):  # from Python 3.12.4 on, it has dropped its exception
            if code := program.f_locals.get("exitcode"):
                return SystemExit(code)
        elif left is None and program is not None and not _has_returned(program) and not hasattr(sys, "ps1"):
            return UnseenEnd()
        is_abandoned = self.abandoned_at == self.progress() or (left is None and self._has_kept_exception())
        return UnseenEnd() if is_abandoned else None

    def _if_new(self, error: BaseException | None) -> BaseException | None:
        return None if any(error is earlier for earlier in self._earlier) else error

    def _has_kept_exception(self) -> bool:
        """Whether a watched function was left by an exception that is still stored, as in a future."""
        running = {id(frame) for top in sys._current_frames().values() for frame in _stack(top)}
        holders = gc.get_referrers(*self._sentinels) if self._sentinels else []
        return any(type(each) is FrameType and id(each) not in running and not _has_returned(each) for each in holders)


def is_success(error: SystemExit) -> bool:
    """Whether the exit status would be 0. Any text gives 1, even an empty one."""
    return error.code is None or (isinstance(error.code, int) and error.code == 0)


def is_user_interrupt(error: BaseException) -> bool:
    """Whether `error` is Ctrl-C, an exit, or what one of the program's signal handlers has raised.

    A handler raises wherever the main thread happens to be, and its exception must not pass for a hook's.
    """
    if threading.current_thread() is not threading.main_thread():
        return False
    if not isinstance(error, Exception):
        return True
    import signal
    import traceback

    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


class _FrameSentinel:
    """Kept in a frame's unused `f_trace`, and so freed with the frame: at once at a return, later at an exception."""

    def __init__(self, frame: FrameType) -> None:
        self.watches: weakref.WeakSet[ExitWatch] = weakref.WeakSet()
        self._call = _place(frame.f_back)
        self._self = weakref.ref(self)  # only the cyclic garbage collector clears it before `__del__`

    def __call__(self, *event: object) -> None:
        """Do nothing. Python calls `f_trace` if something turns tracing on."""

    def __del__(self) -> None:
        if not self.watches or self._self() is None or not (watches := _watches.intersection(self.watches)):
            return
        caller = sys._getframe().f_back
        if caller is None or _place(caller) != self._call:
            for watch in watches:
                watch.abandoned_at = watch.progress()
        elif _EXIT_NAMES.intersection(caller.f_code.co_names) and sys.gettrace() is None:
            _trace_exit(caller)


def _trace_exit(frame: FrameType) -> None:
    """`sys.exit(main())` has looked the function up before `main` began a watch. So trace the rest of that line."""
    earlier_trace, events = frame.f_trace, iter(range(_MOST_TRACED))

    def trace(traced: FrameType, event: str, argument: Any) -> None:
        if event == "exception" and issubclass(argument[0], SystemExit):
            _remember(argument[1], frame)
        if event != "call" or next(events, None) is None:
            frame.f_trace = earlier_trace
            sys.settrace(None)

    frame.f_trace = trace
    sys.settrace(trace)


def _remembering(leave: Callable[..., Any]) -> Any:
    @functools.wraps(leave)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return leave(*args, **kwargs)
        except SystemExit as error:
            _remember(error, sys._getframe(1))
            raise

    wrapper.original = leave  # type: ignore[attr-defined]
    return wrapper


def _remember(error: SystemExit, top: FrameType) -> None:
    """Keep a copy whose traceback has every frame that the exit must leave to end the process."""
    if threading.current_thread() is threading.main_thread():
        traceback = None
        for frame in _stack(top):
            traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno or 0)
        copy = SystemExit(error.code).with_traceback(traceback)
        copy.__context__ = error.__context__
        for watch in list(_watches):
            watch.last_exit = copy


def _has_returned(frame: FrameType) -> bool:
    return opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")


def _place(frame: FrameType | None) -> object:
    return frame and (id(frame.f_code), frame.f_lasti)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _frames_of(traceback: TracebackType | None) -> Iterator[FrameType]:
    while traceback is not None:
        yield traceback.tb_frame
        traceback = traceback.tb_next


def _program_frame() -> FrameType | None:
    """The main thread's outermost frame, or in a worker the one that runs it."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and frame.f_back is not None and not _runs_a_worker(frame):
        frame = frame.f_back
    return frame


def _runs_a_worker(frame: FrameType) -> bool:
    return (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("multiprocessing.process", "_bootstrap")
