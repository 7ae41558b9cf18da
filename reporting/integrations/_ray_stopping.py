"""Tells a trial that has run its course from one that Tune has cut short. Tune stops both in the same way."""

import io
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ray.tune.utils import flatten_dict


@dataclass
class StopRules:
    """What ends an experiment's trials.

    `limits` are those of `RunConfig.stop` and a scheduler's `max_t`, each with the result's key. `has_stopper` is true
    for a stop rule in code, and `cuts_short` if a scheduler or a time budget may stop a trial early.
    """

    limits: list[tuple[str, float]] = field(default_factory=list)
    has_stopper: bool = False
    cuts_short: bool = True

    @classmethod
    def of(cls, storage: Any) -> "StopRules":
        """Read the rules from the Tuner's saved state, since Tune shows its scheduler to no trial or callback."""
        with suppress(Exception):  # `tune.run` saves none
            with storage.storage_filesystem.open_input_stream(f"{storage.experiment_fs_path}/tuner.pkl") as file:
                state = _StateReader(io.BytesIO(file.read())).load()
            stop, tuning = state["_run_config"].state["stop"], state["_tune_config"].state
            scheduler, stopper = (getattr(each, "state", {}) for each in (tuning["scheduler"], stop))
            limits = list(stop.items()) if isinstance(stop, dict) else []
            if max_t := scheduler.get("_max_t") or scheduler.get("_max_t_attr"):
                limits.append((scheduler["_time_attr"], max_t))
            if max_iter := stopper.get("_max_iter"):
                limits.append(("training_iteration", max_iter))
            cuts_short = "_time_attr" in scheduler or isinstance(tuning["scheduler"], str) or tuning["time_budget_s"]
            return cls(limits, stop is not None and not isinstance(stop, dict) and not max_iter, bool(cuts_short))
        return cls()

    def is_reached(self, result: Mapping[str, Any]) -> bool:
        """Whether a trial that is stopped after `result` has come to the end that was planned for it."""
        flat = flatten_dict(dict(result))
        with suppress(TypeError):
            if any(key in flat and flat[key] >= limit for key, limit in self.limits):
                return True
        return self.has_stopper and not self.cuts_short


class _PickledObject:
    """Stands for any object in a pickle, and keeps its `state`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state if isinstance(state, dict) else {}

    def _absorb(self, *arguments: Any) -> "_PickledObject":
        return _PickledObject()

    __call__ = __setitem__ = append = extend = _absorb


class _StateReader(pickle.Unpickler):
    """Reads a pickle as data: nothing that it names is imported or run."""

    def find_class(self, module: str, name: str) -> Any:
        makes_a_class = name in ("_make_skeleton_class", "_class_setstate")  # cloudpickle's, for a class in a script
        return (lambda *arguments: _PickledObject) if makes_a_class else _PickledObject
