"""Which hooks are active: those that the program, the config and the command line name."""

import os
from collections.abc import Container, Iterable, Mapping
from typing import Any

from .._text.messages import warn
from ..errors import ReportingError, closest
from ..registry.discovery import BUILT_IN, PREFIX, Location, PluginSource, canonical_name
from ..registry.plugin import Plugin
from .arguments import Arguments, hook_names
from .documents import Document
from .plans import COMMAND_LINE, HookPlan, Layer, check_inactive, layer_of, plan_hook, settings_layer


def plan_hooks(
    hooks: Any, config: Mapping[str, Any], settings: Document | None, options: Any, arguments: Arguments
) -> list[HookPlan]:
    """The active hooks, imported and checked, in first-seen order."""
    listed, config_layer = listed_in(config)
    for key in () if "reporting" in config else map(str, config):
        if key[:3].lower() == "rep" and len(key) in (8, 9, 10) and key != "report_to" and closest(key, ["reporting"]):
            warn(f"the config has the key '{key}', which activates no hook. Did you mean 'reporting'?")
    active: dict[str, Plugin | None] = {"log": None}
    for hook in [*given_hooks(hooks), *listed, *arguments.hooks]:
        if isinstance(hook, str):
            active.setdefault(hook, None)
        elif not any(plugin and plugin.target is hook for plugin in active.values()):
            name = object_name(hook, active)
            active[name] = Plugin(name, hook, Location(PluginSource.OBJECT))
    explicit = [layer_of("options=", options), Layer(COMMAND_LINE, arguments.options)]
    layers = [settings_layer(arguments.settings or settings), config_layer, *explicit]
    modules = modules_in(config)
    check_inactive(active, explicit, modules)
    plans = [plan_hook(name, layers, modules, plugin) for name, plugin in active.items()]
    return [plan for plan in plans if plan]


def default_config() -> str | None:
    return "$MEAD_CONFIG" if os.environ.get("MEAD_CONFIG", "").strip() else None


def given_hooks(hooks: Any) -> list[Any]:
    """The `hooks` argument as a list of canonical names and objects."""
    if hooks is None:
        return []
    items = (
        hooks if isinstance(hooks, Iterable) and not isinstance(hooks, str) and not hasattr(hooks, "step") else [hooks]
    )
    return [hook for item in items for hook in (hook_names(item) if isinstance(item, str) else [item])]


def listed_in(config: Mapping[str, Any]) -> tuple[list[str], Layer]:
    """The config's `reporting`: a list of names, one string, or the mapping of names to options that mead makes.

    Returns the names and their options. The config's `log_file_path` names a log file that holds the notes too.
    """
    listed = config.get("reporting") or []
    layer = layer_of("the config", listed if isinstance(listed, Mapping) else None)
    if (file := config.get("log_file_path")) is not None:
        layer.hooks["log"] = {"file": file, "notes": True, **layer.hooks.get("log", {})}
    names = [listed] if isinstance(listed, str) else listed
    if not isinstance(names, (list, tuple, Mapping)) or not all(isinstance(name, str) for name in names):
        raise ReportingError(
            f"The config's 'reporting' must list the names of hooks, as in [\"console\"]; got {listed!r}."
        )
    return given_hooks(list(names)), layer


def modules_in(config: Mapping[str, Any]) -> list[str]:
    modules = config.get("modules")
    return [item for item in (modules if isinstance(modules, list) else [modules]) if isinstance(item, str) and item]


def object_name(hook: Any, taken: Container[str]) -> str:
    """An object's name for options, messages and its cursor: its `name`, or its function's or class's."""
    name = getattr(hook, "name", None)
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        name = getattr(hook, "__name__", type(hook).__name__).strip("<>").removeprefix(PREFIX)
    base = name = canonical_name(name) if name.replace("-", "_").isidentifier() else "hook"
    number = 1
    while name in taken or name in BUILT_IN:
        number += 1
        name = f"{base}_{number}"
    return name
