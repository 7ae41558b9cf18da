"""Where the console shows: a file or pipe, a terminal, or a notebook."""

import importlib
import os
import time
from typing import Any, TextIO

from rich.console import Console

from .look import UNBOUNDED, Look
from .output import Output

_FRAME_GAP = 0.25
_REPAINT_GAP = 0.002  # in a burst of prints, the bar comes back afterwards and not after each


class Screen:
    """Lines that stay, and nothing live. Unless a person is watching, each line begins with the time."""

    period = 0.0  # the least time between two live frames; 0 where there are none
    wiped = False  # whether the live frame has made way for text, and is not back

    def __init__(self, output: Output, colour: bool = False, stamped: bool = True) -> None:
        self.output = output
        self.lock = output.lock
        self.look = Look(output.encoding, colour)
        self.said_at = float("-inf")
        self._stamped = stamped
        self._watch()

    def size(self) -> tuple[int, int]:
        """The columns and rows to fill."""
        if self._stamped:
            return UNBOUNDED, UNBOUNDED
        try:
            columns, rows = os.get_terminal_size(self.output.fd or 1)
        except OSError:
            columns = rows = 0
        return max(1, (columns or 80) - 1), rows or 24  # terminals differ on what a full line does to the cursor

    def say(self, lines: list[str], when: float | None = None) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(when)) if self._stamped else ""
        text = "".join(f"{stamp}{line}\n" for line in lines)
        self.output.write(self._make_way() + "\n" * self.output.mid_line + text)
        self.output.last_character, self.said_at = "\n", time.monotonic()

    def draw(self, lines: list[str]) -> None:
        """Put these lines in place of the live frame."""

    def close(self) -> None:
        with self.lock:
            self.draw([])
            self.output.close()

    def _watch(self) -> None:
        self.output.watch(lambda forked: None, lambda: None)

    def _make_way(self) -> str:
        return ""


class Terminal(Screen):
    """The frame hangs below the cursor, which stays where the program left it. So no redraw can erase what was printed,
    even by C code or another process.
    """

    period = _FRAME_GAP
    _frame = ""
    _repainted_at = 0.0

    def draw(self, lines: list[str]) -> None:
        if not lines:
            self.output.write(self._make_way())
            self.wiped = False
        elif self.output.is_ready():
            # Scroll until there is room, go back, save the cursor, draw, and restore it.
            room = "\x1bD" * len(lines) + f"\x1b[{len(lines)}A"
            self._frame, self.wiped = room + "\x1b7\r\n" + "\r\n".join(lines) + "\x1b8", False
            self.output.write(self._wipe() + self._frame)

    def _watch(self) -> None:
        self.output.watch(self._before_print, self._after_print)

    def _make_way(self) -> str:
        shown = self._frame and not self.wiped
        self._frame, self.wiped = "", True
        return self._wipe() if shown else ""

    def _wipe(self) -> str:
        # After a carriage return, the rest of the cursor's line is the program's text.
        return "\x1b7\x1b[B\x1b[J\x1b8" if self.output.last_character == "\r" else "\x1b[J"

    def _before_print(self, forked: bool) -> None:
        if forked:
            self.output.write("\x1b[J")
        elif self._frame and not self.wiped:
            self.wiped = True
            self.output.write(self._wipe())

    def _after_print(self) -> None:
        if self._frame and not self.output.mid_line and (now := time.monotonic()) >= self._repainted_at + _REPAINT_GAP:
            self._repainted_at, self.wiped = now, False
            self.output.write(self._frame)


class Notebook(Screen):
    """A cell's output has no cursor to move, so the frame is a display of its own, updated in place."""

    _handle: Any = None

    def __init__(self, output: Output, colour: bool, live: bool) -> None:
        super().__init__(output, colour, stamped=False)
        self.period = _FRAME_GAP if live else 0.0

    def size(self) -> tuple[int, int]:
        return 100, 24

    def draw(self, lines: list[str]) -> None:
        bundle = {"text/plain": "\n".join(lines)}
        if not lines:
            self._make_way()
        elif self._handle is None:
            self._handle = importlib.import_module("IPython.display").display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)

    def _watch(self) -> None:
        """Prints go to another part of the cell's output."""

    def _make_way(self) -> str:
        handle, self._handle = self._handle, None
        if handle is not None:
            handle.update({"text/plain": ""}, raw=True)
        return ""


def screen_for(stream: TextIO, live: bool) -> Screen:
    output = Output(stream)
    if any(kind.__module__.startswith("ipykernel.") for kind in type(stream).__mro__):
        return Notebook(output, not os.environ.get("NO_COLOR"), live)
    console = Console(file=stream, force_jupyter=False)
    if not output.is_terminal() or not console.is_terminal or console.is_dumb_terminal:
        return Screen(output)
    colour = console.color_system is not None and not console.no_color
    return (Terminal if live else Screen)(output, colour, stamped=False)
