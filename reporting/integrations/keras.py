"""A callback for Keras 3, on any backend."""

import math
import threading
from collections import deque
from contextlib import suppress
from typing import Any

import keras

from reporting import Reporter, ReportingError
from reporting.adapters import LazyReporter, PassTimer

__all__ = ["ReportingCallback"]

_LOCK = threading.RLock()  # not an attribute, since tuners copy a callback for each trial


class ReportingCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Reports `fit` and `evaluate`, to `reporter` or to one built from `reporter_arguments`.

    A Train STEP is made every `every` updates. It holds what Keras's own bar shows: the means over the epoch so far.
    """

    # Keras then hands over a batch's logs on other threads, and the loop need not wait for the device.
    async_safe = True

    def __init__(self, reporter: Reporter | None = None, *, every: int = 1, **reporter_arguments: Any) -> None:
        super().__init__()
        if isinstance(every, bool) or not isinstance(every, int) or every < 1:
            raise ReportingError(f"every must be a whole number of updates from 1, not {every!r}.")
        self._lazy = LazyReporter("ReportingCallback", reporter, reporter_arguments)
        self._every = every
        self._train_timer: PassTimer | None = None
        self._eval_timer: PassTimer | None = None
        self._due_batches: deque[int] = deque()  # the batches whose logs are due, in order
        self._early_logs: dict[int, Any] = {}  # logs that have overtaken an earlier batch's
        self._starting = False
        self._epoch = self._updates = self._reported = self._batches = 0  # as of the epoch's start
        self._accumulation = 1
        self._earlier_epochs = 0  # of the model's earlier fits, where `initial_epoch` doesn't count them
        self._trained: Any = None  # the model of the last fit

    @property
    def reporter(self) -> Reporter:
        """One that is built here stays open for `evaluate`, until its `done` or the program's end."""
        return self._lazy.current()

    def set_params(self, params: Any) -> None:
        """Keras calls this for each `fit` and `evaluate`, and says nothing when an exception ends one."""
        super().set_params(params)
        for timer in filter(None, (self._eval_timer, self._train_timer)):
            timer.end(completed=False)
        self._train_timer = self._eval_timer = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._starting = True  # the first epoch tells where training stands, once a backup has been restored

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._batches = self._optimizer_batches()
        if self._starting:
            self._start(epoch)
        self._epoch = self._earlier_epochs + epoch + 1
        self._due_batches.clear()
        self._early_logs.clear()
        self._train_timer = PassTimer(self.reporter, "Train", self._epoch, self.params.get("steps"), self._last_epoch())

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._due_batches.append(batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        with _LOCK:
            self._early_logs[batch] = logs
            # With steps_per_execution, one call stands for several batches: it begins with one and ends with another.
            span = getattr(self._model, "steps_per_execution", 1) or 1
            while (
                self._due_batches and self._early_logs and (last := min(self._early_logs)) < self._due_batches[0] + span
            ):
                self._due_batches.popleft()
                self._report_batch(last, self._early_logs.pop(last) or {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        timer, self._train_timer = self._train_timer, None
        if timer is None:
            return
        timer.pause()
        reporter, logs = self.reporter, dict(logs or {})
        self._updates = self._updates_after(max(0, self._optimizer_batches() - self._batches) or timer.count)
        reporter.updates = self._updates
        if self._updates > self._reported:
            self._reported = self._updates
            reporter.step(timer.means, self._updates)
        valid = {key[4:]: logs.pop(key) for key in list(logs) if str(key).startswith("val_")}
        logs.setdefault("epoch_time", timer.end())
        reporter.step(logs, self._epoch, "Train", "EPOCH")
        self._report_evaluation(valid, "Valid")

    def on_train_end(self, logs: Any = None) -> None:
        if self._lazy.reporter is not None:
            self._lazy.reporter.is_cut_short = False
        self._lazy.flush()

    def on_test_begin(self, logs: Any = None) -> None:
        if self._train_timer:
            self._train_timer.pause()
            self._eval_timer = PassTimer(self.reporter, "Valid", self._epoch, None, self._last_epoch())
        else:
            if not self._lazy.params:
                self._lazy.add_params(self._hyperparameters())
            self._eval_timer = PassTimer(self._lazy.open(), "Test", None, self.params.get("steps"))

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        with _LOCK:
            if (timer := self._eval_timer) and (count := self._clipped(batch, not self._train_timer)) > timer.count:
                timer.means = dict(logs or {})
                timer.advance(count - timer.count)

    def on_test_end(self, logs: Any = None) -> None:
        if self._eval_timer:
            self._eval_timer.pause()
        if not self._train_timer:  # else it is reported with the epoch, whose logs other callbacks may add to
            self._report_evaluation(dict(logs or {}), "Test")
            self._lazy.flush()

    def _report_evaluation(self, metrics: dict[str, Any], phase: str) -> None:
        timer, self._eval_timer = self._eval_timer, None
        if timer is not None:
            metrics.setdefault("epoch_time", timer.end())
        if metrics:
            self.reporter.step(metrics, self._epoch, phase, "EPOCH")

    def _start(self, epoch: int) -> None:
        model, lazy = self.model, self._lazy
        is_same_model, self._trained = self._trained is model, model
        if not epoch and not is_same_model:
            lazy.next_run()
        self._earlier_epochs = self._epoch if is_same_model and lazy.has_trained and not epoch else 0
        if not lazy.has_trained:  # a later `fit` finds the learning rate where a schedule has left it
            lazy.add_params(self._hyperparameters())
        self._accumulation = getattr(self._optimizer(), "gradient_accumulation_steps", None) or 1
        updates = self._batches // self._accumulation
        reporter = lazy.open(resuming=bool(epoch or updates))
        is_retry = lazy.owns and reporter.is_cut_short and not is_same_model
        if epoch:  # Keras goes on from the start of an epoch, wherever its checkpoint was made
            reporter.rewind(epoch=epoch)
        elif (reporter.run.resumed and not lazy.has_trained) or is_retry:
            reporter.rewind(updates)
        # A later `fit` goes on counting, also with a new optimizer.
        self._updates = self._reported = reporter.updates or updates
        self._starting, lazy.has_trained, reporter.is_cut_short = False, True, True
        if model.built:
            reporter.note(
                trainable_parameters=sum(math.prod(weight.shape) for weight in model.trainable_weights),
                total_parameters=model.count_params(),
            )

    def _report_batch(self, batch: int, logs: Any) -> None:
        if (timer := self._train_timer) is None:
            return
        timer.means = dict(logs)
        timer.advance(self._clipped(batch, True) - timer.count)
        updates = self.reporter.updates = self._updates_after(timer.count)
        if updates - self._reported >= self._every:
            self._reported = updates
            self.reporter.step(timer.means, updates)

    def _last_epoch(self) -> int | None:
        epochs = self.params.get("epochs")
        return self._earlier_epochs + epochs if isinstance(epochs, int) else None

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
