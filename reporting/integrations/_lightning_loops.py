"""Follows a Lightning Trainer's loops, since what it hands a logger names neither the phase nor the kind of tick."""

import os
import re
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from reporting import Reporter
from reporting.adapters import LazyReporter, PassTimer, by_phase

# Lightning has two packages.
if ("pytorch_lightning" in sys.modules and "lightning" not in sys.modules) or not find_spec("lightning"):
    from pytorch_lightning import Callback
    from pytorch_lightning.loggers import CSVLogger, Logger
else:
    from lightning.pytorch import Callback
    from lightning.pytorch.loggers import CSVLogger, Logger

__all__ = ["CSVLogger", "Logger", "LoopFollower"]

# What Lightning appends to a name that is logged both on_step and on_epoch.
_STEP_OR_EPOCH_SUFFIX = re.compile(r"(?<!\bper)(?<!_per)(?<!global)_(step|epoch)(?=$|/dataloader_idx_)")


class LoopFollower(Callback):  # type: ignore[misc]
    """The callback that a ReportingLogger adds to its Trainer, to time passes and place what is logged."""

    def __init__(self, lazy: LazyReporter) -> None:
        self.trainer: Any = None
        self._lazy = lazy
        self.folder = ""  # the logger's folder when the Trainer began
        self._train_timer: PassTimer | None = None
        self._eval_timer: PassTimer | None = None
        self._current_update = 0  # the one under way: a learning rate is logged before its update is counted
        self._past_last_batch = False  # whether the innermost pass has had its last batch
        self._timings: dict[str, float] = {}  # that pass's timings, until a record has taken them
        self._ended_epoch = 0
        self._resumed_at: int | None = None
        self._checkpoint: tuple[int, int] | None = None  # the update and epoch of one that is being evaluated

    def attach(self, trainer: Any) -> None:
        self.trainer = trainer
        self._checkpoint = None if trainer.state.fn == "fit" else _loaded_checkpoint(trainer)
        if self not in trainer.callbacks:
            trainer.callbacks.insert(0, self)  # first, so that what other callbacks log is placed rightly

    def abandon(self) -> None:
        for timer in filter(None, (self._eval_timer, self._train_timer)):
            timer.end(completed=False)
        self._train_timer = self._eval_timer = None
        self._past_last_batch, self._timings = False, {}

    def report(self, metrics: Mapping[str, Any], step: int | None) -> None:
        trainer, reporter = self.trainer, self._open()
        own = "Test" if trainer.testing else "Valid" if trainer.validating or trainer.sanity_checking else "Train"
        fitting = trainer.state.fn == "fit"
        if fitting:
            reporter.updates = trainer.global_step
        metrics = _without_suffixes(metrics)
        in_batch = own != "Train" and not self._past_last_batch
        if not in_batch and step not in (None, getattr(trainer.fit_loop.epoch_loop, "_batches_that_stepped", step)):
            metrics.setdefault("step", step)  # the program's own count
        if self._past_last_batch and metrics.get("epoch") == trainer.current_epoch:
            del metrics["epoch"]  # it counts from 0, and would contradict the tick
        phases = by_phase(metrics, own)
        if own == "Train" and self._past_last_batch and self._resumed_at is not None:
            phases.pop(own, None)  # Lightning's means are over the batches since, and would pass for the epoch's
        if self._timings:
            phases[own], self._timings = {**self._timings, **phases.get(own, {})}, {}
        for phase, named in phases.items():
            if in_batch:
                reporter.step(named, step, phase, "BATCH")
            elif self._checkpoint and own == "Valid" and self._lazy.has_trained:  # that epoch has its result already
                reporter.step(named, self._checkpoint[0], phase, "CHECKPOINT")
            elif self._checkpoint:
                reporter.step(named, self._checkpoint[1], phase, "EPOCH")
            elif self._past_last_batch and not (fitting and own == "Valid" and _validates_within_epochs(trainer)):
                reporter.step(named, trainer.current_epoch + fitting, phase, "EPOCH")
            elif len(phases) == 1 or named.keys() != {"epoch"}:
                reporter.step(named, max(trainer.global_step, self._current_update), phase, "STEP")
        if not self._past_last_batch and (timer := self._eval_timer or self._train_timer):
            timer.latest.update((key, value) for key, value in phases.get(own, {}).items() if key != "epoch")

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        reporter = self._lazy.begin_training(trainer.global_step, rank=trainer.global_rank)
        reporter.note(**_parameter_counts(pl_module))
        # The Trainer has pointed its checkpoints at the run of that time, as rank 0 knew it.
        last, new = trainer.strategy.broadcast((self.folder, str(self._lazy.dir)))
        for callback in trainer.checkpoint_callbacks:
            if str(getattr(callback, "dirpath", None)) == os.path.join(last, "checkpoints"):
                callback.dirpath = os.path.join(new, "checkpoints")

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._end_pass()
        self._current_update = trainer.global_step + 1

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._current_update = trainer.global_step + 1
        if self._train_timer is None:  # not at the epoch's start, which a Trainer that resumes within one skips
            total = trainer.num_training_batches - batch_idx
            self._train_timer = PassTimer(self._open(), "Train", trainer.current_epoch + 1, total, trainer.max_epochs)
            self._resumed_at = trainer.global_step if batch_idx else None

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        self._current_update = 0
        self._open().updates = trainer.global_step
        if self._train_timer:
            self._train_timer.advance()

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        timer, self._train_timer, self._past_last_batch, self._current_update = self._train_timer, None, True, 0
        if timer is not None:
            self._timings = {"epoch_time": timer.end()}
            if self._resumed_at is not None:
                self._timings["resumed_at"] = self._resumed_at
        self._ended_epoch = trainer.current_epoch + 1

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_pass()

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self._begin_evaluation("Valid", trainer.num_val_batches)

    def on_test_start(self, trainer: Any, pl_module: Any) -> None:
        self._begin_evaluation("Test", trainer.num_test_batches)

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        if self._eval_timer:
            self._eval_timer.advance()

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if self._eval_timer:
            self._past_last_batch, self._timings = True, {"epoch_time": self._eval_timer.end()}

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if self._eval_timer:
            self._eval_timer, self._past_last_batch, self._timings = None, False, {}
        if self._train_timer:
            self._train_timer.resume()

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def _open(self) -> Reporter:
        return self._lazy.open(resuming=self.trainer.ckpt_path is not None, rank=self.trainer.global_rank)

    def _begin_evaluation(self, phase: str, batches: Any) -> None:
        if self._train_timer:
            self._train_timer.pause()
        self._past_last_batch = False
        self._eval_timer = PassTimer(self._open(), phase, None, sum(batches) if isinstance(batches, list) else batches)

    def _end_pass(self) -> None:
        """An epoch in which nothing was logged `on_epoch` still gets its record."""
        if self._timings:
            self._open().step(self._timings, self._ended_epoch, "Train", "EPOCH")
        self._past_last_batch, self._timings, self._resumed_at = False, {}, None


