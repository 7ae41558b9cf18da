"""What `run.json` says about a run and the process that writes it."""

import getpass
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._text.masking import mask, mask_argv
from .._text.messages import warn
from .._values.config import config_sha1, dotted
from .._values.json_safe import strict
from ..errors import ReportingError
from ..journal.lines import FORMAT
from .copies import as_copy, is_copy
from .params import INITIAL, resumed_params
from .repair import LONGEST_NAME, is_name
from .run import host_name


def new_info(name: str | None, task: str, config: dict[str, Any], goals: dict[str, str]) -> dict[str, Any]:
    now = time.time()
    run_id = f"{int(now):08x}{os.urandom(8).hex()}"  # shaped like a MongoDB id, so that it can name the experiment
    return {
        "format": FORMAT,
        "id": run_id,
        "name": _checked_name(name) if name is not None else _unique_name(now, run_id),
        "task": task,
        "status": "running",
        "created": now,
        "started": now,
        "ended": None,
        "host": host_name(),
        "pid": os.getpid(),
        "first_pid": os.getpid(),
        "user": _user_name(),
        "cwd": os.getcwd(),
        "argv": mask_argv(sys.argv),
        "git_commit": _git_commit(),
        "sha1": config_sha1(config),
        "config": mask(config),
        "goals": goals,
        "hooks": {},
    }


def resumed_info(directory: Path, old: dict[str, Any], new: dict[str, Any], compare: bool) -> dict[str, Any]:
    """The run keeps its identity and its earlier hooks; the rest describes the process that goes on with it.

    With `compare`, a changed config is warned of.
    """
    if is_copy(directory, old):
        warn(f"'{new['name']}' is a copy of the run '{old['name']}', so it continues as a separate run, with a new id.")
        old = {**as_copy(old, new["id"], new["name"]), "first_pid": new["first_pid"]}
    kept = ["format", "id", "task", "created", "first_pid"]
    info = {**old, "last_seq": None, **new, **{key: old[key] for key in kept}, **resumed_params(old, new)}
    info.pop("error", None)
    if not info[INITIAL]:
        del info[INITIAL]
    for key in {"goals", "hooks", "signatures"}.intersection(new):
        info[key] = {**(old.get(key) or {}), **new[key]}
    if compare and info["sha1"] != old["sha1"]:
        was, now = (dotted(strict(each["config"])) for each in (old, info))  # as run.json holds an infinity
        changed = ", ".join(sorted(key for key in {*was, *now} if was.get(key) != now.get(key))) or "a secret"
        warn(f"the config has changed since the run '{info['name']}' last ran ({changed}); the new one is used.")
    return info


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no entry
        return str(os.getuid())


def _unique_name(now: float, run_id: str) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1e6):06d}-{run_id[-4:]}"


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not is_name(name):
        raise ReportingError(
            f"{name!r} can't name a run. A name is one folder's name: printable text of up to {LONGEST_NAME} bytes, "
            "without slashes. Use base_dir to say where runs go."
        )
    return name


def _git_commit() -> str | None:
    """The commit checked out around the working directory."""
    here = Path.cwd()
    git = next((folder / ".git" for folder in (here, *here.parents) if os.path.exists(folder / ".git")), None)
    if git is None:
        return None
    with suppress(OSError, ValueError):  # CI and containers check out a bare commit, and often have no git
        if (head := (git / "HEAD").read_text().strip()).isalnum():
            return head
    import subprocess

    command = ["git", f"--git-dir={git}", "rev-parse", "--verify", "--quiet", "HEAD"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout.strip()
    return None
