"""A callback for Keras 3, on any backend."""

import functools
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


@functools.cache
def _jitted_stack() -> Any:
    """`stack` under jit: one dispatch, where plain JAX makes one for each item."""
    import jax

    return jax.jit(jax.numpy.stack)


class _IntervalMeans:
    """Keras logs running means over the epoch. With the weight behind each, they give the means between two logs."""

    def __init__(self) -> None:
        self._counts: dict[str, Any] = {}  # by the name in the logs, the variable with a mean's weight
        self._others: set[str] = set()  # metrics such as AUC, whose value for an interval can't be had
        self._places: list[int] | None = None  # the indexes of those variables among the model's
        self._sums: dict[str, tuple[float, float]] = {}  # the total and the weight at the last log

    def weights(self, model: Any) -> Any:
        """A copy of each running mean's weight (its count), which stays on the device."""
        model = getattr(model, "module", model)  # under torch's DistributedDataParallel
        if self._places is None:
            self._places = self._find_means(model)
        # JAX keeps the values apart from the model, and handing them all back at each batch would slow the loop.
        state = None if getattr(model, "_jax_state_synced", True) else getattr(model, "_jax_state", None)
        counts = [state["metrics_variables"][n] for n in self._places] if state else list(self._counts.values())
        return (_jitted_stack() if state else keras.ops.stack)(counts) if counts else ()

    def since_last(self, logs: dict[str, Any], weights: Any) -> dict[str, Any]:
        metrics = {name: value for name, value in logs.items() if name not in self._others}
        for name, weight in zip(self._counts, keras.ops.convert_to_numpy(weights).tolist(), strict=False):
            if weight and isinstance(metrics.get(name), float):  # else a train_step of its own has logged this name
                last_total, last_weight = self._sums.get(name, (0.0, 0.0))
                total, _ = self._sums[name] = metrics.pop(name) * weight, weight
                if weight > last_weight:
                    metrics[name] = (total - last_total) / (weight - last_weight)
        return metrics

    def _find_means(self, model: Any) -> list[int]:
        getattr(model, "state_sync", getattr(model, "jax_state_sync", lambda: None))()
        for metric in model.metrics:
            with suppress(ValueError):  # it is not built
                names = list(result) if isinstance(result := metric.result(), dict) else [metric.name]
                parts = getattr(metric, "metrics", None) or [metric]  # those given to `compile` are one metric
                for name, part in zip(names, parts if len(parts) == len(names) else [None] * len(names), strict=True):
                    if part is not None and type(part).result is keras.metrics.Mean.result:
                        self._counts[name] = part.count
                    else:
                        self._others.add(name)
        places = {id(variable): n for n, variable in enumerate(model.metrics_variables)}
        return [places[id(count)] for count in self._counts.values()]


class ReportingCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Reports `fit` and `evaluate`, to `reporter` or to one built from `reporter_arguments`.

    A Train STEP is made every `every` updates. It holds the means over the batches since the last.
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
        self._intervals = _IntervalMeans()
        self._due_steps: deque[tuple[int, int, Any]] = deque()  # each one's count of batches, tick and weights
        self._logs: dict[int, Any] = {}  # by count of batches, since the last STEP
        self._last_weights: Any = None  # the epoch's last weights, taken before its evaluation resets them
        self._fit_thread = 0
        self._starting = False
        self._epoch = self._updates = self._reported = self._batches = 0  # as of the epoch's start
        self._accumulation = 1
        self._earlier_epochs = 0  # of the model's earlier fits, where `initial_epoch` doesn't count them
        self._last_model: Any = None  # the model of the last fit

    @property
    def reporter(self) -> Reporter:
        """The Reporter. One that is built here stays open for `evaluate`, until its `done` or the program's end."""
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
        self._intervals, self._last_weights, self._fit_thread = _IntervalMeans(), None, threading.get_ident()
        self._due_steps.clear()
        self._logs.clear()
        self._train_timer = PassTimer(self.reporter, "Train", self._epoch, self.params.get("steps"), self._last_epoch())

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._count_batches(batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        count = self._batch_count(batch, True)
        if threading.get_ident() == self._fit_thread:  # else the model is further on by now
            self._count_batches(count)
        with _LOCK:
            self._logs[count] = logs = dict(logs or {})
            if self._train_timer:
                self._train_timer.means = logs
            self._report_steps()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (timer := self._train_timer) is None:
            return
        timer.pause()
        reporter, logs, count = self.reporter, dict(logs or {}), max((timer.count, *self._logs))
        timer.count, self._train_timer = count, None
        self._updates = self._updates_after(max(0, self._optimizer_batches() - self._batches) or count)
        reporter.updates = self._updates
        if self._updates > self._reported:
            self._reported = self._updates
            weights = self._intervals.weights(self._model) if self._last_weights is None else self._last_weights
            self._due_steps.append((count, self._updates, weights))
        self._report_steps()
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
            self._last_weights = self._intervals.weights(self._model)
            self._eval_timer = PassTimer(self.reporter, "Valid", self._epoch, None, self._last_epoch())
        else:
            if not self._lazy.params:
                self._lazy.add_params(self._hyperparameters())
            self._eval_timer = PassTimer(self._lazy.open(), "Test", None, self.params.get("steps"))

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        with _LOCK:
            if (timer := self._eval_timer) and (count := self._batch_count(batch, not self._train_timer)) > timer.count:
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
        is_same_model, self._last_model = self._last_model is model, model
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

    def _count_batches(self, count: int) -> None:
        """Note that the model has had `count` batches of the epoch, and queue a STEP if due. On the loop's thread."""
        if (timer := self._train_timer) is None or count <= timer.count:
            return
        timer.advance(count - timer.count)
        updates = self.reporter.updates = self._updates_after(count)
        if updates - self._reported >= self._every:
            self._reported = updates
            self._due_steps.append((count, updates, self._intervals.weights(self._model)))

    def _report_steps(self) -> None:
        """Report the queued STEPs whose logs have come, in order. One batch's logs may overtake another's."""
        while self._due_steps and self._due_steps[0][0] in self._logs:
            count, tick, weights = self._due_steps.popleft()
            metrics = self._intervals.since_last(self._logs[count], weights)
            self._logs = {later: logs for later, logs in self._logs.items() if later > count}
            self.reporter.step(metrics, tick, "Train")

    def _last_epoch(self) -> int | None:
        epochs = self.params.get("epochs")
        return self._earlier_epochs + epochs if isinstance(epochs, int) else None

    def _batch_count(self, batch: int, steps_apply: bool) -> int:
        """The count of batches up to this one. With steps_per_execution, Keras numbers an epoch's last too high."""
        return int(min(batch + 1, (steps_apply and self.params.get("steps")) or math.inf))

    def _updates_after(self, batches: int) -> int:
        return self._updates + (self._batches % self._accumulation + batches) // self._accumulation

    def _optimizer(self) -> Any:
        optimizer = getattr(self.model, "optimizer", None)
        return getattr(optimizer, "inner_optimizer", optimizer)

    def _optimizer_batches(self) -> int:
        """The optimizer's batch count, or 0 if the model steps its own. The public `iterations` omits accumulation."""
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
