"""Tells the program's own exceptions from a hook's. A signal handler raises wherever the main thread happens to be."""

import threading


def is_user_interrupt(error: BaseException) -> bool:
    """Whether `error` is Ctrl-C, an exit, or what one of the program's signal handlers has raised."""
    if threading.current_thread() is not threading.main_thread():
        return False
    if not isinstance(error, Exception):
        return True
    import signal
    import traceback

    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))
