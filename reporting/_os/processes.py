"""The processes that work beside a job: its companion, its output's relay and its cache's builder."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def python_command(module: str, argument: object, path: Iterable[object]) -> list[str]:
    """The command that calls `main(argument)` of our `module`, with `path` as its `sys.path`. Raises OSError."""
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("this program has no Python executable")
    path = [*(str(entry) for entry in path if isinstance(entry, str)), str(Path(__file__).parents[2])]
    return [sys.executable, "-c", f"import sys; sys.path = {path!a}; from {module} import main; main({argument!a})"]


def give_way_to_job() -> None:
    """On Linux, schedule this process as batch work, so that it never preempts the training job when it wakes."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
