"""Where the console shows: a stream of lines, or a live screen on a terminal or in a notebook."""

import importlib
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TextIO

from .stream import SharedStream
from .style import UNBOUNDED, TextStyle

_REPAINT_GAP = 0.002  # in a burst of prints, the bar comes back afterwards and not after each
_ERASE_BELOW = "\x1b[J"


class LineOutput:
    """Prints ordinary, permanent lines. In a log, each begins with the time."""

    live = False  # whether there is a frame too, redrawn in place
    erased = False  # whether that frame was erased for printed text, and is not redrawn yet

    def __init__(self, stream: SharedStream, colour: bool = False, is_log: bool = False) -> None:
        self.stream = stream
        self.style = TextStyle(stream.encoding, colour)
        self.is_log = is_log
        self.printed_at = -math.inf
        self._watch_prints()

    def size(self) -> tuple[int, int]:
        """The columns and rows to fill."""
        if self.is_log:
            return UNBOUNDED, UNBOUNDED
        columns = rows = 0
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self.stream.fd or 1)
        return max(1, (columns or 80) - 1), rows or 24  # terminals differ on what a full line does to the cursor

    def print(self, lines: list[str], when: float | None = None) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(when)) if self.is_log else ""
        text = "".join(f"{stamp}{line}\n" for line in lines if line or not self.is_log)
        self.draw([])
        self.stream.write(text if self.stream.last_character == "\n" else "\n" + text)
        self.stream.last_character, self.printed_at, self.erased = "\n", time.monotonic(), self.live

    def draw(self, lines: list[str]) -> None:
        """Put these lines in place of the live frame."""

    def _watch_prints(self) -> None:
        self.stream.watch(nullcontext)


class TerminalScreen(LineOutput):
    """Draws the live frame below the cursor, which stays where the program left it. So no redraw can erase what was
    printed, even by C code or another process.
    """

    live = True
    _frame = ""
    _repainted_at = 0.0

    def draw(self, lines: list[str]) -> None:
        if not lines:
            self._erase()
            self._frame, self.erased = "", False
        elif self.stream.is_ready():
            # Scroll until there is room, go back, save the cursor, draw, and restore it.
            room = "\x1bD" * len(lines) + f"\x1b[{len(lines)}A"
            self._frame, self.erased = room + "\x1b7\r\n" + "\r\n".join(lines) + "\x1b8", False
            self.stream.write(self._eraser() + self._frame)

    def _watch_prints(self) -> None:
        self.stream.watch(self._around_print, before_forked=_ERASE_BELOW)

    @contextmanager
    def _around_print(self) -> Iterator[None]:
        self._erase()
        yield
        now = time.monotonic()
        if self._frame and self.stream.last_character == "\n" and now >= self._repainted_at + _REPAINT_GAP:
            self._repainted_at, self.erased = now, False
            self.stream.write(self._frame)

    def _erase(self) -> None:
        if self._frame and not self.erased:
            self.erased = True
            self.stream.write(self._eraser())

    def _eraser(self) -> str:
        # After a carriage return, the rest of the cursor's line is the program's text.
        return f"\x1b7\x1b[B{_ERASE_BELOW}\x1b8" if self.stream.last_character == "\r" else _ERASE_BELOW


class NotebookScreen(LineOutput):
    """A cell's output has no cursor to move, so the frame is a display of its own, updated in place."""

    _display: Any = None

    def size(self) -> tuple[int, int]:
        return 100, 24

    def draw(self, lines: list[str]) -> None:
        bundle, self.erased = {"text/plain": "\n".join(lines)}, False
        if self._display is not None:
            self._display.update(bundle, raw=True)
            self._display = self._display if lines else None
        elif lines:
            self._display = importlib.import_module("IPython.display").display(bundle, raw=True, display_id=True)

    def _watch_prints(self) -> None:
        """Nothing to watch: prints go to another part of the cell's output than the frame."""


def open_output(file: TextIO, live: bool) -> LineOutput:
    stream, colour = SharedStream(file), not os.environ.get("NO_COLOR")
    if any(kind.__module__.startswith("ipykernel.") for kind in type(file).__mro__):
        notebook = NotebookScreen(stream, colour)
        notebook.live = live
        return notebook
    if stream.fd is None or not os.isatty(stream.fd) or os.environ.get("TERM") in ("dumb", "unknown"):
        return LineOutput(stream, is_log=True)
    return (TerminalScreen if live else LineOutput)(stream, colour)