def _without_suffixes(metrics: Mapping[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in metrics.items():
        short = _STEP_OR_EPOCH_SUFFIX.sub("", str(key))
        named[key if short in metrics or short in named else short] = value
    return named


def _loaded_checkpoint(trainer: Any) -> tuple[int, int] | None:
    """The update and epoch of the loaded checkpoint, if any. For `validate` and `test`, a Trainer restores neither."""
    try:
        saved = trainer._checkpoint_connector._loaded_checkpoint
        return saved["global_step"], saved["loops"]["fit_loop"]["epoch_progress"]["current"]["started"]
    except (AttributeError, KeyError):
        return None


def _validates_within_epochs(trainer: Any) -> bool:
    return not (isinstance(trainer.val_check_interval, float) and trainer.val_check_interval == 1.0)


def _parameter_counts(model: Any) -> dict[str, int]:
    """The trainable and total counts. Empty under FSDP 1, whose parameters have only the size of this rank's shard."""
    # A lazy module's parameters have no size before its first batch.
    built = [it for it in model.parameters() if not type(it).__name__.startswith("Uninitialized")]
    if any(getattr(it, "_fsdp_flattened", False) for it in built):
        return {}
    sizes = [(getattr(it, "ds_numel", it.numel()), it.requires_grad) for it in built]  # ZeRO-3 empties a parameter
    return {
        "trainable_parameters": sum(size for size, trainable in sizes if trainable),
        "total_parameters": sum(size for size, _ in sizes),
    }
