"""What a Hugging Face Trainer doesn't give a callback, worked out from its logs, signals and other callbacks."""

import inspect
import math
import signal
import threading
from contextlib import suppress
from typing import Any

from transformers import PrinterCallback, ProgressCallback, TrainerCallback
from transformers.trainer_callback import CallbackHandler

from reporting.adapters import WeightedMean, perplexity_of

_LANGUAGE_MODELS = ("ForCausalLM", "ForMaskedLM", "LMHeadModel", "ForSeq2SeqLM", "ForConditionalGeneration")
# A job's folder and name don't make it another experiment, so these stay out of its sha1.
_INCIDENTAL = ("output_dir", "run_name", "logging_dir", "local_rank", "resume_from_checkpoint")


def let_nan_through(args: Any) -> None:
    """Turn off the filter by which a Trainer logs a NaN loss as the others' mean, or 0. Training is not affected."""
    if args.logging_nan_inf_filter:
        args.logging_nan_inf_filter = 0  # not False, so that `hyperparameters` can tell what the user gave


def hyperparameters(args: Any, state: Any, model: Any) -> dict[str, Any]:
    params = {"training_args": {key: value for key, value in args.to_dict().items() if key not in _INCIDENTAL}}
    if type(args.logging_nan_inf_filter) is int:
        params["training_args"]["logging_nan_inf_filter"] = True
    if args.auto_find_batch_size and state.train_batch_size:
        params["training_args"]["per_device_train_batch_size"] = state.train_batch_size // max(1, args.n_gpu)
    params.update(state.trial_params or {})  # in `hyperparameter_search`
    with suppress(Exception):  # a plain torch module has no config
        params["model_config"] = model.config.to_dict()
    return params


def is_language_model(model: Any) -> bool:
    with suppress(Exception):
        model = model.get_base_model()  # under a PEFT wrapper
    return any(cls.__name__.endswith(_LANGUAGE_MODELS) for cls in type(model).__mro__)


def with_perplexity(metrics: dict[str, Any], wanted: bool) -> dict[str, Any]:
    if wanted and isinstance(loss := metrics.get("loss"), float) and "perplexity" not in metrics:
        return {**metrics, "perplexity": perplexity_of(loss)}
    return metrics


def length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except Exception:  # a stream's dataset or loader has none
        return None


class EpochLoss:
    """An epoch's mean loss from the Trainer's logs, each of which is the mean over the updates since the last."""

    def __init__(self, step: int) -> None:
        self.step = step  # of the last log
        self._mean = WeightedMean()

    def add(self, loss: float, step: int) -> None:
        if step > self.step:
            self._mean.add(loss, step - self.step)
            self.step = step

    def take(self) -> dict[str, float]:
        loss, self._mean = self._mean.value, WeightedMean()
        return {} if loss is None else {"loss": loss}

    @classmethod
    def recalled(cls, state: Any) -> "EpochLoss":
        """The epoch's loss as it stood at a checkpoint, from the logs saved in it."""
        loss, whole_epochs = cls(0), epochs_done(state)
        for entry in state.log_history:
            if isinstance(entry.get("loss"), float):
                loss.add(entry["loss"], entry.get("step", 0))
                if (entry.get("epoch") or 0) <= whole_epochs + 1e-9:
                    loss.take()
        loss.step = state.global_step
        return loss


def reloaded_best(args: Any, state: Any) -> tuple[int, int] | None:
    """The update and epoch of the best checkpoint, if training ended by loading it and it is not the last."""
    step = getattr(state, "best_global_step", None)
    if not args.load_best_model_at_end or not state.best_model_checkpoint or step in (None, state.global_step):
        return None
    epoch = max((entry.get("epoch") or 0 for entry in state.log_history if entry.get("step") == step), default=0)
    return int(step or 0), math.ceil(epoch - 1e-9)


def epochs_done(state: Any) -> int:
    return math.floor(float(state.epoch or 0) + 1e-9)


class SigtermWatch:
    """Notices a SIGTERM, at which a Trainer with `enable_jit_checkpoint` saves and ends as if training were over."""

    def __init__(self) -> None:
        self.received = False

    def begin(self, args: Any) -> None:
        """Wrap the Trainer's SIGTERM handler. The Trainer removes both when training ends."""
        self.received, trainers = False, signal.getsignal(signal.SIGTERM)

        def handler(*details: Any) -> None:
            self.received = True
            if callable(trainers):
                trainers(*details)

        is_main_thread = threading.current_thread() is threading.main_thread()
        if getattr(args, "enable_jit_checkpoint", False) and callable(trainers) and is_main_thread:
            signal.signal(signal.SIGTERM, handler)


def silence_trainer() -> None:
    """Stop the Trainer's own bar and its printing of logs. A callback is not given the handler that calls it."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
        frame = frame.f_back
    callbacks = frame.f_locals["self"].callbacks if frame else []
    for n, callback in enumerate(callbacks):
        if type(callback) in (PrinterCallback, ProgressCallback):
            if (bar := getattr(callback, "training_bar", None)) is not None:
                bar.close()
            callbacks[n] = TrainerCallback()  # the handler is in the middle of this list
