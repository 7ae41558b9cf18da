"""Points the job's two output streams at a relay process, which outlives a kill and so has the last lines."""

import ctypes
import fcntl
import json
import os
import select
import socket
import subprocess
import sys
import termios
import threading
from contextlib import ExitStack, suppress

from .._os.files import descriptor_inside
from .._os.processes import python_command
from .._text.masking import known_secrets
from ..runs.run import Run

_STREAMS = (1, 2)
_LONGEST_DRAIN = 3.0  # seconds
_BY_LINE = 1  # C's _IOLBF


class OutputCapture:
    """Saves what this process prints from now on, as the output of the current attempt of `run`. Raises OSError.

    The `output` hook is built on it. Of more than `limit` bytes, the start and the end are kept.
    """

    def __init__(self, run: Run, limit: int) -> None:
        self._run = run
        self._secrets_sent: set[str] = set()
        self._restoring = threading.Lock()
        self._originals: dict[int, int] = {}
        self._orders, theirs = socket.socketpair()
        with theirs, ExitStack() as opened:
            log = descriptor_inside(run.dir, run.attempt.output_file, os.O_RDWR | os.O_CREAT)
            opened.callback(os.close, log)
            self._originals = {stream: os.dup(stream) for stream in _STREAMS}
            # If both streams go to one place, they share a channel, which keeps their order.
            leads = {stream: 1 if os.path.sameopenfile(1, stream) else stream for stream in _STREAMS}
            channels = {lead: _channel(lead) for lead in set(leads.values())}
            for _, inlet in channels.values():
                opened.callback(os.close, inlet)
            # The job holds these too: without a reader, a write would raise into the loop.
            self._outlets = {outlet: lead for lead, (outlet, _) in channels.items()}
            plan = {"job": os.getpid(), "log": log, "limit": limit, "outlets": list(self._outlets.items())}
            _write_by_line()
            self._relay = subprocess.Popen(
                python_command(f"{__package__}.relay", plan, map(os.path.abspath, sys.path)),
                stdin=theirs.fileno(),
                pass_fds=[log, *self._outlets],
                cwd="/",
                start_new_session=True,
            )
            self.share_secrets()
            for stream, lead in leads.items():
                os.dup2(channels[lead][1], stream)
        threading.Thread(target=self._outlast_relay, name="reporting-output", daemon=True).start()

    def share_secrets(self) -> None:
        """Send the relay the secrets that the job has met since the last call, so that it masks them."""
        if new := known_secrets() - self._secrets_sent:
            self._secrets_sent |= new
            with suppress(OSError):
                self._orders.sendall(json.dumps(list(new)).encode() + b"\n", socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """Give the streams back, and wait until all that was printed has been shown and saved."""
        self.share_secrets()
        _write_by_line()
        self._restore()
        with self._orders, suppress(OSError):
            self._orders.shutdown(socket.SHUT_WR)
            self._orders.settimeout(_LONGEST_DRAIN)
            self._orders.recv(1)

    def _restore(self) -> bool:
        with self._restoring:
            originals, self._originals = self._originals, {}
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
        return bool(originals)

    def _outlast_relay(self) -> None:
        """Wait for the relay. If it is killed, forward from here what the job and its children still write to it."""
        self._relay.wait()
        if self._restore():
            self._run.warn("the process that kept the output is gone, so the rest is only shown.")
        outlets = dict(self._outlets)
        while outlets:
            for outlet in select.select(outlets, [], [])[0]:
                with suppress(OSError):
                    if data := os.read(outlet, 2**16):
                        os.write(outlets[outlet], data)
                        continue
                os.close(outlet)
                del outlets[outlet]


def _channel(stream: int) -> tuple[int, int]:
    """A channel's end to read and end to write: a pseudo-terminal if `stream` is a terminal, else a pipe."""
    if not os.isatty(stream):
        return os.pipe()
    outlet, inlet = os.openpty()
    settings = termios.tcgetattr(stream)
    settings[1] &= ~termios.OPOST  # the real terminal turns newlines into what it needs
    termios.tcsetattr(inlet, termios.TCSANOW, settings)
    fcntl.ioctl(inlet, termios.TIOCSWINSZ, fcntl.ioctl(stream, termios.TIOCGWINSZ, bytes(8)))
    return outlet, inlet


def _write_by_line() -> None:
    """Flush Python's and C's output, and make both line-buffered, since a kill would lose what is buffered."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        with suppress(AttributeError, OSError, ValueError, RuntimeError):
            stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    libc = ctypes.CDLL(None)
    with suppress(ValueError):
        stdout = ctypes.c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
        libc.fflush(stdout)
        libc.setvbuf(stdout, None, _BY_LINE, ctypes.c_size_t(0))
