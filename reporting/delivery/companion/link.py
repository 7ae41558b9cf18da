"""The job's end of the socket to a host. Nothing here makes the training loop wait."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from ..._text.messages import warn
from .messages import Orders, Output


class OrderSender:
    """A thread that sends the latest `orders()` after each `notify`. It owns the connections that it is given."""

    def __init__(self, orders: Callable[[], Orders]) -> None:
        self._orders = orders
        self._link: tuple[Connection, bytes] | None = None
        self._closed = False
        # A bare lock, released to wake the thread. An Event has a lock inside that Ctrl-C can leave held.
        self._sleep = threading.Lock()
        threading.Thread(target=self._run, name="reporting-companion-orders", daemon=True).start()

    def connect(self, connection: Connection, greeting: bytes = b"") -> None:
        """Send to `connection` from now on, and `greeting` before any order."""
        self._link = (connection, greeting)
        self.notify()

    def notify(self) -> None:
        with suppress(RuntimeError):  # it is already woken
            self._sleep.release()

    def close(self) -> None:
        self._closed = True
        self.notify()

    def _run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # which the program may have made fatal
        current: Connection | None = None
        while self._sleep.acquire() and not self._closed:
            if self._link is None:
                continue
            connection, greeting = self._link
            with suppress(OSError):  # the supervisor sees that the host is gone
                if connection is not current:
                    current = connection  # the last one closes, as nobody holds it any more
                    if greeting:
                        connection.send_bytes(greeting)
                connection.send(self._orders())
        self._link = None


class OutputRelay:
    """Says in the job what its companion warns of and prints."""

    def __init__(self) -> None:
        self._said_earlier: set[str] = set()
        self._said: set[str] = set()

    def say(self, output: Output) -> None:
        if output.stream != "warning":
            with suppress(Exception):  # the program may have closed or replaced the stream
                print(output.text, end="", file=getattr(sys, output.stream), flush=True)
        elif output.text not in self._said_earlier:
            self._said.add(output.text)
            warn(output.text)

    def start_over(self) -> None:
        """A new companion builds the hooks again, and their warnings have been heard."""
        self._said_earlier |= self._said
