"""A hook before it is built: which object of a module it is, which options it takes, and how to build it."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..errors import ReportingError, install_hint
from .base import REGISTERED, ReportingHook, registries
from .discovery import Location, PluginSource, canonical_name, registered_class
from .hook import BoundHook, has_step, parameters_of, switch

CONTEXT = ("config_file", "task", "base_dir", "run")
REQUIRED = inspect.Parameter.empty


@dataclass
class Option:
    """One option of a hook: its type, and its default or REQUIRED."""

    kind: Any  # an annotation
    default: Any


class Plugin:
    """A hook before it is built: a module of functions, a class, a factory, an object, or `fn(metrics, tick)`."""

    def __init__(self, name: str, target: Any, origin: Location, factory: bool = False) -> None:
        self.name = name
        self.origin = origin
        self.target = target
        self.is_built_in = origin.source == PluginSource.BUILT_IN
        self.summary = (target.__doc__ or "").strip().partition("\n")[0]
        self._constructs = factory or isinstance(target, type)
        self._is_function = not self._constructs and not has_step(target)
        if not factory and not has_step(target) and (isinstance(target, type) or not callable(target)):
            raise ReportingError(
                f"The hook '{name}' ({origin}) has no step. Give it a method step(metrics, tick, phase, tick_type)."
            )
        self.inline: bool = switch(name, target, "inline")
        self.own_process: bool | Callable[[], bool] = switch(name, target, "own_process")
        self.secret_options: list[str] = list(switch(name, target, "secret_options"))
        self.wants_only_new = self._is_function or switch(name, target, "resume_from") == "now"

        init = None if self._is_function else getattr(target, "init", None)
        builders = [init] if callable(init) else []
        # A constructor that is only inherited takes anything, and would hide a mistyped option.
        if factory or (self._constructs and target.__init__ not in (object.__init__, ReportingHook.__init__)):
            builders.append(target)
        self.options: dict[str, Option] = {}
        self.takes_any_option = self._constructs and not builders and target.__init__ is ReportingHook.__init__
        for builder in builders:
            self._learn_options(builder, unbound=builder is init and _is_method(target, "init"))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled by its name and location, so that another process imports it anew."""
        return load_plugin, (self.name, self.origin)

    def check_requirements(self) -> None:
        """Raise unless the modules in the hook's `requires` are installed. None is imported."""
        for module in switch(self.name, self.target, "requires"):
            if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
                mend = install_hint(self.name) if self.is_built_in else "Install it with pip."
                raise ReportingError(f"The hook '{self.name}' needs the package {module}, which is missing. {mend}")

    def build(self, options: Mapping[str, Any], context: Mapping[str, Any]) -> BoundHook:
        """Construct and initialise the hook. This runs the plugin's code, so it belongs on the hook's thread."""
        if self._is_function:
            return BoundHook.of_function(self.name, self.target)
        built = _call(self.target, options, context) if self._constructs else self.target
        if not has_step(built):
            raise ReportingError(
                f"create_reporting_hook of '{self.name}' returned {built!r}. Return an object with a step."
            )
        if callable(init := getattr(built, "init", None)):
            _call(init, options, context)
        hook = BoundHook(self.name, built)
        hook.shares_records = self.is_built_in
        return hook

    def _learn_options(self, builder: Callable[..., Any], unbound: bool) -> None:
        for parameter in parameters_of(builder)[unbound:]:
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_any_option = True
            elif parameter.kind is not parameter.VAR_POSITIONAL and parameter.name not in CONTEXT:
                self.options[parameter.name] = Option(_kind(parameter, builder), parameter.default)


def load_plugin(name: str, location: Location) -> Plugin:
    """Import the hook `name` from where it was found."""
    if location.registered:
        return Plugin(name, location.registered, location)
    if location.module is None and not (location.path and location.path.is_file()):
        raise ReportingError(
            f"The hook '{name}' should be in {location.path}, and there is no such file. Check the path."
        )
    target = location.load(f"The hook '{name}' ({location})")
    if isinstance(target, ModuleType):
        target = _hook_in(name, target, location)
    return Plugin(name, target, location, factory=callable(target) and not has_step(target))


def _hook_in(name: str, module: ModuleType, origin: Location) -> Any:
    """The module's registered class, its factory, the module itself, or its one class with a `step`."""

    def is_own(item: object) -> bool:
        return isinstance(item, type) and (item.__module__ + ".").startswith(module.__name__ + ".")

    for registry in registries():
        if is_own(registered := registered_class(name, registry)):
            return registered
    if callable(factory := getattr(module, "create_reporting_hook", None)):
        return factory
    if has_step(module):
        return module

    classes = [item for item in dict.fromkeys(filter(is_own, vars(module).values())) if has_step(item)]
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
    return classes[0]


def _call(builder: Callable[..., Any], options: Mapping[str, Any], context: Mapping[str, Any]) -> Any:
    """Call `builder`, a constructor or `init`, with the options and context that it accepts."""
    parameters = parameters_of(builder)
    named = {parameter.name for parameter in parameters}
    offered = {**context, **options}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        named.update(offered.keys() - {"run"})
    return builder(**{key: value for key, value in offered.items() if key in named})


def _is_method(target: object, name: str) -> bool:
    return isinstance(target, type) and inspect.isfunction(inspect.getattr_static(target, name))


def _kind(parameter: inspect.Parameter, builder: Any) -> Any:
    annotation = parameter.annotation
    if isinstance(annotation, str):
        function = inspect.unwrap(builder.__init__ if inspect.isclass(builder) else builder)
        try:
            annotation = eval(annotation, getattr(function, "__globals__", {}))  # as typing.get_type_hints does
        except Exception:
            annotation = REQUIRED
    if annotation is REQUIRED:
        return Any if parameter.default is None or parameter.default is REQUIRED else type(parameter.default)
    return annotation | None if parameter.default is None and isinstance(annotation, type) else annotation
