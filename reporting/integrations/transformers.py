"""A callback for Hugging Face's Trainer."""

import math
import os
from collections.abc import Mapping
from typing import Any

from transformers import TrainerCallback
from transformers.integrations import INTEGRATION_TO_CALLBACK
from transformers.trainer_pt_utils import get_model_param_count

from reporting import Reporter, ReportingError
from reporting.adapters import LazyReporter, PassTimer, by_phase, phase_and_set, timed_prefix

from ._trainer import (
    EpochLoss,
    SigtermWatch,
    epochs_done,
    hyperparameters,
    is_language_model,
    length_of,
    let_nan_through,
    reloaded_best,
    silence_trainer,
    with_perplexity,
)

__all__ = ["ReportingCallback"]


class ReportingCallback(TrainerCallback):  # type: ignore[misc]
    """Reports a Trainer's training, evaluations and predictions, to `reporter` or one built from the arguments.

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
        self._lazy = LazyReporter("ReportingCallback", reporter, reporter_arguments)
        _name_log_file(self._lazy, log_file_path)
        self._asked_for_perplexity, self._perplexity = perplexity, bool(perplexity)
        self._train_timer: PassTimer | None = None
        self._eval_timer: PassTimer | None = None
        self._loss = EpochLoss(0)
        self._epoch = 0
        self._ended_epoch: PassTimer | None = None  # while its record waits for the last loss
        self._resumed_at: int | None = None
        self._in_train = self._in_half_epoch = False
        self._sigterm = SigtermWatch()
        self._reloaded: tuple[int, int] | None = None  # the update and epoch of the model, if it is an earlier one
        self._noted: dict[str, int] = {}

    @property
    def reporter(self) -> Reporter:
        """The Reporter. One built here stays open for `evaluate` and `predict`, until its `done` or the exit."""
        return self._lazy.current()

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        let_nan_through(args)
        if not self._lazy.has_trained:  # else this is another Trainer, whose arguments are not those of the run so far
            self._read_setup(args, state, kwargs.get("model"))

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._end_timers()
        let_nan_through(args)
        is_retry = self._in_train and args.auto_find_batch_size  # the last try has run out of memory
        if not is_retry and not state.global_step:
            self._lazy.next_run()
        self._read_setup(args, state, kwargs.get("model"))
        reporter = self._lazy.begin_training(state.global_step, rank=args.process_index)
        if self._in_train and not state.global_step and (is_retry or self._lazy.owns):
            reporter.rewind(0)
        # A Trainer says nothing of an exception, so the run counts as cut short until training has ended.
        reporter.is_cut_short, self._in_half_epoch, self._reloaded = True, False, None
        self._sigterm.begin(args)
        _leave_printing_to_console(reporter)
        self._loss, self._epoch, self._ended_epoch = EpochLoss.recalled(state), epochs_done(state), None
        self._resumed_at = state.global_step if (state.epoch or 0) > self._epoch + 1e-9 else None
        self._in_train, self._noted = True, {}
        facts = {
            "trainable_parameters": get_model_param_count(kwargs["model"], trainable_only=True),
            "total_parameters": get_model_param_count(kwargs["model"], trainable_only=False),
            "train_samples": length_of(getattr(kwargs.get("train_dataloader"), "dataset", None)),
        }
        reporter.note(**{key: value for key, value in facts.items() if value is not None})

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._report_epoch()
        self._epoch += 1
        batches, total = length_of(kwargs.get("train_dataloader")), state.max_steps - state.global_step
        if batches:
            updates = math.ceil(batches / args.gradient_accumulation_steps)
            total = min(total, updates - (0 if args.ignore_data_skip else state.global_step % updates))
        epochs = state.num_train_epochs if batches else None
        self._train_timer = PassTimer(self.reporter, "Train", self._epoch, total, epochs)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.reporter.updates = state.global_step
        if self._train_timer:
            self._train_timer.advance()
        if control.should_save:  # the losses since the last log are in no checkpoint, and a resumed epoch needs them
            control.should_log = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        timer, self._train_timer = self._train_timer, None
        if timer is None:
            return
        if self._was_preempted(state) and epochs_done(state) < self._epoch:
            self._in_half_epoch = True  # which gets no record, since the job that resumes will complete it
            timer.end(completed=False)
            return
        timer.pause()
        self._ended_epoch = timer
        if self._loss.step == state.global_step:
            self._report_epoch()
        else:  # a callback sees the loss only through a log
            control.should_log = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        logs = dict(logs or {})  # all callbacks share the one that was given
        self._open(args, state, kwargs.get("model"))
        prefix = timed_prefix(logs)
        if prefix == "train" and self._eval_timer is None:
            self._report_epoch()
            self.reporter.note(**{key: value for key, value in logs.items() if key != "epoch"})
        elif prefix is not None:
            self._report_evaluation(args, state, logs, prefix, "Valid", kwargs.get("eval_dataloader"))
        else:
            self._report_log(args, state, logs)

    def on_prediction_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._eval_timer is None:
            let_nan_through(args)
            # This is the first sign of an evaluation, and nothing tells it from a prediction until it has ended.
            spent = self._train_timer.pause(since_last_batch=True) if self._train_timer else 0.0
            reporter, total = self._open(args, state, kwargs.get("model")), length_of(kwargs.get("eval_dataloader"))
            self._eval_timer = PassTimer(reporter, "Valid" if self._in_train else "Eval", None, total, head_start=spent)
        self._eval_timer.advance()

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._end_evaluation()
        if not self._in_train:
            self._lazy.flush()

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        self._open(args, state, kwargs.get("model"))
        logs = dict(metrics or {})
        self._report_evaluation(args, state, logs, timed_prefix(logs) or "test", "Test", kwargs.get("eval_dataloader"))
        self.on_evaluate(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._report_epoch()
        self._in_train, self._reloaded = False, reloaded_best(args, state)
        is_pruned = state.is_hyper_param_search and not control.should_training_stop
        self.reporter.is_cut_short = self._was_preempted(state) or (is_pruned and state.global_step < state.max_steps)
        self._lazy.flush()

    def _was_preempted(self, state: Any) -> bool:
        return self._sigterm.received and bool(state.global_step < state.max_steps)

    def _read_setup(self, args: Any, state: Any, model: Any) -> None:
        self._lazy.add_params(hyperparameters(args, state, model))
        if self._asked_for_perplexity is None:  # a smoothed loss is no log-likelihood
            self._perplexity = is_language_model(model) and not args.label_smoothing_factor

    def _open(self, args: Any, state: Any, model: Any) -> Reporter:
        if not self._lazy.params:
            self._read_setup(args, state, model)
        reporter = self._lazy.open(rank=args.process_index)
        if not self._in_train:
            _leave_printing_to_console(reporter)
        return reporter

    def _report_log(self, args: Any, state: Any, logs: dict[str, Any]) -> None:
        """Report the Trainer's own log of training, or what the program has passed to `Trainer.log`."""
        phases = {"Train": logs} if "loss" in logs else by_phase(logs, "Train")
        if len(phases) > 1 and phases.get("Train", {}).keys() <= {"epoch", "num_input_tokens_seen"}:
            phases.pop("Train", None)
        for phase, metrics in phases.items():
            metrics = with_perplexity(metrics, self._perplexity)
            if phase != "Train":
                self._step_evaluation(args, state, metrics, phase)
                continue
            self.reporter.step(metrics, state.global_step)
            if self._train_timer:
                self._train_timer.latest.update((key, value) for key, value in metrics.items() if key != "epoch")
        if isinstance(logs.get("loss"), float):
            self._loss.add(logs["loss"], state.global_step)
            self._report_epoch()

    def _report_epoch(self) -> None:
        timer, self._ended_epoch = self._ended_epoch, None
        if timer is None:
            return
        metrics = {**with_perplexity(self._loss.take(), self._perplexity), "epoch_time": timer.end()}
        if self._resumed_at is not None:
            metrics["resumed_at"], self._resumed_at = self._resumed_at, None
        if timer.count:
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
        if self._reloaded:
            update, epoch = self._reloaded
            tick, tick_type = (update, "CHECKPOINT") if phase == "Valid" else (epoch, "EPOCH")
            self.reporter.step(metrics, tick, phase, tick_type)
        elif phase == "Valid" and (args.eval_strategy == "steps" or self._in_half_epoch):
            self.reporter.step(metrics, state.global_step or self.reporter.updates, phase, "STEP")
        else:
            self.reporter.step(metrics, self._epoch or self._lazy.last_epoch, phase, "EPOCH")

    def _end_evaluation(self) -> None:
        if self._eval_timer is not None:
            self._eval_timer.end()
        if self._train_timer is not None:
            self._train_timer.resume()
        self._eval_timer = None

    def _end_timers(self) -> None:
        """End the passes that an exception has left open, since a Trainer tells its callbacks nothing of one."""
        for timer in filter(None, (self._eval_timer, self._train_timer)):
            timer.end(completed=False)
        self._eval_timer = self._train_timer = None


