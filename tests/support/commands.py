"""The click groups of `reporting` and `xpctl`, found as the installed scripts find them."""

from importlib.metadata import distribution

_SCRIPTS = distribution("reporting-hooks").entry_points.select(group="console_scripts")

reporting_command = _SCRIPTS["reporting"].load()
xpctl_command = _SCRIPTS["xpctl"].load()
