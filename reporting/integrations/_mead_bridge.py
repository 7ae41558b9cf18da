"""Replaces the function that builds mead's hooks. mead keeps its two logs, and one Reporter runs the other hooks."""

import argparse
import importlib
import logging
import os
import sys
from typing import Any

from .._text.messages import warn
from ..registry.base import REGISTERED
from ..registry.discovery import canonical_name, locate
from ..reporter import Reporter
from ..settings.active import modules_in
from ..settings.arguments import split
from ..settings.documents import Document
from ..settings.plans import SECTION, default_settings

_MEAD_LOGS = ("logging", "step_logging")
_OUR_MODULE = "reporting.integrations.mead"
# mead sets the root logger to DEBUG, at which these libraries of our hooks write several lines for each request.
_VERBOSE_LOGGERS = (
    "pymongo",
    "urllib3",
    "asyncio",
    "git",
    "PIL",
    "matplotlib",
    "markdown_it",
    "apprise",
    "fsspec",
    "botocore",
)


def connect_to_mead() -> None:
    """Have mead's hooks built here, unless REPORTING_MEAD turns that off."""
    if os.environ.get("REPORTING_MEAD", "").strip().lower() in ("0", "off", "false", "no"):
        return
    tasks: Any = importlib.import_module("mead.tasks")
    if not isinstance(tasks.create_reporting, _HookBuilder):
        tasks.create_reporting = _HookBuilder(tasks.create_reporting)
        tasks.import_user_module = _also_from_working_directory(tasks.import_user_module)


def connect_once_mead_is_loaded() -> None:
    """For the interpreter's start-up, when it is too early to import mead."""
    sys.meta_path.insert(0, _TrainerImportWatch())


class _TrainerImportWatch:
    """An import finder that finds nothing. When mead-train asks for its main module, the rest of mead is loaded."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "mead.trainer":
            connect_to_mead()


class _HookBuilder:
    """Takes the place of `mead.tasks.create_reporting`."""

    def __init__(self, meads_own: Any) -> None:
        self._meads_own = meads_own

    def __call__(self, names: list[str], hook_settings: Any, proc_info: dict[str, Any]) -> Any:
        registry = importlib.import_module("baseline.reporting").BASELINE_REPORTING
        # `hook_settings` lacks the hooks that mead was not told of, such as `log`. The calling Task has them all.
        meads_settings = getattr(sys._getframe(1).f_locals.get("self"), "mead_settings_config", {})
        hooks = sorted(name for name in names if name not in _MEAD_LOGS)  # mead has them from a set
        config = {**proc_info["config_file"], "reporting": hooks}
        if "modules" in config:  # listing our module must not change the experiment's sha1
            config["modules"] = [module for module in config["modules"] if module != _OUR_MODULE]
        for name in hooks:
            if name in registry and locate(canonical_name(name), None, modules_in(config)) is None:
                REGISTERED[name] = registry[name]
        for logger in map(logging.getLogger, _VERBOSE_LOGGERS):
            logger.setLevel(logger.level or logging.WARNING)
        reporter = Reporter.from_args(
            split(sys.argv[1:], flags=())[0],  # read anew, since mead turns `--xpctl:label 1` into True
            config=config,
            settings=_settings(meads_settings.get(SECTION) or {}),
            task=proc_info["task"],
            base_dir=proc_info["base_dir"],
        )
        logs = self._meads_own([name for name in names if name == "step_logging"], hook_settings, proc_info)
        return [*logs, reporter]


def _settings(meads_section: dict[str, Any]) -> Document:
    """The settings: from `--settings`, else from where any Reporter looks, else from mead's own default place."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--settings")
    given: str | None = parser.parse_known_args()[0].settings
    if given is not None:
        # mead goes on without a file that it can't read, and results would go to another database. Reading it here
        # gives the error.
        return {SECTION: meads_section} if meads_section else _as_mead_finds(given)
    if (found := default_settings()) is None:
        return {SECTION: meads_section}
    if meads_section:
        warn(f"hook options come from {found}, so those in mead's config/mead-settings.json are not used.")
    return found


def _as_mead_finds(settings: str) -> Document:
    """`--settings` as mead resolves it: it may be a URL, which mead has read already, or a path inside its package."""
    if settings.startswith(("http://", "https://", "hub:")):
        return {}
    path: str = importlib.import_module("mead.utils").convert_path(settings)
    return path if os.path.exists(path) else settings


def _also_from_working_directory(import_module: Any) -> Any:
    """Wrap mead's import of a hook's `module`, so that it also looks in the working directory, as a Reporter does."""

    def import_user_module(name: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return import_module(name, *arguments, **keywords)
        except ModuleNotFoundError as error:
            if error.name != name or not os.path.isfile(f"{name}.py"):
                raise
        return import_module(os.path.abspath(f"{name}.py"), *arguments, **keywords)

    return import_user_module
