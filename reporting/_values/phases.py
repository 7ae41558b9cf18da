"""Trainers put the phase in a metric's name, and here it belongs to the record."""

import re
from collections.abc import Mapping
from typing import Any

_PREFIX = re.compile(r"(train|training|val|valid|validation|eval|test)[_/ ](.+)", re.IGNORECASE | re.DOTALL)
_PHASES = {"tr": "Train", "va": "Valid", "ev": "Valid", "te": "Test"}
_TRAINER_PHASES = {"eval": "Valid", "test": "Test", "predict": "Test"}


def by_phase(metrics: Mapping[Any, Any], default: str) -> dict[str, dict[str, Any]]:
    """Sort `metrics` into phases by their names: `{"val_loss": 1}` gives `{"Valid": {"loss": 1}}`.

    `default` is the phase of a name without a prefix. A metric whose short name is taken keeps its long one.
    """
    phases: dict[str, dict[str, Any]] = {}
    matches = [(str(key), value, _PREFIX.fullmatch(str(key))) for key, value in metrics.items()]
    bare = {key for key, _, match in matches if not match}
    for key, value, match in matches:
        phase = _PHASES[match[1][:2].lower()] if match else default
        named = phases.setdefault(phase, {})
        if match and match[2] not in named and not (phase == default and match[2] in bare):
            key = match[2]
        while key in named:
            key += "_"
        named[key] = value
    return phases


def timed_prefix(logs: Mapping[str, Any]) -> str | None:
    """The `metric_key_prefix` of a Hugging Face evaluation's `logs`, which the Trainer puts on its timings."""
    timed = [str(key).removesuffix("_runtime") for key in logs if str(key).endswith("_runtime")]
    return next((prefix for prefix in timed if f"{prefix}_steps_per_second" in logs), None)


def phase_and_set(prefix: str, default: str) -> tuple[str, str]:
    """For the `prefix` "eval_wiki", Valid and "wiki/". One that names no phase is a set of the `default` phase."""
    first, _, rest = prefix.partition("_")
    if first not in _TRAINER_PHASES:
        return default, f"{prefix}/"
    return "Test" if default == "Test" else _TRAINER_PHASES[first], rest and f"{rest}/"
