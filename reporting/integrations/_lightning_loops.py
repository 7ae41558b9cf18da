"""Follows a Lightning Trainer's loops, since what it hands a logger names neither the phase nor the kind of tick."""

import re
from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Callback

from .._values.phases import by_phase
from ..reporter import Reporter
from ._lazy_reporter import LazyReporter
from ._pass_timer import PassTimer

# What Lightning appends to a name that is logged both on_step and on_epoch.
_FORK = re.compile(r"(?<!\bper)(?<!_per)(?<!global)_(step|epoch)(?=$|/dataloader_idx_)")


class Loops(Callback):  # type: ignore[misc]
    def __init__(self, link: LazyReporter) -> None:
        self.trainer: Any = None
        self._link = link
        self._training: PassTimer | None = None
        self._evaluating: PassTimer | None = None
        self._update = 0  # the one under way: a learning rate is logged before its update is counted
        self._passed = False  # whether the innermost pass has had its last batch
        self._time: dict[str, float] = {}  # that pass's, until a record has taken it
        self._ended_epoch = 0
        self._resumed_at: int | None = None

    def attach(self, trainer: Any) -> None:
        self.trainer = trainer
        if self not in trainer.callbacks:
            trainer.callbacks.insert(0, self)  # first, so that what other callbacks log is placed rightly

    def abandon(self) -> None:
        for bar in filter(None, (self._evaluating, self._training)):
            bar.end(completed=False)
        self._training = self._evaluating = None
        self._passed, self._time = False, {}

    def report(self, metrics: Mapping[str, Any], step: int | None) -> None:
        trainer, reporter = self.trainer, self._open()
        own = "Test" if trainer.testing else "Valid" if trainer.validating or trainer.sanity_checking else "Train"
        fitting = trainer.state.fn == "fit"
        if fitting:
            reporter.updates = trainer.global_step
        metrics = _unforked(metrics)
        in_batch = own != "Train" and not self._passed
        if not in_batch and step not in (None, getattr(trainer.fit_loop.epoch_loop, "_batches_that_stepped", step)):
            metrics.setdefault("step", step)  # the program's own count
        if self._passed and metrics.get("epoch") == trainer.current_epoch:
            del metrics["epoch"]  # it counts from 0, and would contradict the tick
        phases = by_phase(metrics, own)
        if self._time:
            phases[own], self._time = {**self._time, **phases.get(own, {})}, {}
        for phase, named in phases.items():
            if in_batch:
                reporter.step(named, step, phase, "BATCH")
            elif self._passed and not (fitting and own == "Valid" and _validates_within_epochs(trainer)):
                reporter.step(named, trainer.current_epoch + fitting, phase, "EPOCH")
            elif len(phases) == 1 or named.keys() != {"epoch"}:
                reporter.step(named, max(trainer.global_step, self._update), phase, "STEP")
        if not self._passed and (bar := self._evaluating or self._training):
            bar.latest.update((key, value) for key, value in phases.get(own, {}).items() if key != "epoch")

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        reporter = self._link.begin_training(trainer.global_step, rank=trainer.global_rank)
        sizes = [(parameter.numel(), parameter.requires_grad) for parameter in _built(pl_module.parameters())]
        reporter.note(
            trainable_parameters=sum(size for size, trainable in sizes if trainable),
            total_parameters=sum(size for size, _ in sizes),
        )

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._end_pass()
        self._update = trainer.global_step + 1

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._update = trainer.global_step + 1
        if self._training is None:  # not at the epoch's start, which a Trainer that resumes within one skips
            total = trainer.num_training_batches - batch_idx
            self._training = PassTimer(self._open(), "Train", trainer.current_epoch + 1, total, trainer.max_epochs)
            self._resumed_at = trainer.global_step if batch_idx else None

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        self._update = 0
        self._open().updates = trainer.global_step
        if self._training:
            self._training.advance()

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        bar, self._training, self._passed, self._update = self._training, None, True, 0
        if bar is not None:
            self._time = {"epoch_time": bar.end()}
            if self._resumed_at is not None:
                self._time["resumed_at"] = self._resumed_at
        self._ended_epoch = trainer.current_epoch + 1

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_pass()

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self._begin_evaluation("Valid", trainer.num_val_batches)

    def on_test_start(self, trainer: Any, pl_module: Any) -> None:
        self._begin_evaluation("Test", trainer.num_test_batches)

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        if self._evaluating:
            self._evaluating.advance()

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if self._evaluating:
            self._passed, self._time = True, {"epoch_time": self._evaluating.end()}

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if self._evaluating:
            self._evaluating, self._passed, self._time = None, False, {}
        if self._training:
            self._training.resume()

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def _open(self) -> Reporter:
        return self._link.open(resuming=self.trainer.ckpt_path is not None, rank=self.trainer.global_rank)

    def _begin_evaluation(self, phase: str, batches: Any) -> None:
        if self._training:
            self._training.pause()
        self._passed = False
        self._evaluating = PassTimer(self._open(), phase, None, sum(batches) if isinstance(batches, list) else batches)

    def _end_pass(self) -> None:
        """An epoch in which nothing was logged `on_epoch` still gets its record."""
        if self._time:
            self._open().step(self._time, self._ended_epoch, "Train", "EPOCH")
        self._passed, self._time = False, {}


def _unforked(metrics: Mapping[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in metrics.items():
        short = _FORK.sub("", str(key))
        named[key if short in metrics or short in named else short] = value
    return named


def _validates_within_epochs(trainer: Any) -> bool:
    return not (isinstance(trainer.val_check_interval, float) and trainer.val_check_interval == 1.0)


def _built(parameters: Any) -> list[Any]:
    """A lazy module's parameters have no size before its first batch."""
    return [parameter for parameter in parameters if not type(parameter).__name__.startswith("Uninitialized")]
