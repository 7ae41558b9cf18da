"""Times an epoch or evaluation that a trainer runs, and sends its progress to the hooks."""

import time
from typing import Any

from .._os.clock import progress_wait
from .._text.messages import Warnings
from .._values.metrics import plain_metrics
from ..meters.stopwatch import Stopwatch
from ..records import Progress, Tick
from ..reporter import Reporter


class PassTimer:
    """Moves the console's bar through one epoch or evaluation. Unlike a meter, it averages and reports nothing.

    Args:
        reporter: The reporter whose hooks get the progress.
        phase: Such as "Train" or "Valid".
        epoch: The epoch's number, or None.
        total: How many batches there will be. Anything but a count, such as None or inf, means unknown.
        epochs: How many epochs there will be, likewise.
        head_start: The seconds that the epoch or evaluation has taken already.

    Attributes:
        count: The batches so far.
        latest, means: The metrics to show on the bar, for the adapter to fill: the newest values, and running means.
    """

    def __init__(
        self, reporter: Reporter, phase: str, epoch: Tick | None, total: Any, epochs: Any = None, head_start: float = 0
    ) -> None:
        self.count = 0
        self.latest: dict[str, Any] = {}
        self.means: dict[str, Any] = {}
        self._reporter, self._phase, self._epoch = reporter, phase, epoch
        self._total, self._epochs = (n if type(n) is int and n >= 0 else None for n in (total, epochs))
        self._started = time.time() - head_start
        self._stopwatch = Stopwatch(head_start)
        self._warnings = Warnings()
        self._show_at = 0.0
        self._ended = False
        self._show("start")

    def advance(self, count: int = 1) -> None:
        """Note that `count` more batches are done."""
        self.count += count
        if (now := self._stopwatch.lap()) >= self._show_at:
            self._show_at = now + progress_wait(self._stopwatch.elapsed())
            self._show("running")

    def pause(self, since_last_batch: bool = False) -> float:
        """Stop the clock for an evaluation, now or `since_last_batch`, and return how long it has been stopped."""
        seconds = self._stopwatch.pause(since_last_batch)
        if not self._ended:
            self._show("running")  # the bar stands still from here, and should do so at its true count
        return seconds

    def resume(self) -> None:
        """Let the clock run again."""
        if not self._ended:
            self._stopwatch.resume()

    def end(self, completed: bool = True) -> float:
        """Stop the clock, and return the seconds taken. Unless the loop was `completed`, the bar keeps its means."""
        if not self._ended:
            self._ended = True
            self._stopwatch.pause()
            if completed:  # a record follows, with the trainer's own figures
                self.means = {}
            self._show("end", completed)
        return self._stopwatch.elapsed()

    def _show(self, stage: str, completed: bool = False) -> None:
        latest, means = (plain_metrics(metrics, self._warnings, {}) or {} for metrics in (self.latest, self.means))
        progress = Progress(
            stage, self._phase, self._epoch, self._epochs, self.count, self._total, self._started,
            self._stopwatch.elapsed(), latest, means, {}, completed,
        )  # fmt: skip
        self._reporter.show_progress(progress)
