"""Times a pass that a trainer runs, and tells hooks of its progress. Unlike a meter, it averages nothing."""

import time
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from .._os.clock import progress_wait
from .._values.metrics import plain_metrics
from ..records import Progress, Tick
from ..reporter import Reporter


class PassTimer:
    def __init__(
        self, reporter: Reporter, phase: str, epoch: Tick | None, total: Any, epochs: Any = None, head_start: float = 0
    ) -> None:
        """A `total` or `epochs` that is no count, such as inf or -1, is unknown. `head_start` is time already spent."""
        self.epoch = epoch
        self.count = 0
        self.latest: dict[str, Any] = {}
        self.means: dict[str, Any] = {}
        self._reporter, self._phase = reporter, phase
        self._total, self._epochs = _count(total), _count(epochs)
        self._started = time.time() - head_start
        self._advanced_at = perf_counter()
        self._start = self._advanced_at - head_start
        self._paused_at: float | None = None
        self._show_at = 0.0
        self._ended = False
        self._show("start")

    @property
    def seconds(self) -> float:
        """The time so far, less pauses."""
        return (perf_counter() if self._paused_at is None else self._paused_at) - self._start

    def advance(self, count: int = 1) -> None:
        self.count += count
        self._advanced_at = now = perf_counter()
        if now >= self._show_at:
            self._show_at = now + progress_wait(self.seconds)
            self._show("running")

    def pause(self, since_last_batch: bool = False) -> float:
        """Stop the clock for an evaluation, and return for how long it has been stopped."""
        now = perf_counter()
        if self._paused_at is None:
            self._paused_at = self._advanced_at if since_last_batch else now
            if not self._ended:
                self._show("running")  # the bar stands still from here, and should do so at its true count
        return now - self._paused_at

    def resume(self) -> None:
        if self._paused_at is not None and not self._ended:
            self._advanced_at = perf_counter()
            self._start += self._advanced_at - self._paused_at
            self._paused_at = None

    def end(self, completed: bool = True) -> float:
        """Stop for good, and return the time taken."""
        if not self._ended:
            self._ended = True
            self.pause()
            if completed:  # a record follows, with the trainer's own figures
                self.means = {}
            self._show("end", completed)
        return self.seconds

    def _show(self, stage: str, completed: bool = False) -> None:
        progress = Progress(
            stage=stage,
            phase=self._phase,
            epoch=self.epoch,
            epochs=self._epochs,
            count=self.count,
            total=self._total,
            started=self._started,
            elapsed=self.seconds,
            latest=self._plain(self.latest),
            means=self._plain(self.means),
            rates={},
            completed=completed,
        )
        self._reporter.show_progress(progress)

    def _plain(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        return plain_metrics(metrics, self._reporter._recorder.warnings) or {}


def _count(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None
