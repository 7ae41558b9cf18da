"""Imports a plugin's module, by its name or from its file."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import ReportingError, describe


def import_plugin(what: str, module: str | None, path: Path | None, attribute: str | None = None) -> Any:
    """The module, or its dotted `attribute`. `what` begins the message if that fails."""
    try:
        target = importlib.import_module(module) if module else _import_file(path)
        for part in attribute.split(".") if attribute else ():
            target = getattr(target, part)
    except (Exception, SystemExit) as error:
        raise ReportingError(
            f"{what} failed to import: {describe(error)}{_where(error)}. Fix it, or install what it needs."
        ) from error
    return target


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
