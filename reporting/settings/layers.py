"""The sources of hook options, each read into a layer."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._text.messages import warn
from ..errors import ReportingError, closest, suggestion
from ..registry.discovery import BUILT_IN, canonical_name, locate
from .documents import Document, origin_of, read_document

SECTION = "reporting_hooks"
DEFAULT_SETTINGS = "mead-settings.json"
COMMAND_LINE = "the command line"


@dataclass
class Layer:
    """One source of options, by hook."""

    origin: str
    hooks: dict[str, dict[str, Any]]


def default_settings() -> str | None:
    if os.environ.get("REPORTING_SETTINGS", "").strip():
        return "$REPORTING_SETTINGS"
    return DEFAULT_SETTINGS if os.path.exists(DEFAULT_SETTINGS) else None


def settings_layer(settings: Document | None) -> Layer:
    """The options in `settings`, else in $REPORTING_SETTINGS, else in the working directory's settings file."""
    if settings is None and (settings := default_settings()) is None:
        return Layer("settings", {})
    origin = origin_of(settings, "settings=")
    content = read_document(settings, "settings", untyped=True)
    for key in map(str, content):
        if SECTION not in content and key.lower() != "reporting" and closest(key, [SECTION]):
            raise ReportingError(f"{origin} has the key '{key}'. Did you mean '{SECTION}'?")
        if isinstance(content.get(key), Mapping) and canonical_name(key) in (*BUILT_IN, "reporting"):
            warn(f"'{key}' in {origin} has no effect. Hook options go under '{SECTION}'; check the indentation.")
    layer = layer_of(origin, content.get(SECTION))
    for name in layer.hooks:  # a shared file may well name a plugin that this machine lacks
        if name not in BUILT_IN and closest(name, BUILT_IN) and "module" not in layer.hooks[name] and not locate(name):
            warn(f"{origin} has options for '{name}', which is not a known hook.{suggestion(name, BUILT_IN)}")
    return layer


def layer_of(origin: str, sections: Any) -> Layer:
    """`sections`, a mapping of options for each hook, with canonical names. `origin` names it in messages."""
    shape = 'a mapping of options for each hook, as in {"visdom": {"name": "main"}}'
    if not isinstance(sections, Mapping | None):
        raise ReportingError(f"Hook options in {origin} must be {shape}.")
    layer = Layer(origin, {})
    for hook, options in (sections or {}).items():
        if not isinstance(options, Mapping | None):
            raise ReportingError(f"'{hook}' in {origin} holds a single value or a list. It must be {shape}.")
        section = layer.hooks.setdefault(canonical_name(str(hook)), {})
        for key, value in (options or {}).items():
            if section.setdefault(str(key).replace("-", "_"), value) not in [value]:  # NaN equals nothing
                raise ReportingError(
                    f"{origin} gives the option '{key}' of '{hook}' twice, spelled two ways. Keep one."
                )
    return layer
