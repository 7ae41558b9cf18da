"""The click groups of `reporting` and `xpctl`, found as the installed scripts find them."""

import sys
from importlib.metadata import distribution
from pathlib import Path

_SCRIPTS = distribution("reporting-hooks").entry_points.select(group="console_scripts")

reporting_command = _SCRIPTS["reporting"].load()
xpctl_command = _SCRIPTS["xpctl"].load()


def command_after(code, name="reporting"):
    """The command line of a child process that runs the line `code`, and then the installed command `name`."""
    program = str(Path(sys.executable).with_name(name))
    return [sys.executable, "-c", f"import runpy, sys; {code}; runpy.run_path({program!r}, run_name='__main__')"]


def reporting_without(*modules):
    """The command line of `reporting` where `modules` are not installed."""
    return command_after(f"sys.modules.update(dict.fromkeys({modules!r}))")
