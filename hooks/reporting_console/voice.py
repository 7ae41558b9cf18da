"""Says the lines that stay, each under the heading that it belongs to."""

import time

from reporting import Run
from reporting.display import format_path

from .closing import closing_table
from .frame import count_of
from .look import UNBOUNDED, Cell, lines_of
from .scores import Scores
from .screens import Screen
from .summaries import heading

_STATUS_STYLES = {"finished": "better", "running": "accent", "interrupted": "best"}


class Voice:
    def __init__(self, run: Run, screen: Screen, resuming: bool) -> None:
        self.epoch: float | None = None  # that of the last heading
        self.epochs: int | None = None
        self.has_spoken = False
        self._run = run
        self._screen = screen
        self._resuming = resuming

    def say(self, head: list[Cell], body: list[Cell], when: float | None = None) -> None:
        self.begin(when)
        self._screen.say(lines_of(head, body, self._screen.size()[0]), when)

    def begin(self, when: float | None = None) -> None:
        if not self.has_spoken:
            self._head("Resumed" if self._resuming else "Run", when)

    def enter_epoch(self, phase: str, epoch: float | None, epochs: int | None, when: float | None = None) -> None:
        """A test is no epoch of training, though it has an epoch's tick."""
        self.epochs = epochs or self.epochs
        if epoch is not None and epoch != self.epoch and phase != "Test":
            if self._resuming:
                self.begin(when)
            self.epoch = epoch
            self._head(f"Epoch {count_of(epoch, self.epochs)}", when)

    def place(self, phase: str, epoch: float | None) -> str | None:
        """A log's line says its epoch itself, since it may be read through grep."""
        in_log = self._screen.size()[0] == UNBOUNDED
        return f"epoch {count_of(epoch, self.epochs)}" if in_log and epoch is not None and phase != "Test" else None

    def conclude(self, status: str, scores: Scores) -> None:
        screen, info = self._screen, self._run.info
        text = status.capitalize()
        ended = time.time() if status == "running" else info.get("ended")
        if ended and "started" in info:
            text += f" {'in' if status == 'finished' else 'after'} {screen.look.duration(ended - info['started'])}"
        self._head(text, ended, _STATUS_STYLES.get(status, "worse"))
        screen.say(closing_table(screen.look, scores, screen.size()[0]), ended)

    def _head(self, text: str, when: float | None, style: str = "strong") -> None:
        screen = self._screen
        lines = heading(screen.look, (text, style), format_path(self._run.dir), screen.size()[0])
        screen.say(lines if self.has_spoken else lines[-1:], when)
        self.has_spoken = True
