"""A hook before it is built: which options it takes, and how to build it."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import ReportingError, install_hint
from ..hookspec import Hook
from .base import ReportingHook
from .discovery import BUILT_IN, Location
from .hook import BoundHook, own_method, parameters_of

CONTEXT = ("config_file", "task", "base_dir", "run")
REQUIRED = inspect.Parameter.empty


@dataclass
class Option:
    """One option of a hook: its type, and its default or REQUIRED."""

    kind: Any  # an annotation
    default: Any


class Plugin:
    """A module of functions, a class, a factory, an object, or a plain `fn(metrics, tick)`."""

    def __init__(self, name: str, target: Any, origin: Location, factory: bool = False) -> None:
        self.name = name
        self.origin = origin
        self.target = target
        self._constructs = factory or isinstance(target, type)
        self.is_function = not self._constructs and not has_step(target)
        if not factory and not has_step(target) and (isinstance(target, type) or not callable(target)):
            raise ReportingError(
                f"The hook '{name}' ({origin}) has no step. Give it a method step(metrics, tick, phase, tick_type)."
            )
        init = None if self.is_function else getattr(target, "init", None)
        takers = [init] if callable(init) else []
        # A constructor that is only inherited takes anything, and would hide a mistyped option.
        if factory or (self._constructs and target.__init__ not in (object.__init__, ReportingHook.__init__)):
            takers.append(target)
        self.options: dict[str, Option] = {}
        self.takes_any_option = self._constructs and not takers and target.__init__ is ReportingHook.__init__
        for taker in takers:
            self._learn_options(taker, unbound=taker is init and _is_method(target, "init"))

    def attribute(self, name: str, default: Any) -> Any:
        return getattr(self.target, name, default)

    @property
    def resumes_from(self) -> str:
        return "now" if self.is_function else str(self.attribute("resume_from", "cursor"))

    @property
    def secret_options(self) -> list[str]:
        declared = self.attribute("secret_options", ())
        return list(declared) if isinstance(declared, (tuple, list)) else []

    @property
    def shares_records(self) -> bool:
        """The promise counts only where the hook's own class or module makes it, since a subclass may break it."""
        owner = self.target if self._constructs or inspect.ismodule(self.target) else type(self.target)
        return getattr(owner, "__dict__", {}).get("shares_records") is True

    def wants_own_process(self) -> bool:
        """The hook's default. It counts only in a subclass of Hook, since an older plugin may mean something else."""
        if not (isinstance(self.target, type) and issubclass(self.target, Hook)) or "own_process" in self.options:
            return False
        default = self.target.own_process
        return bool(default() if callable(default) else default)

    @property
    def summary(self) -> str:
        return (self.target.__doc__ or "").strip().partition("\n")[0]

    def check_requirements(self) -> None:
        """Raise unless the modules in the hook's `requires` are installed. None is imported."""
        requires = self.attribute("requires", ())
        for module in requires if isinstance(requires, (tuple, list)) else ():
            if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
                mend = install_hint(self.name) if self.name in BUILT_IN else "Install it with pip."
                raise ReportingError(f"The hook '{self.name}' needs the package {module}, which is missing. {mend}")

    def build(self, options: Mapping[str, Any], context: Mapping[str, Any]) -> BoundHook:
        """Construct and initialise the hook. This runs the plugin's code, so it belongs on the hook's thread."""
        if self.is_function:
            return BoundHook.of_function(self.name, self.target)
        built = _call(self.target, options, context) if self._constructs else self.target
        if not has_step(built):
            raise ReportingError(
                f"create_reporting_hook of '{self.name}' returned {built!r}. Return an object with a step."
            )
        if callable(init := getattr(built, "init", None)):
            _call(init, options, context)
        return BoundHook(self.name, built)

    def _learn_options(self, taker: Callable[..., Any], unbound: bool) -> None:
        for parameter in parameters_of(taker)[unbound:]:
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_any_option = True
            elif parameter.kind is not parameter.VAR_POSITIONAL and parameter.name not in CONTEXT:
                self.options[parameter.name] = Option(_kind(parameter, taker), parameter.default)


def has_step(target: object) -> bool:
    return any(own_method(target, name) for name in ("step", "steps", "sample_system"))


def _call(taker: Callable[..., Any], options: Mapping[str, Any], context: Mapping[str, Any]) -> Any:
    parameters = parameters_of(taker)
    named = {parameter.name for parameter in parameters}
    offered = {**context, **options}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        named.update(offered.keys() - {"run"})
    return taker(**{key: value for key, value in offered.items() if key in named})


def _is_method(target: object, name: str) -> bool:
    return isinstance(target, type) and inspect.isfunction(inspect.getattr_static(target, name))


def _kind(parameter: inspect.Parameter, taker: Any) -> Any:
    annotation = parameter.annotation
    if isinstance(annotation, str):
        function = inspect.unwrap(taker.__init__ if inspect.isclass(taker) else taker)
        try:
            annotation = eval(annotation, getattr(function, "__globals__", {}))  # as typing.get_type_hints does
        except Exception:
            annotation = REQUIRED
    if annotation is REQUIRED:
        return Any if parameter.default is None or parameter.default is REQUIRED else type(parameter.default)
    return annotation | None if parameter.default is None and isinstance(annotation, type) else annotation
