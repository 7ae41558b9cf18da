"""A callback for Hugging Face's Trainer."""

import math
import os
from collections.abc import Mapping
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_pt_utils import get_model_param_count

from .._values.phases import by_phase, phase_and_set, timed_prefix
from ..reporter import Reporter
from ._lazy_reporter import LazyReporter
from ._log_file import name_log_file
from ._pass_timer import PassTimer
from ._trainer_logs import (
    EpochLoss,
    epochs_done,
    hyperparameters,
    is_language_model,
    length_of,
    with_perplexity,
)

__all__ = ["ReportingCallback"]


class ReportingCallback(TrainerCallback):  # type: ignore[misc]
    """Reports a Trainer's training, evaluations and predictions, to `reporter` or to one built from the arguments.

    `perplexity` is on for language models unless it is given. `log_file_path`, which may also be a key of the config,
    names a log file that has the notes too. Add the callback on every rank.
    """

    def __init__(
        self,
        reporter: Reporter | None = None,
        *,
        log_file_path: str | os.PathLike[str] | None = None,
        perplexity: bool | None = None,
        **reporter_arguments: Any,
    ) -> None:
        self._link = LazyReporter("ReportingCallback", reporter, reporter_arguments)
        name_log_file(self._link, log_file_path)
        self._asked_for_perplexity, self._perplexity = perplexity, bool(perplexity)
        self._training: PassTimer | None = None
        self._evaluating: PassTimer | None = None
        self._loss = EpochLoss(0)
        self._epoch = 0
        self._ended_epoch: PassTimer | None = None  # while its record waits for the last loss
        self._resumed_at: int | None = None
        self._in_train = False
        self._noted: dict[str, int] = {}

    @property
    def reporter(self) -> Reporter:
        """One that is built here stays open for `evaluate` and `predict`, until its `done` or the program's end."""
        return self._link.open()

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._learn(args, kwargs.get("model"))

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._learn(args, kwargs.get("model"))
        self._end_bars()
        reporter = self._link.begin_training(state.global_step, rank=args.process_index)
        self._loss, self._epoch, self._ended_epoch = EpochLoss.recalled(state), epochs_done(state), None
        self._resumed_at = state.global_step if (state.epoch or 0) > self._epoch + 1e-9 else None
        self._in_train, self._noted = True, {}
        facts = {
            "trainable_parameters": get_model_param_count(kwargs["model"], trainable_only=True),
            "total_parameters": get_model_param_count(kwargs["model"], trainable_only=False),
            "train_samples": length_of(getattr(kwargs.get("train_dataloader"), "dataset", None)),
        }
        reporter.note(**{key: value for key, value in facts.items() if value is not None})
        if args.logging_nan_inf_filter and state.is_world_process_zero:
            reporter.run.warn(
                "the Trainer hides a NaN or infinite loss behind the mean of the others. "
                "To see one, pass logging_nan_inf_filter=False to TrainingArguments."
            )

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._report_epoch()
        self._epoch += 1
        batches, total = length_of(kwargs.get("train_dataloader")), state.max_steps - state.global_step
        if batches:
            updates = math.ceil(batches / args.gradient_accumulation_steps)
            total = min(total, updates - (0 if args.ignore_data_skip else state.global_step % updates))
        epochs = state.num_train_epochs if batches else None
        self._training = PassTimer(self.reporter, "Train", self._epoch, total, epochs)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.reporter.updates = state.global_step
        if self._training:
            self._training.advance()
        if control.should_save:  # the losses since the last log are in no checkpoint, and a resumed epoch needs them
            control.should_log = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        bar, self._training = self._training, None
        if bar is None:
            return
        bar.pause()
        self._ended_epoch = bar
        if self._loss.step == state.global_step:
            self._report_epoch()
        else:  # a callback sees no loss but through a log
            control.should_log = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        logs = dict(logs or {})  # all callbacks share the one that was given
        self._open(args, kwargs.get("model"))
        prefix = timed_prefix(logs)
        if prefix == "train" and self._evaluating is None:
            self._report_epoch()
            self.reporter.note(**{key: value for key, value in logs.items() if key != "epoch"})
        elif prefix is not None:
            self._report_evaluation(args, state, logs, prefix, "Valid", kwargs.get("eval_dataloader"))
        else:
            self._report_log(args, state, logs)

    def on_prediction_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._evaluating is None:
            # This is the first sign of an evaluation, and nothing tells it from a prediction until it has ended.
            spent = self._training.pause(since_last_batch=True) if self._training else 0.0
            reporter, total = self._open(args, kwargs.get("model")), length_of(kwargs.get("eval_dataloader"))
            self._evaluating = PassTimer(reporter, "Valid" if self._in_train else "Eval", None, total, head_start=spent)
        self._evaluating.advance()

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._end_evaluation()
        if not self._in_train:
            self._link.flush()

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        self._open(args, kwargs.get("model"))
        logs = dict(metrics or {})
        self._report_evaluation(args, state, logs, timed_prefix(logs) or "test", "Test", kwargs.get("eval_dataloader"))
        self.on_evaluate(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._report_epoch()
        self._in_train = False
        self._link.flush()

    def _learn(self, args: Any, model: Any) -> None:
        self._link.params = hyperparameters(args, model)
        if self._asked_for_perplexity is None:  # a smoothed loss is no log-likelihood
            self._perplexity = is_language_model(model) and not args.label_smoothing_factor

    def _open(self, args: Any, model: Any) -> Reporter:
        if not self._link.params:
            self._learn(args, model)
        return self._link.open(rank=args.process_index)

    def _report_log(self, args: Any, state: Any, logs: dict[str, Any]) -> None:
        """The Trainer's own log of training, or what the program has passed to `Trainer.log`."""
        phases = {"Train": logs} if "loss" in logs else by_phase(logs, "Train")
        if len(phases) > 1 and phases.get("Train", {}).keys() <= {"epoch", "num_input_tokens_seen"}:
            phases.pop("Train", None)
        for phase, metrics in phases.items():
            metrics = with_perplexity(metrics, self._perplexity)
            if phase != "Train":
                self._step_evaluation(args, state, metrics, phase)
                continue
            self.reporter.step(metrics, state.global_step)
            if self._training:
                self._training.latest.update((key, value) for key, value in metrics.items() if key != "epoch")
        if isinstance(logs.get("loss"), float):
            self._loss.add(logs["loss"], state.global_step)
            self._report_epoch()

    def _report_epoch(self) -> None:
        bar, self._ended_epoch = self._ended_epoch, None
        if bar is None:
            return
        metrics = {**with_perplexity(self._loss.take(), self._perplexity), "epoch_time": bar.end()}
        if self._resumed_at is not None:
            metrics["resumed_at"], self._resumed_at = self._resumed_at, None
        if bar.count:
            self.reporter.step(metrics, self._epoch, "Train", "EPOCH")

    def _report_evaluation(
        self, args: Any, state: Any, logs: Mapping[str, Any], prefix: str, default: str, loader: Any
    ) -> None:
        self._end_evaluation()
        phase, name = phase_and_set(prefix, default)
        metrics = {str(key).removeprefix(f"{prefix}_"): value for key, value in logs.items() if key != "epoch"}
        metrics = with_perplexity(metrics, self._perplexity)
        if "runtime" in metrics:
            metrics.setdefault("epoch_time", metrics["runtime"])
        samples = length_of(getattr(loader, "dataset", None))
        fact = "train_eval_samples" if prefix == "train" else f"{prefix}_samples"
        if samples is not None and self._noted.get(fact) != samples:
            self._noted[fact] = samples
            self.reporter.note(**{fact: samples})
        self._step_evaluation(args, state, {name + key: value for key, value in metrics.items()}, phase)

    def _step_evaluation(self, args: Any, state: Any, metrics: Mapping[str, Any], phase: str) -> None:
        if phase == "Valid" and args.eval_strategy == "steps":
            self.reporter.step(metrics, state.global_step, phase, "STEP")
        else:
            self.reporter.step(metrics, self._epoch, phase, "EPOCH")

    def _end_evaluation(self) -> None:
        if self._evaluating is not None:
            self._evaluating.end()
        if self._training is not None:
            self._training.resume()
        self._evaluating = None

    def _end_bars(self) -> None:
        """A Trainer says nothing when an exception ends its training."""
        for bar in filter(None, (self._evaluating, self._training)):
            bar.end(completed=False)
        self._evaluating = self._training = None
