"""A training config as plain data, and its hash."""

import dataclasses
import enum
import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._foreign import is_array
from .._os.user_key import keyed_digest
from .._text.masking import mask
from .._text.messages import plain_text
from ..errors import ReportingError
from .holders import attributes, callable_parts, declared_fields, is_attrs_or_pydantic, omegaconf_item
from .metrics import LONGEST_LIST, plain_value

_DEEPEST = 100
# An object may lead to the whole program, so it is followed only so far.
_DEEPEST_IN_OBJECT = 8
_MOST_OWNERS = 3
_ADDRESS = " at 0x"
_RANDOM = r"(?=[A-Za-z\d]{0,24}[A-Za-z]\d+[A-Za-z]|[A-Za-z]{30})[A-Za-z\d]{24,}"
# The keys that xpctl leaves out of the hash, by section, since they don't change an experiment.
_UNHASHED = {
    None: (
        "conll_output", "visdom", "visdom_name", "test_thresh", "reporting", "num_valid_to_show", "test_batchsz",
        "basedir",
    ),
    "model": ("gpus",),
    "train": ("verbose", "model_base", "model_zip", "nsteps"),
}  # fmt: skip


def config_sha1(config: Mapping[str, Any]) -> str:
    """The hash by which xpctl groups the experiments that have this `config`. Secrets count by their fingerprints."""
    hashed = hashed_part(config)
    if prints := fingerprints(hashed):
        hashed = {"config": mask(hashed), "fingerprints": prints}
    return hashlib.sha1(json.dumps(_ordered(hashed)).encode(), usedforsecurity=False).hexdigest()


def fingerprints(config: Mapping[str, Any]) -> dict[str, str]:
    """For each dotted key whose value is masked, a short hash that identifies the value without revealing it.

    A long random token hashes the same for everyone. A guessable value, such as a password, is hashed with a user key.
    """
    prints, masked = {}, dotted(mask(config))
    for key, value in dotted(config).items():
        if (text := json.dumps(value, default=str)) != (shown := json.dumps(masked.get(key), default=str)):
            is_random = any(part not in shown for part in re.findall(_RANDOM, text))
            data = f"{key}={text}".encode()
            prints[key] = (hashlib.sha256(data).hexdigest() if is_random else keyed_digest(data))[:8]
    return prints


def hashed_part(config: Mapping[str, Any]) -> dict[str, Any]:
    """`config` without the keys that don't change an experiment."""
    kept = {key: value for key, value in config.items() if key not in _UNHASHED[None]}
    for section, value in kept.items():
        if section in _UNHASHED and isinstance(value, Mapping):
            kept[section] = {key: item for key, item in value.items() if key not in _UNHASHED[section]}
    return kept


def plain_params(params: object) -> dict[str, Any]:
    """The hyperparameters in `params`, as plain data. Raises ReportingError if none can be read from it."""
    fields = declared_fields(params)
    if fields is None:
        fields = callable_parts(params) if callable_parts(params) is not None else attributes(params)
        if not fields or isinstance(params, (os.PathLike, enum.Enum)) or is_array(params):
            raise ReportingError(
                "params must be a mapping, a dataclass, a Namespace, or an object with attributes. "
                f"Nothing can be read from this {type(params).__name__}."
            )
    return dict(plain_data(fields))


def plain_data(value: Any, depth: int = 0, owners: tuple[int, ...] = ()) -> Any:
    """A copy of `value` that JSON can hold. It is the same in every process, as a hash needs.

    `depth` counts the containers around it, and `owners` has the ids of the objects whose attribute it is.
    """
    if type(value) in (int, float, bool, type(None)):
        return value
    if owners and (depth > _DEEPEST_IN_OBJECT or id(value) in owners) and not isinstance(value, str):
        return type(value).__qualname__
    if depth > _DEEPEST:
        raise ReportingError(f"The config or params nest more than {_DEEPEST} deep, or hold themselves. Flatten them.")
    if owners and isinstance(value, (list, tuple, set, dict)) and len(value) > LONGEST_LIST:
        return f"{type(value).__name__} of {len(value)}"  # such as a dataset's samples
    with suppress(Exception):
        if owners and math.prod(value.shape) > LONGEST_LIST:
            return f"array of shape {tuple(value.shape)}"
    if isinstance(value, enum.Enum):
        return plain_data(value.value, depth + 1, owners)
    if (fields := declared_fields(value)) is not None:
        if not fields and depth and dataclasses.is_dataclass(value):
            return type(value).__qualname__
        return {plain_text(key): plain_data(item, depth + 1, owners) for key, item in fields.items()}
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=lambda item: str(plain_data(item, depth + 1) if _ADDRESS in str(item) else item))
    if type(value).__name__ == "ListConfig":
        value = [omegaconf_item(value, n) for n in range(len(value))]
    if isinstance(value, (list, tuple)):
        return [plain_data(item, depth + 1, owners) for item in value]
    if isinstance(value, os.PathLike):
        return plain_text(os.fspath(value))
    if isinstance(value, Sequence) and not isinstance(value, str):  # a range or bytes, say
        return _plain_object(value, depth, owners)
    with suppress(Exception):
        return plain_value(value)
    with suppress(Exception):
        return _plain_array(value)
    return _plain_object(value, depth, owners)


def dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`config` as one level of keys such as `train.eta`, each after `prefix`."""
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


def _plain_array(array: Any) -> Any:
    """Nested lists, or a digest of many values. `str(array)` rounds them, and leaves most out."""
    array = array.to_numpy() if hasattr(array, "to_numpy") else array
    shape, size = tuple(array.shape), math.prod(array.shape)
    if size <= LONGEST_LIST and shape:
        return plain_data(array.tolist())
    if not shape:
        return plain_text(array)
    rows = array.reshape(-1)
    digest = hashlib.sha1(usedforsecurity=False)
    for part in (rows[start : start + 2**16] for start in range(0, size, 2**16)):
        is_raw = hasattr(part, "tobytes") and getattr(part.dtype, "kind", "") != "O"
        digest.update(part.tobytes() if is_raw else repr(part.tolist()).encode())
    return f"array of shape {shape}, sha1 {digest.hexdigest()}"


def _plain_object(value: Any, depth: int, owners: tuple[int, ...]) -> Any:
    """An object's own text where that describes it; else its name, with its attributes if it has any."""
    with suppress(Exception):
        if not is_attrs_or_pydantic(value) and _ADDRESS not in (text := plain_text(value)):
            return text
    name = getattr(value, "__qualname__", None)
    name = name if isinstance(name, str) else type(value).__qualname__
    if len(owners) >= _MOST_OWNERS:
        return name
    parts = callable_parts(value)
    if parts is None:  # a function that is compiled or wrapped goes by its name
        parts = {} if hasattr(value, "__qualname__") else attributes(value)
    if not parts:
        return name
    return {"_type_": name, **plain_data(parts, depth + 1 if owners else 0, (*owners, id(value)))}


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