class _NamedCallback(ReportingCallback):
    """What `report_to="reporting"` makes. The run is in `output_dir`, and `run_name` names it."""

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        name = None if args.run_name in (None, args.output_dir) else args.run_name.replace("/", "_")
        arguments = {"hooks": ["console"], "base_dir": args.output_dir, "name": name, "resume": name is not None}
        self._lazy = LazyReporter("ReportingCallback", None, arguments)
        super().on_init_end(args, state, control, **kwargs)


INTEGRATION_TO_CALLBACK["reporting"] = _NamedCallback


def _leave_printing_to_console(reporter: Reporter) -> None:
    if (console := reporter.run.info["hooks"].get("console")) is not None and str(console.get("verbose")) != "0":
        silence_trainer()


def _name_log_file(lazy: LazyReporter, path: Any) -> None:
    """Set the log hook's options so that the records and the notes go to the file `path`."""
    if path is None:
        return
    if not isinstance(path, (str, os.PathLike)) or not os.fspath(path):
        raise ReportingError(f"log_file_path must be a file's path, not {path!r}.")
    if not lazy.owns:
        raise ReportingError(
            "log_file_path can't move the log of a Reporter that is already built. Make it a key of that one's config."
        )
    options = lazy.arguments.get("options") or {}
    log = (options.get("log") or {}) if isinstance(options, Mapping) else None
    if isinstance(log, Mapping):  # else the Reporter refuses it
        lazy.arguments["options"] = {**options, "log": {"notes": True, **log, "file": os.fspath(path)}}
