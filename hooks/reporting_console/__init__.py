"""The console: a live screen on a terminal or in a notebook, and time-stamped lines in a file or pipe.

The hook decides when to draw. `state` follows the run, `printer` formats it with `tables` and `progress`, and `outputs`
writes it. Between two frames, a training step costs one append to a queue and one read of the clock.
"""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any, Literal

from reporting import Alert, Hook, Progress, Record, ReportingError, Rewind, Run

from .outputs import open_output
from .printer import Printer
from .state import ConsoleState

_FRAME_GAP = 0.25
_HOOKS_WAKE_EVERY = 0.8
_BUSY_FOR = 1.0  # seconds after a frame during which the training loop is expected to draw the next
_SLACK = 0.005  # a meter sends progress at the same period, but by its own clock
_LONGEST_QUEUE = 256
_SHORTEST_STALL = 2.0  # seconds; records may take most of that to arrive


class ConsoleHook(Hook):
    """Shows progress, epoch summaries, and the last and best values.

    `verbose` is 0 for silence, 1 for a live bar, 2 for a line a report. Where there is no live bar, a progress line
    comes each `interval` seconds. `stream` is where it writes. `metrics` are names or patterns, such as `Valid/*`, of
    the only metrics to show.
    """

    inline = True
    resume_from = "now"
    takes_media = True

    def __init__(
        self,
        run: Run,
        verbose: Literal[0, 1, 2] = 1,
        interval: float = 30.0,
        stream: Literal["stdout", "stderr"] = "stdout",
        metrics: list[str] | None = None,
    ) -> None:
        if not interval > 0:
            raise ReportingError(f"interval must be a number of seconds above 0, not {interval}.")
        self.wake_every = None if verbose == 2 else _HOOKS_WAKE_EVERY  # verbose=2 keeps its order with prints
        self._is_silent = not verbose or getattr(sys, stream) is None
        if self._is_silent:
            return
        self._run = run
        self._output = open_output(getattr(sys, stream), live=verbose == 1)
        self._printer = Printer(run, self._output, metrics or [], every_report=verbose == 2)
        self._state = ConsoleState(run, self._printer)
        self._period = self._remind_after = _FRAME_GAP if self._output.live else interval
        self._queue: deque[Record] = deque()
        self._due = self._drawn_at = -math.inf  # until `_due`, a Train STEP is only queued
        self._updated_at = monotonic()
        self._unshown = False
        self._ended = threading.Event()
        threading.Thread(target=self._draw_during_pauses, name="reporting-console-idle", daemon=True).start()

    def steps(self, records: list[Record]) -> None:
        if self._is_silent:
            return
        self._queue += records
        is_one_step = len(records) == 1 and records[0].phase == "Train" and records[0].tick_type == "STEP"
        if not is_one_step or len(self._queue) >= _LONGEST_QUEUE or monotonic() >= self._due:
            self._update_in_order(self._after_steps)

    def progress(self, progress: Progress) -> None:
        self._update_in_order(lambda: self._take_progress(progress))

    def note(self, facts: dict[str, Any]) -> None:
        self._update_in_order(lambda: self._printer.note(facts))

    def update_params(self, params: dict[str, Any]) -> None:
        self._update_in_order(lambda: self._printer.params())

    def alert(self, alert: Alert) -> None:
        self._update_in_order(lambda: self._printer.alert(alert))

    def rewind(self, rewind: Rewind) -> None:
        self._update_in_order(lambda: self._state.rewind(rewind))

    def done(self, status: str) -> None:
        self._update_in_order(lambda: self._end(status))

    def _update_in_order(self, update: Callable[[], None]) -> None:
        """Call `update` under the stream's lock, after taking in the queued records."""
        if not self._is_silent:
            with self._output.stream.lock:
                self._drain()
                self._unshown, self._updated_at = True, monotonic()
                update()

    def _after_steps(self) -> None:
        if self._state.passes and not self._printer.every_report:
            self._due = monotonic() + self._period  # the meter's progress follows, and is drawn
        elif monotonic() >= self._due:
            self._draw()

    def _take_progress(self, progress: Progress) -> None:
        self._state.progress(progress)
        # In a log, the summary that follows says more than a line about a pass's start or end.
        worth_it = self._output.live or progress.stage == "running"
        if worth_it and monotonic() >= self._drawn_at + self._period - _SLACK:
            self._draw()

    def _end(self, status: str) -> None:
        self._ended.set()
        try:
            self._state.done(status)
        finally:
            self._output.draw([])
            self._output.stream.close()

    def _drain(self) -> None:
        if self._queue:
            self._state.add([self._queue.popleft() for _ in range(len(self._queue))])
            self._unshown, self._updated_at = True, monotonic()

    def _draw(self) -> None:
        now, every_report = monotonic(), self._printer.every_report
        self._unshown, self._remind_after = False, self._period
        if not (every_report and now < self._output.printed_at + self._period) and self._state.show():
            self._drawn_at = now
            self._due = -math.inf if every_report else now + self._period

    def _draw_during_pauses(self) -> None:
        """The idle thread. The hook's methods draw frames; when reports pause, this draws what is still unshown."""
        wait = _FRAME_GAP
        try:
            while not self._ended.wait(wait):
                if self._output.live and monotonic() < self._drawn_at + _BUSY_FOR and not self._output.erased:
                    wait = -monotonic() % _HOOKS_WAKE_EVERY  # waking takes the GIL, so wake when the hooks do
                    continue
                wait = _FRAME_GAP
                with self._output.stream.lock:
                    self._draw_if_idle()
        except Exception as error:
            self._run.warn(f"the console now draws only when something is reported ({error!r}).")

    def _draw_if_idle(self) -> None:
        self._drain()
        output, now = self._output, monotonic()
        in_programs_line = not output.live and output.stream.last_character != "\n"
        if self._ended.is_set() or now < self._drawn_at + self._period or in_programs_line:
            return
        quiet = now - self._updated_at
        if self._unshown or output.erased:
            self._draw()
        elif not output.live and not self._printer.first_heading and quiet >= max(self._remind_after, _SHORTEST_STALL):
            self._remind_after = 2 * quiet  # remind of a stall at doubling intervals
            output.print([f"No report for {output.style.duration(quiet)}"])
