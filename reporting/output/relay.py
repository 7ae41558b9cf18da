"""The process that shows a job's output unchanged, and saves it as plain lines with secrets masked."""

import codecs
import fcntl
import json
import os
import re
import select
import signal
import termios
import time
from contextlib import suppress
from typing import Any

from .._text.masking import declare_secrets, mask_text

_ORDERS = 0  # a socket: each line from the job lists secrets, and its end says that the attempt is over
_TURN = 0.2  # seconds
_LONGEST_DRAIN = 1.0  # seconds; a child of the job may go on printing
_LONGEST_LINE = 100_000  # characters
_MOST_OPEN_LINES = 1000
_FIRST_REDRAW_WITHIN = 1.0  # seconds
_REDRAWS_END_AFTER = 10.0  # seconds
_CONTROL = re.compile(r"\x1b\[([\d;?]*)([@-~])|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x00-\x08\x0a-\x1f]")
_UNFINISHED = re.compile(r"\x1b(\[[\d;?]{0,32}|\][^\x07\x1b]{0,2000})?\Z")


class _Screen:
    """The lines of one stream as a terminal would leave them, so that a bar's redraws are kept once."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._lines, self._row = [""], 0
        self._held = ""  # the start of an escape sequence
        self._is_at_start = False
        self._reach, self._went_up_at = 0, 0.0  # how many lines a redraw goes back
        self._begun_at = 0.0  # when the first of the held lines began

    def write(self, data: bytes) -> None:
        self._begun_at = self._begun_at if self._row else time.monotonic()
        text = self._held + self._decode(data)
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        position, self._held = 0, text[cut:]
        for control in _CONTROL.finditer(text, 0, cut):
            self._put(text[position : control.start()])
            self._apply_control(control[2] or control[0], control[1] or "")
            position = control.end()
        self._put(text[position:cut])

    def take(self, everything: bool = False) -> str:
        """Remove and return the lines that no redraw is likely to reach any more."""
        reach = self._reach if time.monotonic() < self._went_up_at + _REDRAWS_END_AFTER else 0
        if self._lines[-1] and time.monotonic() < self._begun_at + _FIRST_REDRAW_WITHIN:  # they may be a first frame
            reach = self._row
        end = len(self._lines) - (not self._lines[-1]) if everything else max(0, self._row - reach)
        done, self._lines = self._lines[:end], self._lines[end:] or [""]
        self._row = max(0, self._row - end)
        return "".join(f"{line}\n" for line in done)

    def _put(self, text: str) -> None:
        if text:
            before = "" if self._is_at_start else self._lines[self._row]
            self._lines[self._row], self._is_at_start = (before + text)[:_LONGEST_LINE], False

    def _apply_control(self, command: str, argument: str) -> None:
        if command == "\n":
            self._row, self._is_at_start = self._row + 1, True
            self._lines += [""] * (self._row == len(self._lines))
        elif command in ("\r", "G"):
            self._is_at_start = True
        elif command == "\b":
            self._lines[self._row] = self._lines[self._row][:-1]
        elif command in ("A", "F"):
            rows = min(int(argument[:4]) if argument.isdecimal() else 1, _MOST_OPEN_LINES)
            self._reach = min(len(self._lines) - 1 - self._row + rows, _MOST_OPEN_LINES)
            self._row, self._went_up_at, self._is_at_start = max(0, self._row - rows), time.monotonic(), True
        elif command in ("K", "J") and (self._is_at_start or argument == "2"):
            self._lines[self._row : None if command == "J" else self._row + 1] = [""]


class _Log:
    """The log in the open file `fd`. Past `limit` bytes it keeps a quarter of that from each of its two ends."""

    def __init__(self, fd: int, limit: int) -> None:
        self._fd, self._limit, self._size = fd, limit, 0

    def add(self, text: str) -> None:
        data = mask_text(text, is_code=True).encode()
        with suppress(OSError):
            if self._size + len(data) > self._limit:
                whole, quarter = os.pread(self._fd, self._size, 0) + data, self._limit // 4
                head, tail = whole[: whole.rfind(b"\n", 0, quarter) + 1], whole[-quarter:]
                tail = tail[tail.find(b"\n", 0, -1) + 1 :]
                data, self._size = head + b"[lines are left out here]\n" + tail, 0
                os.ftruncate(self._fd, len(head))
            self._size += os.pwrite(self._fd, data, self._size)


class _Relay:
    """Copies each descriptor among the keys of `outlets` to the stream that it maps to, and saves the text in `log`."""

    def __init__(self, outlets: dict[int, int], log: _Log) -> None:
        self.outlets = outlets
        self._log: _Log | None = log
        self._screens = {outlet: _Screen() for outlet in outlets}
        self._orders = b""

    def turn(self, wait: float) -> bool:
        """Pass on what comes within `wait` seconds, and return whether anything did."""
        ready = select.select(self.outlets, [], [], wait)[0]
        for outlet, stream in list(self.outlets.items()):
            with suppress(OSError):  # only a terminal has a size
                fcntl.ioctl(outlet, termios.TIOCSWINSZ, fcntl.ioctl(stream, termios.TIOCGWINSZ, bytes(8)))
            if outlet in ready:
                self._pass_on(outlet, stream)
        return bool(ready)

    def take_orders(self) -> bool:
        """Take the secrets that the job has sent. Returns whether the attempt goes on."""
        while select.select([_ORDERS], [], [], 0)[0]:
            if not (data := _read(_ORDERS)):
                return False
            *lines, self._orders = (self._orders + data).split(b"\n")
            for line in lines:
                declare_secrets(json.loads(line))
        return True

    def save(self, is_last: bool = False) -> None:
        for screen in self._screens.values():
            if self._log and (text := screen.take(is_last)):
                self._log.add(text)
        if is_last:
            self._log = None

    def _pass_on(self, outlet: int, stream: int) -> None:
        if not (data := _read(outlet)):
            del self.outlets[outlet]
        elif self._log:
            self._screens[outlet].write(data)
        with suppress(OSError):
            while data and select.select([], [stream], [])[1]:
                with suppress(BlockingIOError):
                    data = data[os.write(stream, data) :]


def main(plan: dict[str, Any]) -> None:
    """Relay until nothing can write here. Signals are ignored, as a scheduler may signal every process of the job."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    relay = _Relay(dict(plan["outlets"]), _Log(plan["log"], plan["limit"]))
    while relay.take_orders() and relay.outlets and os.getppid() == plan["job"]:
        relay.save()
        relay.turn(_TURN)
    deadline = time.monotonic() + _LONGEST_DRAIN
    while relay.turn(0) and time.monotonic() < deadline:
        pass
    relay.save(is_last=True)
    os.close(_ORDERS)
    while relay.outlets:
        relay.turn(_TURN)


def _read(fd: int) -> bytes:
    """Read from `fd`. Gives no bytes at the end, also for a terminal, which raises there."""
    with suppress(OSError):
        return os.read(fd, 2**16)
    return b""
