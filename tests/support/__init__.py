"""What the tests share."""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SERVICES = Path(os.environ.get("REPORTING_TEST_SERVICES", ROOT / ".services"))
"""Where `make services` installs the servers and mead."""


def missing(what):
    """Skip for want of a server or a framework. CI installs them all, so there it fails."""
    if os.environ.get("REPORTING_TEST_REQUIRE_ALL"):
        pytest.fail(f"{what} is not installed", pytrace=False)
    pytest.skip(f"{what} is not installed; `make test-all` installs it", allow_module_level=True)


def needs(*modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            missing(module)


def mead_file(name):
    """One of mead's real files, which lie beside the checkout and are not part of it."""
    path = ROOT.parent / "shared" / "mead" / name
    if not path.exists():
        pytest.skip(f"mead's sample file {name} is not in ../shared/mead")
    return path


def script(code, name="job.py"):
    """Write a program to the working directory, and return the command that runs it."""
    Path(name).write_text(textwrap.dedent(code))
    return [sys.executable, name]


def run(command, **kwargs):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240, check=False, **kwargs)


def cli(*words, **kwargs):
    """Run the installed `reporting` command."""
    return run([Path(sys.executable).with_name("reporting"), *words], **kwargs)


def eventually(condition, seconds=60):
    """Wait for `condition()` to be true, and return its value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def json_lines(path):
    """A file's lines as strict JSON."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in Path(path).read_bytes().splitlines()]
