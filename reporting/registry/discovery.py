"""Finds where a hook is by its name, and imports it. Finding imports nothing, unless the name is computed."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from .._text.messages import warn
from ..errors import ReportingError, describe
from .base import REGISTERED, registries

PREFIX = "reporting_"
ENTRY_POINT_GROUP = "reporting.hooks"
BUILT_IN = (
    "alerts",
    "console",
    "csv",
    "log",
    "mirror",
    "mlflow",
    "output",
    "system",
    "tensorboard",
    "visdom",
    "wandb",
    "xpctl",
)

_MEAD_NAMES = {"logging": "log", "step_logging": "log"}
_COMPUTED_NAME = r"""register_reporting\((?!\s*(name\s*=\s*)?(["'][\w-]*["']\s*,?\s*)?\))"""
# Built-in hooks lie beside the library when it is installed, and in `hooks/` in a checkout.
_TOP = Path(__file__).parents[2]
_BUILT_IN_FOLDER = _TOP / "hooks" if os.path.exists(_TOP / "hooks" / f"{PREFIX}log.py") else _TOP


class PluginSource:
    """The ways in which a hook is found, as messages name them."""

    OBJECT = "given in hooks="
    OPTION = "its module option"
    MODULES = "the config's modules"
    REGISTERED = "registered"
    BUILT_IN = "built in"
    SYS_PATH = "sys.path"
    ENTRY_POINT = "entry point"
    CWD = "the working directory"


@dataclass
class Location:
    """Where a hook is. `module` is a module's name, or else `path` is a file to load; `attribute` picks from it."""

    source: str
    module: str | None = None
    path: Path | None = None
    attribute: str | None = None
    registered: type | None = None

    def __str__(self) -> str:
        place = None if self.source == PluginSource.BUILT_IN else self.path or self.module
        return f"{self.source}: {place}" if place else self.source

    def load(self, what: str) -> Any:
        """Import the module, and return it or its `attribute`. `what` begins the message if that fails."""
        try:
            # A companion can't find by its name a module that the job had loaded from a file.
            by_name = self.module and (self.path is None or _module_path(self.module))
            target = importlib.import_module(self.module) if self.module and by_name else _import_file(self.path)
            for part in self.attribute.split(".") if self.attribute else ():
                target = getattr(target, part)
        except (Exception, SystemExit) as error:
            raise ReportingError(
                f"{what} failed to import: {describe(error)}{_where(error)}. Fix it, or install what it needs."
            ) from error
        return target


def canonical_name(name: str) -> str:
    name = name.strip().lower().replace("-", "_")
    return _MEAD_NAMES.get(name, name)


def locate(name: str, module: str | None = None, modules: Sequence[str] = (), cwd: bool = True) -> Location | None:
    """The first place that has the hook `name`. `module` is its option, and `modules` the config's list."""
    location = _location_of(PluginSource.OPTION, module) if module else _search(name, modules, cwd)
    if location is None:
        return _registered_on_import(name, modules)
    if name in BUILT_IN and location.module == PREFIX + name and location.path and _is_built_in(location.path):
        return replace(location, source=PluginSource.BUILT_IN)  # also where `module` names it, as mead's settings do
    return location


def _search(name: str, modules: Sequence[str], cwd: bool) -> Location | None:
    for listed in modules:
        if _defines(location := _location_of(PluginSource.MODULES, listed), name):
            return location
    if registered := registered_class(name, REGISTERED):
        return Location(PluginSource.REGISTERED, module=registered.__module__, registered=registered)
    if not name.isidentifier():
        return None
    if path := _module_path(PREFIX + name):
        return Location(PluginSource.SYS_PATH, PREFIX + name, path)
    for entry in _entry_points():
        if canonical_name(entry.name) == name:
            return Location(PluginSource.ENTRY_POINT, entry.module, attribute=entry.attr)
    for folder, source in [*((entry, PluginSource.SYS_PATH) for entry in sys.path), *([(".", PluginSource.CWD)] * cwd)]:
        for found, path in _plugins_in(folder):  # in any letter case
            if found == name:
                return Location(source, path=path)
    return None


def warn_of_shadow(name: str, location: Location) -> None:
    if name not in BUILT_IN:
        return
    local = f"{PREFIX}{name}.py"
    if location.source != PluginSource.BUILT_IN:
        warn(f"the hook '{name}' comes from {location}, which shadows the built-in one.")
    elif os.path.exists(local) and Path(local).absolute() != location.path:
        warn(f"./{local} is not used: the built-in hook comes first. To shadow it, add --{name}:module {local}.")


def available(modules: Sequence[str] = ()) -> list[str]:
    """The names of all hooks that can be found."""
    names = {name for folder in (*sys.path, ".") for name, _ in _plugins_in(folder)}
    names.update(canonical_name(entry.name) for entry in _entry_points())
    names.update(canonical_name(name) for name in REGISTERED)
    stems = (_stem(listed) for listed in modules)
    names.update(canonical_name(stem.removeprefix(PREFIX)) for stem in stems if stem.startswith(PREFIX))
    return sorted(names)


def registered_class(name: str, registry: dict[str, type]) -> type | None:
    return next((cls for key, cls in registry.items() if canonical_name(key) == name), None)


def _is_built_in(path: Path) -> bool:
    return (path.parents[1] if path.stem == "__init__" else path.parent) == _BUILT_IN_FOLDER


def _location_of(source: str, module: str) -> Location:
    if module.endswith(".py") or os.sep in module:
        return Location(source, path=Path(os.path.abspath(os.path.expanduser(module))))
    path = _module_path(module) if "." not in module else None
    if path is None and os.path.isfile(f"{module}.py"):
        return Location(source, path=Path(os.path.abspath(f"{module}.py")))
    return Location(source, module, path)


def _defines(location: Location, name: str) -> bool:
    """Whether a listed module holds the hook. Such lists name models and readers too, which must not be imported."""
    if _stem(location.module or str(location.path)).lower() == PREFIX + name:
        return True
    spelled = re.escape(name).replace("_", "[-_]")
    pattern = rf"""register_reporting(\([^)]*["']{spelled}["']|(\(\))?\s+class\s+{spelled}\b)"""
    return re.search(pattern, _text_of(location), re.IGNORECASE) is not None


def _registered_on_import(name: str, modules: Sequence[str]) -> Location | None:
    """Import the listed modules that call `register_reporting(name=CONSTANT)`, since their text hides the name."""
    for listed in modules:
        location = _location_of(PluginSource.MODULES, listed)
        if re.search(_COMPUTED_NAME, _text_of(location)):
            location.load(f"The config's module '{listed}'")
            for registry in registries():
                if registered := registered_class(name, registry):
                    return replace(location, registered=registered)
    return None


def _text_of(location: Location) -> str:
    relative = (location.module or "").replace(".", os.sep)
    files = (Path(folder, relative + ending) for folder in sys.path for ending in (".py", "/__init__.py"))
    for path in [location.path] if location.path else files:
        with suppress(OSError):
            return path.read_text(errors="replace")
    return ""


def _stem(module: str) -> str:
    return Path(module).stem if module.endswith(".py") else module.rpartition(".")[2]


def _module_path(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return Path(os.path.abspath(spec.origin)) if spec and spec.origin else None


def _entry_points() -> Iterable[Any]:
    from importlib.metadata import entry_points  # slow to import, so only when sys.path has no such hook

    return entry_points(group=ENTRY_POINT_GROUP)


def _plugins_in(folder: str) -> Iterator[tuple[str, Path]]:
    with suppress(OSError):
        for entry in sorted(os.listdir(folder or ".")):
            stem = entry.removesuffix(".py")
            if stem.lower().startswith(PREFIX) and stem.isidentifier():
                path = Path(os.path.abspath(folder), entry, "" if entry.endswith(".py") else "__init__.py")
                if path.is_file():
                    yield canonical_name(stem[len(PREFIX) :]), path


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


def _where(error: BaseException) -> str:
    import traceback

    if isinstance(error, SyntaxError):  # its text has the line
        return ""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
