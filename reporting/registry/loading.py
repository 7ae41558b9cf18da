"""Imports a located hook, and finds the plugin in its module."""

from types import ModuleType

from ..errors import ReportingError
from .base import REGISTERED, registries
from .discovery import Location, canonical_name, registered_class
from .importing import import_plugin
from .plugin import Plugin, has_step


def load_plugin(name: str, location: Location) -> Plugin:
    if location.registered:
        return Plugin(name, location.registered, location)
    if location.module is None and not (location.path and location.path.is_file()):
        raise ReportingError(
            f"The hook '{name}' should be in {location.path}, and there is no such file. Check the path."
        )
    target = import_plugin(f"The hook '{name}' ({location})", location.module, location.path, location.attribute)
    if isinstance(target, ModuleType):
        return _plugin_in(name, target, location)
    return Plugin(name, target, location, factory=callable(target) and not has_step(target))


def _plugin_in(name: str, module: ModuleType, origin: Location) -> Plugin:
    def is_own(cls: type) -> bool:
        return (cls.__module__ + ".").startswith(module.__name__ + ".")

    for registry in registries():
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
