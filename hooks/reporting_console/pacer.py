"""Decides when to draw. Between two frames, a training step costs a queue's append and a look at the clock."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from reporting import Progress, Record, Run

from .narrator import Narrator
from .screens import Screen

BATCH_EVERY = 0.8  # for Train STEPs: a batch and its frame take about a millisecond from the loop
_IDLE_CHECK = 0.25
_BUSY_FOR = 1.0  # after a frame, while the next is still to be expected from the hook's own calls
_SLACK = 0.005  # a meter keeps the same period by its own clock
_LONGEST_QUEUE = 256
_SHORTEST_STALL = 2.0  # records may be on their way for most of that


class Pacer:
    """The hook's own calls draw when a frame is due. A thread draws what is left unshown when the calls pause."""

    def __init__(self, run: Run, screen: Screen, narrator: Narrator, interval: float) -> None:
        self.narrator = narrator
        self._run = run
        self._screen = screen
        self._period = screen.period or interval
        self._queue: deque[Record] = deque()
        self._due = 0.0  # when a record next gets more than a place in the queue
        self._drawn_at = float("-inf")
        self._news_at = monotonic()
        self._unshown = False
        self._remind_after = self._period
        self._ended = threading.Event()
        threading.Thread(target=self._watch, name="reporting-console-idle", daemon=True).start()

    def steps(self, records: list[Record]) -> None:
        queue = self._queue
        queue += records
        last = records[-1]
        if (
            last.phase != "Train"
            or last.tick_type != "STEP"
            or len(records) > 1
            or len(queue) >= _LONGEST_QUEUE
            or monotonic() >= self._due
        ):
            with self._screen.lock:
                self._drain()
                if self.narrator.passes and not self.narrator.line_a_report:
                    self._due = monotonic() + self._period  # the meter's progress follows, and is drawn
                elif monotonic() >= self._due:
                    self._draw()

    def progress(self, progress: Progress) -> None:
        with self._screen.lock:
            self._drain()
            self.narrator.progress(progress)
            self._unshown, self._news_at = True, monotonic()
            if self._news_at >= self._drawn_at + self._period - _SLACK and (progress.count or self._screen.period):
                self._draw()

    @contextmanager
    def turn(self) -> Iterator[Narrator]:
        """The narrator, once it has had the records that came before."""
        with self._screen.lock:
            self._drain()
            yield self.narrator
            self._unshown = True

    def done(self, status: str) -> None:
        self._ended.set()
        try:
            with self.turn() as narrator:
                narrator.done(status)
        finally:
            self._screen.close()

    def _drain(self) -> None:
        if queue := self._queue:
            self.narrator.records([queue.popleft() for _ in range(len(queue))])
            self._unshown, self._news_at = True, monotonic()

    def _draw(self, quiet: float = 0.0) -> None:
        narrator, screen, now = self.narrator, self._screen, monotonic()
        self._unshown = False
        if not quiet:
            self._remind_after = self._period
        if narrator.line_a_report and now < screen.said_at + self._period:
            return
        if narrator.show(quiet):
            self._drawn_at = now
            if not narrator.line_a_report:
                self._due = now + self._period

    def _watch(self) -> None:
        screen = self._screen
        wait = _IDLE_CHECK
        while not self._ended.wait(wait):
            if screen.period and monotonic() < self._drawn_at + _BUSY_FOR and not screen.wiped:
                wait = BATCH_EVERY - monotonic() % BATCH_EVERY  # a look takes the GIL, so it falls when the hooks wake
                continue
            wait = _IDLE_CHECK
            try:
                with screen.lock:
                    if not self._ended.is_set():
                        self._catch_up()
            except Exception as error:
                return self._run.warn(f"the console now draws only when something is reported ({error!r}).")
        return None

    def _catch_up(self) -> None:
        screen, now = self._screen, monotonic()
        self._drain()
        if now < self._drawn_at + self._period or (screen.output.mid_line and not screen.period):
            return
        if self._unshown or screen.wiped:
            self._draw()
        elif not screen.period and now >= self._news_at + max(self._remind_after, _SHORTEST_STALL):
            # A stalled job says so, ever more rarely.
            self._remind_after = 2 * (now - self._news_at)
            self._draw(quiet=now - self._news_at)
