"""Imports a located hook, and finds the plugin in its module."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import ReportingError, describe
from .base import REGISTERED
from .discovery import Location, canonical_name, registered_class
from .plugin import Plugin, has_step


def load_plugin(name: str, location: Location) -> Plugin:
    if location.registered:
        return Plugin(name, location.registered, location)
    if location.module is None and not (location.path and location.path.is_file()):
        raise ReportingError(
            f"The hook '{name}' should be in {location.path}, and there is no such file. Check the path."
        )
    try:
        target: Any = importlib.import_module(location.module) if location.module else _import_file(location.path)
        for part in location.attribute.split(".") if location.attribute else ():
            target = getattr(target, part)
    except (Exception, SystemExit) as error:
        raise ReportingError(
            f"The hook '{name}' ({location}) failed to import: {describe(error)}{_where(error)}. "
            "Mend it, or install what it needs."
        ) from error
    if isinstance(target, ModuleType):
        return _plugin_in(name, target, location)
    return Plugin(name, target, location, factory=callable(target) and not has_step(target))


def _import_file(path: Path | None) -> ModuleType:
    assert path is not None
    name = path.parent.name if path.stem == "__init__" else path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _plugin_in(name: str, module: ModuleType, origin: Location) -> Plugin:
    def is_own(cls: type) -> bool:
        return (cls.__module__ + ".").startswith(module.__name__ + ".")

    for registry in (REGISTERED, getattr(sys.modules.get("baseline.reporting"), "BASELINE_REPORTING", {})):
        if (registered := registered_class(name, registry)) and is_own(registered):
            return Plugin(name, registered, origin)
    if callable(factory := getattr(module, "create_reporting_hook", None)):
        return Plugin(name, factory, origin, factory=True)
    if has_step(module):
        return Plugin(name, module, origin)

    classes = [item for item in dict.fromkeys(filter(_is_hook_class, vars(module).values())) if is_own(item)]
    classes = [cls for cls in classes if not any(other is not cls and issubclass(other, cls) for other in classes)]
    for narrower in (
        lambda cls: not cls.__name__.startswith("_"),
        lambda cls: cls in REGISTERED.values(),
        lambda cls: canonical_name(cls.__name__).startswith(name.replace("_", "")),
    ):
        classes = list(filter(narrower, classes)) or classes
    if not classes:
        raise ReportingError(
            f"The hook '{name}' ({origin}) has no step. Give it a function step(metrics, tick, phase, tick_type), "
            "a class with that method, or create_reporting_hook(**kwargs)."
        )
    if len(classes) > 1:
        raise ReportingError(
            f"The hook '{name}' ({origin}) has several classes with a step: {', '.join(c.__name__ for c in classes)}. "
            f"Mark one with @register_reporting(name='{name}')."
        )
    return Plugin(name, classes[0], origin)


def _is_hook_class(item: object) -> bool:
    return isinstance(item, type) and has_step(item)


def _where(error: BaseException) -> str:
    import traceback

    if isinstance(error, SyntaxError):  # its text has the line
        return ""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
