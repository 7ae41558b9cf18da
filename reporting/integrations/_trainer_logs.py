"""Reads what a Hugging Face Trainer has and logs. It imports no framework."""

import math
from contextlib import suppress
from typing import Any

from reporting.adapters import WeightedMean, perplexity_of

_LANGUAGE_MODELS = ("ForCausalLM", "ForMaskedLM", "LMHeadModel", "ForSeq2SeqLM", "ForConditionalGeneration")
# Where and under which name a job runs makes it no other experiment, so these stay out of its sha1.
_INCIDENTAL = ("output_dir", "run_name", "logging_dir", "local_rank", "resume_from_checkpoint")


def hyperparameters(args: Any, state: Any, model: Any) -> dict[str, Any]:
    params = {"training_args": {key: value for key, value in args.to_dict().items() if key not in _INCIDENTAL}}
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
        """As it stood at a checkpoint, from the logs saved in it."""
        loss, whole_epochs = cls(0), epochs_done(state)
        for entry in state.log_history:
            if isinstance(entry.get("loss"), float):
                loss.add(entry["loss"], entry.get("step", 0))
                if (entry.get("epoch") or 0) <= whole_epochs + 1e-9:
                    loss.take()
        loss.step = state.global_step
        return loss


def reloaded_best(args: Any, state: Any) -> tuple[int, int] | None:
    """The update and the epoch of the earlier checkpoint that training has ended by loading, if it has."""
    step = getattr(state, "best_global_step", None)
    if not args.load_best_model_at_end or not state.best_model_checkpoint or step in (None, state.global_step):
        return None
    epoch = max((entry.get("epoch") or 0 for entry in state.log_history if entry.get("step") == step), default=0)
    return int(step or 0), math.ceil(epoch - 1e-9)


def epochs_done(state: Any) -> int:
    return math.floor(float(state.epoch or 0) + 1e-9)
