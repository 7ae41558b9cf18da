"""Makes mead report through this library: `mead-train --modules reporting.integrations.mead`.

mead imports this module before it builds its hooks. It keeps its own two logs, and one Reporter stands for the rest.
"""

import importlib
import sys
from typing import Any

from ..registry.base import REGISTERED
from ..registry.discovery import locate
from ..reporter import Reporter
from ..settings.arguments import split
from ..settings.plans import SECTION, modules_in

__all__: list[str] = []

_MEAD_LOGS = ("logging", "step_logging")

_tasks: Any = importlib.import_module("mead.tasks")
_theirs: Any = importlib.import_module("baseline.reporting")
_merge_with_settings = _tasks.merge_reporting_with_settings
_settings: dict[str, Any] = {}


def _keep_settings(reporting: Any, settings: Any) -> Any:
    """mead passes on only the settings of the hooks that it was told of, and `log` is active without that."""
    _settings[SECTION] = settings.get(SECTION) or {}
    return _merge_with_settings(reporting, settings)


def _create_reporting(names: list[str], hook_settings: Any, proc_info: dict[str, Any]) -> list[Any]:
    hooks = sorted(name for name in names if name not in _MEAD_LOGS)  # mead has them from a set
    config = {**proc_info["config_file"], "reporting": hooks}
    if "modules" in config:  # this module makes it no other experiment
        config["modules"] = [module for module in config["modules"] if module != __name__]
    for name in hooks:
        if name in _theirs.BASELINE_REPORTING and locate(name, None, modules_in(config)) is None:
            REGISTERED[name] = _theirs.BASELINE_REPORTING[name]
    reporter = Reporter.from_args(
        split(sys.argv[1:], flags=())[0],  # read anew, since mead turns `--xpctl:label 1` into True
        config=config,
        settings=_settings,
        task=proc_info["task"],
        base_dir=proc_info["base_dir"],
    )
    logs = _theirs.create_reporting([name for name in names if name == "step_logging"], hook_settings, proc_info)
    return [*logs, reporter]


_tasks.merge_reporting_with_settings = _keep_settings
_tasks.create_reporting = _create_reporting
