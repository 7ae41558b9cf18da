"""Decides when to draw. Between two frames, a training step costs a queue's append and a look at the clock."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from reporting import Progress, Record, Run

from .printer import Printer
from .state import ConsoleState

_FRAME_GAP = 0.25
_HOOKS_WAKE_EVERY = 0.8
_BUSY_FOR = 1.0  # after a frame, while the next is still to be expected from the hook's own calls
_SLACK = 0.005  # a meter keeps the same period by its own clock
_LONGEST_QUEUE = 256
_SHORTEST_STALL = 2.0  # records may be on their way for most of that


class RedrawScheduler:
    """The hook's own calls draw when a frame is due. A thread draws what is left unshown when the calls pause."""

    def __init__(self, run: Run, state: ConsoleState, printer: Printer, interval: float) -> None:
        self._run = run
        self._state = state
        self._printer = printer
        self._output = printer.output
        self._period = self._remind_after = _FRAME_GAP if self._output.live else interval
        self._queue: deque[Record] = deque()
        self._due = self._drawn_at = -math.inf  # from `_due` on, a record gets more than a place in the queue
        self._news_at = monotonic()
        self._unshown = False
        self._ended = threading.Event()
        threading.Thread(target=self._watch_pauses, name="reporting-console-idle", daemon=True).start()

    def steps(self, records: list[Record]) -> None:
        self._queue += records
        is_one_step = len(records) == 1 and records[0].phase == "Train" and records[0].tick_type == "STEP"
        if is_one_step and len(self._queue) < _LONGEST_QUEUE and monotonic() < self._due:
            return
        with self.updating() as state:
            if state.passes and not self._printer.every_report:
                self._due = monotonic() + self._period  # the meter's progress follows, and is drawn
            elif monotonic() >= self._due:
                self._draw()

    def progress(self, progress: Progress) -> None:
        with self.updating() as state:
            state.progress(progress)
            # In a log, the summary that follows says more than a line about a pass's start or end.
            worth_it = self._output.live or progress.stage == "running"
            if worth_it and monotonic() >= self._drawn_at + self._period - _SLACK:
                self._draw()

    @contextmanager
    def updating(self) -> Iterator[ConsoleState]:
        """The state, once it has had the records that came before."""
        with self._output.stream.lock:
            self._drain()
            self._unshown, self._news_at = True, monotonic()
            yield self._state

    def done(self, status: str) -> None:
        self._ended.set()
        with self.updating() as state:
            try:
                state.done(status)
            finally:
                self._output.draw([])
                self._output.stream.close()

    def _drain(self) -> None:
        if self._queue:
            self._state.add([self._queue.popleft() for _ in range(len(self._queue))])
            self._unshown, self._news_at = True, monotonic()

    def _draw(self) -> None:
        now, every_report = monotonic(), self._printer.every_report
        self._unshown, self._remind_after = False, self._period
        if not (every_report and now < self._output.printed_at + self._period) and self._state.show():
            self._drawn_at = now
            self._due = -math.inf if every_report else now + self._period

    def _watch_pauses(self) -> None:
        wait = _FRAME_GAP
        try:
            while not self._ended.wait(wait):
                if self._output.live and monotonic() < self._drawn_at + _BUSY_FOR and not self._output.erased:
                    wait = -monotonic() % _HOOKS_WAKE_EVERY  # a look takes the GIL, so it falls when the hooks wake
                    continue
                wait = _FRAME_GAP
                with self._output.stream.lock:
                    self._catch_up()
        except Exception as error:
            self._run.warn(f"the console now draws only when something is reported ({error!r}).")

    def _catch_up(self) -> None:
        self._drain()
        output, now = self._output, monotonic()
        in_programs_line = not output.live and output.stream.last_character != "\n"
        if self._ended.is_set() or now < self._drawn_at + self._period or in_programs_line:
            return
        quiet = now - self._news_at
        if self._unshown or output.erased:
            self._draw()
        elif not output.live and not self._printer.first_heading and quiet >= max(self._remind_after, _SHORTEST_STALL):
            self._remind_after = 2 * quiet  # a stalled job says so, ever more rarely
            output.print([f"No report for {output.style.duration(quiet)}"])
