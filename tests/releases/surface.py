"""The public surface as lines of text, one fact a line, so that an addition changes no line that was there.

To write a release's list: `python tests/releases/surface.py > tests/releases/surface-COMMIT.txt`.
"""

import dataclasses
import importlib
import inspect
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import click

import reporting

MODULES = ["reporting"]
MODULES += [
    f"reporting.{name}" for name in ("adapters", "alerts", "display", "experiments", "media", "testing", "thinning")
]
ADAPTERS = ("accelerate", "hydra", "keras", "lightning", "optuna", "ray", "torch", "transformers")
_SPECIAL_MEMBERS = ("__call__", "__enter__", "__exit__", "_step", "_infer_tick_type")


def of_module(name):
    module = importlib.import_module(name)
    for member in module.__all__:
        yield from _of_object(f"{name}.{member}", getattr(module, member))


def of_instances():
    """Attributes that only an instance has, and the class that `read_run` returns."""
    from reporting.testing import RecordingHook
    from reporting.thinning import Series

    with tempfile.TemporaryDirectory() as folder, reporting.Reporter(base_dir=folder, rank=0) as reporter:
        stored = reporting.read_run(reporter.run.dir)
        file = reporting.RecordFile(reporter.run.dir / "file.txt", reporter.run)
        file.close()
        instances = {
            "Reporter": reporter,
            "Run": reporter.run,
            "Meter": reporter.meter(),
            "RecordFile": file,
            "RecordingHook": RecordingHook(),
            "Series": Series(),
            "read_run": stored,
        }
        for name, instance in instances.items():
            yield from (f"instance {name}().{key}" for key in vars(instance) if not key.startswith("_"))
        yield from _of_members("instance read_run()", type(stored))
        yield from (f"instance read_run().info[{key!r}]" for key in stored.info)


def of_commands():
    for entry in distribution("reporting-hooks").entry_points.select(group="console_scripts"):
        group = entry.load()
        yield from _of_command(f"command {entry.name}", group)
        for name in group.list_commands(click.Context(group)):
            yield from _of_command(f"command {entry.name} {name}", group.get_command(click.Context(group), name))


def of_hooks():
    """The built-in hooks' modules and options, and the flags of a training program."""
    with tempfile.TemporaryDirectory() as folder:
        listed = subprocess.check_output([sys.executable, "-m", "reporting", "hooks"], text=True, cwd=folder)
    for name in re.findall(r"^(\w+) \(built in\)", listed, re.MULTILINE):
        module = importlib.import_module(f"reporting_{name}")
        (hook,) = (item for key, item in vars(module).items() if key.lower() == f"{name}hook")
        yield f"hook {module.__name__}.{hook.__name__}"
        for option in re.findall(rf"^  --{name}:(\w+)", listed, re.MULTILINE):
            yield f"hook --{name}:{option}"
    common = re.search(r"Every hook also takes (.*)\.", listed)[1]
    yield from (f"hook --HOOK:{option}" for option in common.split(", "))
    flags, _ = reporting.split_args(["--config", "a", "--settings", "b", "--reporting", "log"])
    yield from (f"hook {flag}" for flag in flags if flag.startswith("--"))


def of_package():
    yield from (f"package extra {name}" for name in distribution("reporting-hooks").metadata.get_all("Provides-Extra"))
    for path in Path(reporting.__file__).with_name("integrations").glob("[!_]*.py"):
        yield f"package module reporting.integrations.{path.stem}"


def _of_object(path, item):
    yield path
    if inspect.isclass(item):
        if issubclass(item, Exception):
            return
        if dataclasses.is_dataclass(item):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(item))
        if item is not reporting.Meter:  # only a Reporter makes one
            yield from _of_signature(path, item)
        yield from _of_members(path, item)
    elif callable(item):
        yield from _of_signature(path, item)


def _of_members(path, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("reporting")]
    for name in {name for base in own for name in vars(base) if not name.startswith("_") or name in _SPECIAL_MEMBERS}:
        yield f"{path}.{name}"
        # A framework calls an adapter's methods, by a signature of its own.
        if callable(member := getattr(cls, name)) and ".integrations." not in path and name != "__exit__":
            yield from _of_signature(f"{path}.{name}", member)


def _of_signature(path, function):
    parameters = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
    for position, item in enumerate(parameters, 1):
        if item.kind in (item.VAR_POSITIONAL, item.VAR_KEYWORD):
            yield f"{path}({'*' if item.kind is item.VAR_POSITIONAL else '**'})"
            continue
        if item.kind is not item.KEYWORD_ONLY:
            yield f"{path}({item.name}) at {position}"
        if item.kind is not item.POSITIONAL_ONLY:
            yield f"{path}({item.name}) by name"
        default = "<function>" if inspect.isfunction(item.default) else repr(item.default)
        yield f"{path}({item.name}) " + ("required" if item.default is item.empty else f"default {default}")


def _of_command(path, command):
    yield path
    arguments = [item for item in command.params if isinstance(item, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield f"{path} argument {position}"
        if argument.nargs == -1:
            yield f"{path} argument {position} repeats"
        if argument.required:
            yield f"{path} argument {position} required"
    for option in (item for item in command.params if isinstance(item, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}" + ("" if option.is_flag else " VALUE")
            yield from (f"{path} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
            if option.multiple:
                yield f"{path} {flag} repeats"
            if option.required:
                yield f"{path} {flag} required"


def of_core():
    """All but the adapters, each of which needs its framework."""
    modules = (line for name in MODULES for line in of_module(name))
    return {*modules, *of_instances(), *of_commands(), *of_hooks(), *of_package()}


if __name__ == "__main__":
    adapters = {line for name in ADAPTERS for line in of_module(f"reporting.integrations.{name}")}
    print("\n".join(sorted(of_core() | adapters)))
