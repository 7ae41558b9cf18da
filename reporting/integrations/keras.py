"""A callback for Keras 3, on any backend."""

import math
import threading
from collections import deque
from contextlib import suppress
from typing import Any

import keras

from ..errors import ReportingError
from ..reporter import Reporter
from ._lazy_reporter import LazyReporter
from ._pass_timer import PassTimer

__all__ = ["ReportingCallback"]

_LOCK = threading.RLock()  # not an attribute, since tuners copy a callback for each trial


class ReportingCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Reports `fit` and `evaluate`, to `reporter` or to one built from the arguments.

    A Train STEP is made every `every` updates. It holds what Keras's own bar shows: the means over the epoch so far.
    """

    async_safe = (
        True  # Keras then hands over a batch's logs on other threads, and the loop need not wait for the device
    )

    def __init__(self, reporter: Reporter | None = None, *, every: int = 1, **reporter_arguments: Any) -> None:
        super().__init__()
        if isinstance(every, bool) or not isinstance(every, int) or every < 1:
            raise ReportingError(f"every must be a whole number of updates from 1, not {every!r}.")
        self._link = LazyReporter("ReportingCallback", reporter, reporter_arguments)
        self._every = every
        self._training: PassTimer | None = None
        self._evaluating: PassTimer | None = None
        self._begun: deque[int] = deque()  # the batches whose logs are due, in order
        self._early: dict[int, Any] = {}  # logs that have overtaken an earlier batch's
        self._starting = self._has_trained = False
        self._epoch = self._updates = self._reported = self._batches = 0  # as of the epoch's start
        self._accumulation = 1

    @property
    def reporter(self) -> Reporter:
        """One that is built here stays open for `evaluate`, until its `done` or the program's end."""
        return self._link.open()

    def set_params(self, params: Any) -> None:
        """Keras calls this for each `fit` and `evaluate`, and says nothing when an exception ends one."""
        super().set_params(params)
        for bar in filter(None, (self._evaluating, self._training)):
            bar.end(completed=False)
        self._training = self._evaluating = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._starting = True  # the first epoch tells where training stands, once a backup has been restored

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._batches = self._optimizer_batches()
        if self._starting:
            self._start(epoch)
        self._epoch = epoch + 1
        self._begun.clear()
        self._early.clear()
        self._training = PassTimer(
            self.reporter, "Train", self._epoch, self.params.get("steps"), self.params.get("epochs")
        )

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._begun.append(batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        with _LOCK:
            self._early[batch] = logs
            # With steps_per_execution, one call stands for several batches: it begins with one and ends with another.
            span = getattr(self._model, "steps_per_execution", 1) or 1
            while self._begun and self._early and (last := min(self._early)) < self._begun[0] + span:
                self._begun.popleft()
                self._report_batch(last, self._early.pop(last) or {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        bar, self._training = self._training, None
        if bar is None:
            return
        bar.pause()
        reporter, logs = self.reporter, dict(logs or {})
        self._updates = self._updates_after(max(0, self._optimizer_batches() - self._batches) or bar.count)
        reporter.updates = self._updates
        if self._updates > self._reported:
            self._reported = self._updates
            reporter.step(bar.means, self._updates)
        valid = {key[4:]: logs.pop(key) for key in list(logs) if str(key).startswith("val_")}
        logs.setdefault("epoch_time", bar.end())
        reporter.step(logs, self._epoch, "Train", "EPOCH")
        self._report_evaluation(valid, "Valid")

    def on_train_end(self, logs: Any = None) -> None:
        self._link.flush()

    def on_test_begin(self, logs: Any = None) -> None:
        if self._training:
            self._training.pause()
            self._evaluating = PassTimer(self.reporter, "Valid", self._epoch, None, self.params.get("epochs"))
        else:
            self._link.params = self._link.params or self._hyperparameters()
            self._evaluating = PassTimer(self.reporter, "Test", None, self.params.get("steps"))

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        with _LOCK:
            if (bar := self._evaluating) and (count := self._clipped(batch, not self._training)) > bar.count:
                bar.means = dict(logs or {})
                bar.advance(count - bar.count)

    def on_test_end(self, logs: Any = None) -> None:
        if self._evaluating:
            self._evaluating.pause()
        if not self._training:  # else it is reported with the epoch, whose logs other callbacks may add to
            self._report_evaluation(dict(logs or {}), "Test")
            self._link.flush()

    def _report_evaluation(self, metrics: dict[str, Any], phase: str) -> None:
        bar, self._evaluating = self._evaluating, None
        if bar is not None:
            metrics.setdefault("epoch_time", bar.end())
        if metrics:
            self.reporter.step(metrics, self._epoch, phase, "EPOCH")

    def _start(self, epoch: int) -> None:
        model, link = self.model, self._link
        link.params = self._hyperparameters()
        self._accumulation = getattr(self._optimizer(), "gradient_accumulation_steps", None) or 1
        updates = self._batches // self._accumulation
        reporter = link.open(resuming=bool(epoch or updates))
        if epoch:  # Keras goes on from the start of an epoch, wherever its checkpoint was made
            reporter.rewind(epoch=epoch)
        elif reporter.run.resumed and not self._has_trained:
            reporter.rewind(updates)
        # A later `fit` goes on counting, also with a new optimizer.
        self._updates = self._reported = reporter.updates or updates
        self._starting, self._has_trained = False, True
        if model.built:
            reporter.note(
                trainable_parameters=sum(math.prod(weight.shape) for weight in model.trainable_weights),
                total_parameters=model.count_params(),
            )

    def _report_batch(self, batch: int, logs: Any) -> None:
        if (bar := self._training) is None:
            return
        bar.means = dict(logs)
        bar.advance(self._clipped(batch, True) - bar.count)
        updates = self.reporter.updates = self._updates_after(bar.count)
        if updates - self._reported >= self._every:
            self._reported = updates
            self.reporter.step(bar.means, updates)

    def _clipped(self, batch: int, steps_apply: bool) -> int:
        """The count of batches up to this one. With steps_per_execution, Keras numbers an epoch's last too high."""
        return int(min(batch + 1, (steps_apply and self.params.get("steps")) or math.inf))

    def _updates_after(self, batches: int) -> int:
        return self._updates + (self._batches % self._accumulation + batches) // self._accumulation

    def _optimizer(self) -> Any:
        optimizer = getattr(self.model, "optimizer", None)
        return getattr(optimizer, "inner_optimizer", optimizer)

    def _optimizer_batches(self) -> int:
        """0 for a model that steps optimizers of its own. The public `iterations` drops accumulated batches."""
        try:
            return int(keras.ops.convert_to_numpy(self._optimizer()._iterations))
        except Exception:
            return 0

    def _hyperparameters(self) -> dict[str, Any]:
        params: dict[str, Any] = {}
        with suppress(Exception):  # a model need not be compiled with one
            optimizer = self._optimizer()
            # Keras numbers the names of a process's objects, and that must not change the config's sha1.
            params["optimizer"] = {**optimizer.get_config(), "name": type(optimizer).__name__}
        return params
