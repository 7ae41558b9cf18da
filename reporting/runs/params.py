"""Hyperparameters that change after a run has begun. `run.json` then keeps the config that it began with, too."""

from typing import Any

from .._text.masking import mask
from .._values.config import config_sha1, fingerprints, overlay
from .._values.json_safe import strict

INITIAL = "initial"
"""The key in a run's info of the `config` and `sha1` that the program gave, once `update_params` has changed them."""


def config_fields(config: dict[str, Any]) -> dict[str, Any]:
    """What a run's info keeps of `config`."""
    fields = {"config": mask(config), "sha1": config_sha1(config)}
    return {**fields, "fingerprints": prints} if (prints := fingerprints(config)) else fields


def with_params(info: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """The fields of a run's `info` that change when `config` takes the place of its own."""
    initial = info.get(INITIAL) or {"config": info["config"], "sha1": info["sha1"]}
    fields = {INITIAL: initial, **config_fields(config)}
    if earlier := info.get("fingerprints"):  # of values that `config` has only masked
        fields["fingerprints"] = {**earlier, **fields.get("fingerprints", {})}
    return fields


def updates_in(info: dict[str, Any]) -> dict[str, Any]:
    """What `update_params` has changed in the run, masked."""
    return changes(info[INITIAL]["config"], info["config"]) if info.get(INITIAL) else {}


def resumed_params(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The fields of a resumed run's info. Earlier updates hold, unless the program has changed that value."""
    initial, keys = old.get(INITIAL), ("config", "sha1", "fingerprints", INITIAL)
    if not new["config"]:
        return {key: old.get(key) for key in keys}
    kept = _without(updates_in(old), changes(initial["config"], new["config"])) if initial else {}
    if not initial or not kept:
        return {key: new.get(key) for key in keys}
    fields = with_params(
        {**new, "fingerprints": (old.get("fingerprints") or {}) | new.get("fingerprints", {})},
        overlay(new["config"], kept),
    )
    return {**fields, "sha1": old["sha1"]} if new["sha1"] == initial["sha1"] else fields  # it covers the secrets too


def changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The part of `after` that is new or different, section by section."""
    changed = {}
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            if section := changes(before[key], value):
                changed[key] = section
        elif key not in before or strict(before[key]) != strict(value):
            changed[key] = value
    return changed


def _without(config: dict[str, Any], unwanted: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in config.items():
        if key not in unwanted:
            kept[key] = value
        elif isinstance(value, dict) and isinstance(unwanted[key], dict) and (rest := _without(value, unwanted[key])):
            kept[key] = rest
    return kept
