"""A training config as plain data, and its hash."""

import dataclasses
import enum
import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

from ..errors import ReportingError
from .metrics import plain_text, plain_value

_DEEPEST = 100
# What doesn't change an experiment, as xpctl has it.
_UNHASHED = {
    None: (
        "conll_output", "visdom", "visdom_name", "test_thresh", "reporting", "num_valid_to_show", "test_batchsz",
        "basedir",
    ),
    "model": ("gpus",),
    "train": ("verbose", "model_base", "model_zip", "nsteps"),
}  # fmt: skip


def config_sha1(config: Mapping[str, Any]) -> str:
    """The hash by which xpctl groups experiments."""
    kept = {key: value for key, value in config.items() if key not in _UNHASHED[None]}
    for section, value in kept.items():
        if section in _UNHASHED and isinstance(value, Mapping):
            kept[section] = {key: item for key, item in value.items() if key not in _UNHASHED[section]}
    return hashlib.sha1(json.dumps(_ordered(kept)).encode(), usedforsecurity=False).hexdigest()


def plain_params(params: object) -> dict[str, Any]:
    """Hyperparameters from a mapping, a dataclass or a Namespace."""
    fields = _fields(params)
    if fields is None and hasattr(params, "__dict__") and not isinstance(params, type):
        fields = {key: value for key, value in vars(params).items() if not key.startswith("_")}
    if fields is None:
        raise ReportingError(f"params must be a mapping, a dataclass or a Namespace, not a {type(params).__name__}.")
    return dict(plain_data(fields))


def plain_data(value: Any, depth: int = 0) -> Any:
    """A copy that JSON can hold. Other objects become text that is the same in every process, as a hash needs."""
    if depth > _DEEPEST:
        raise ReportingError(f"The config or params nest more than {_DEEPEST} deep, or hold themselves. Flatten them.")
    if isinstance(value, enum.Enum):
        return plain_data(value.value, depth + 1)
    if (fields := _fields(value)) is not None:
        return {plain_text(key): plain_data(item, depth + 1) for key, item in fields.items()}
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=str)
    if isinstance(value, (list, tuple)) or type(value).__name__ == "ListConfig":
        return [plain_data(item, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return plain_text(os.fspath(value))
    try:
        return plain_value(value)
    except Exception:
        text = plain_text(value)
        return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else text


def dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        flat.update(dotted(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {prefix + key: value})
    return flat


def overlay(base: dict[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`top` laid over `base`, section by section."""
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        merged[key] = overlay(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return vars(value) if type(value).__name__.endswith("Namespace") else None


def _ordered(section: Mapping[str, Any]) -> dict[str, Any]:
    ordered = {}
    for key in sorted(section):
        value = section[key]
        if isinstance(value, Mapping):
            value = _ordered(value)
        elif isinstance(value, list):
            # xpctl sorts the dicts directly inside a list, and not those in a list within it.
            value = [_ordered(item) if isinstance(item, Mapping) else item for item in value]
            if key == "modules":
                value.sort(key=str)
        ordered[key] = value
    return ordered
