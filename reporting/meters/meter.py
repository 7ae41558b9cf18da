"""Averages and times a loop, and reports when a report is due."""

import math
import time
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from ..records import TRAIN_STEP, Progress, Tick
from ..values import plain_tick
from .stopwatch import Stopwatch
from .totals import Totals
from .training import Training
from .window import Window

_PROGRESS_EVERY = 0.1
_LOSS_NAMES = ("loss", "avg_loss")


class Meter:
    """Made by `Reporter.meter` and `Reporter.epoch`, and used in a `with` block by one thread."""

    _show_at: float

    def __init__(self, training: Training, phase: str, total: Any, every: Any, perplexity: bool | str) -> None:
        self.phase = phase
        self._training = training
        self._total = self._whole("total", total, 0)
        self._every = self._whole("every", every, 1) or 1
        self._loss_names = (perplexity,) if isinstance(perplexity, str) else _LOSS_NAMES if perplexity else ()
        self._is_epoch = False
        self._epoch: Tick | None = None
        self._epochs: int | None = None
        self._start()

    def __enter__(self) -> "Meter":
        self._start()
        training = self._training
        if self.phase == "Train":
            training.count()
        else:
            for outer in training.open:
                if outer.phase == "Train":
                    outer._stopwatch.pause()
        training.open.append(self)
        self._show("start")
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        training = self._training
        try:
            self._leave(completed=error is None)
        except Exception:
            if error is None:  # a strict reporter's error must not take the place of the program's own
                raise
        finally:
            if self in training.open:
                training.open.remove(self)
            if all(meter.phase == "Train" for meter in training.open):
                for outer in training.open:
                    outer._stopwatch.resume()

    def update(
        self, metrics: Mapping[str, Any], *, samples: Any = 1, tokens: Any = None, weight: Any = None, updates: int = 1
    ) -> None:
        """Add a batch's means, weighted by `weight`, else by `samples`. `updates=0` only accumulates gradients."""
        self._window.add(metrics, samples, tokens, weight)
        self._count += 1
        now = self._stopwatch.lap()
        if type(updates) is not int or updates < 0:
            updates = self._whole("updates", int(updates) if updates in (True, False) else updates, 0) or 0
        self._updates += updates
        if self.phase == "Train" and updates:
            training = self._training
            training.updates = training.count() + updates
            if self._updates - self._reported_updates >= self._every:
                self._report_step()
        if now >= self._show_at:
            self._show_at = now + _PROGRESS_EVERY
            self._show("running")

    def set(self, metrics: Mapping[str, Any]) -> None:
        """Hold values that must not be averaged, such as a learning rate or an F1 score. Each report has the latest."""
        self._window.fix(metrics)
        self._newly_set = True

    @property
    def metrics(self) -> dict[str, Any]:
        """The means over the pass so far, and what was `set`. This reads any tensors."""
        self._window.settle()
        return self._metrics_of(self._so_far())

    def _make_epoch(self, n: Tick | None, epochs: Any) -> None:
        self._is_epoch, self._epoch, self._epochs = True, n, self._whole("epochs", epochs, 0)

    def _start(self) -> None:
        self._window = Window(self._training.warnings)
        self._reported = Totals()
        self._stopwatch = Stopwatch()
        self._started = time.time()
        self._count = self._updates = self._reported_updates = 0
        self._reported_at = self._show_at = 0.0
        self._newly_set = False

    def _forget_window(self) -> None:
        """After a rewind, the batches since the last report are of no checkpoint's past."""
        self._window.take()
        self._reported_updates, self._reported_at = self._updates, self._stopwatch.elapsed()

    def _report_step(self) -> None:
        totals = self._window.take()  # waits for the device, so the clock is read after it
        elapsed = self._stopwatch.elapsed()
        rates = totals.rates(self._updates - self._reported_updates, elapsed - self._reported_at)
        self._reported_updates, self._reported_at, self._newly_set = self._updates, elapsed, False
        for key in self._reported.merge(totals):
            self._window.warn_unfit(key)
        metrics = self._metrics_of(totals)
        metrics.update((key, rate) for key, rate in rates.items() if key not in metrics)
        updates = self._training.count()
        self._training.report(metrics, updates, TRAIN_STEP, updates)

    def _leave(self, completed: bool) -> None:
        training = self._training
        self._window.settle()
        seconds = self._stopwatch.elapsed()
        try:
            # Batches after the last update have no tick of their own; they count in the pass's means.
            if self.phase == "Train" and self._updates > self._reported_updates:
                self._report_step()
            elif self.phase == "Train" and self._newly_set and not self._is_epoch:
                training.report(dict(self._window.fixed), training.count(), TRAIN_STEP, training.count())
        finally:
            self._show("end", completed)
        if self._is_epoch and completed:
            metrics = self.metrics
            metrics.setdefault("epoch_time", seconds)
            training.report(metrics, self._epoch, (self.phase, "EPOCH"), training.updates)

    def _so_far(self) -> Totals:
        totals = Totals()
        totals.merge(self._reported)
        for key in totals.merge(self._window.totals):
            self._window.warn_unfit(key)
        return totals

    def _metrics_of(self, totals: Totals) -> dict[str, Any]:
        return {**self._means_of(totals), **self._window.fixed}

    def _means_of(self, totals: Totals) -> dict[str, Any]:
        means = totals.means()
        loss = next((means[name] for name in self._loss_names if type(means.get(name)) is float), None)
        if loss is not None:
            means["perplexity"] = perplexity_of(loss)
        elif self._loss_names and means:
            self._training.warnings.once(
                f"perplexity needs a metric named '{self._loss_names[0]}'. Name another, as in perplexity='nll'."
            )
        return means

    def _show(self, stage: str, completed: bool = False) -> None:
        totals, elapsed = self._so_far(), self._stopwatch.elapsed()
        # Batches whose tensors are unread have no counts yet, so the rates are those of the last report.
        known = (self._reported_updates, self._reported_at) if self._window.has_unread else (self._updates, elapsed)
        progress = Progress(
            stage=stage,
            phase=self.phase,
            epoch=self._epoch,
            epochs=self._epochs,
            count=self._count,
            total=self._total,
            started=self._started,
            elapsed=elapsed,
            latest={**self._window.latest, **self._window.fixed},
            means=self._means_of(totals),
            rates=(self._reported if self._window.has_unread else totals).rates(*known) if self._count else {},
            completed=completed,
        )
        self._training.show(progress)

    def _whole(self, name: str, value: Any, least: int) -> int | None:
        number = None if value is None else plain_tick(value)
        if value is not None and (type(number) is not int or number < least):
            self._training.warnings.once(f"a meter's {name} must be a whole number from {least}; this one is ignored.")
            return None
        return None if number is None else int(number)


def perplexity_of(loss: float) -> float:
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf
