"""What `run.json` says about a run and the process that writes it."""

import getpass
import os
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from .._text.masking import mask_argv
from .._text.messages import warn
from ..errors import ReportingError
from ..journal.lines import FORMAT
from .attempts import TRAINING_FACTS, archive, take_over
from .copies import as_copy, is_copy
from .liveness import last_heartbeat, without_job
from .params import config_fields, resumed_params
from .provenance import git_commit
from .repair import LONGEST_NAME, UNKNOWN_STATUS, is_name
from .run import host_name

_LAUNCH_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "PMIX_NAMESPACE")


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
        "launch": _launch(),
        "user": _user_name(),
        "cwd": os.getcwd(),
        "argv": mask_argv(sys.argv),
        "git_commit": git_commit(),
        **config_fields(config),
        "goals": goals,
        "hooks": {},
        "attempt": {"number": 1, "first_seq": 1, "trained": False},
    }


def resumed_info(directory: Path, old: dict[str, Any], new: dict[str, Any], first_seq: int) -> dict[str, Any]:
    """A resumed run's info. It keeps its id and hooks, and until the new attempt trains, its facts and error."""
    old = without_job(old)
    number = archive(directory, old, last_heartbeat(directory))
    if is_copy(directory, old):
        warn(f"'{new['name']}' is a copy of the run '{old['name']}', so it continues as a separate run, with a new id.")
        old = {**as_copy(old, new["id"], new["name"]), "first_pid": new["first_pid"]}
    kept = {"format", "id", "task", "created", "first_pid", *TRAINING_FACTS}
    info = {**old, "last_seq": None, **{key: value for key, value in new.items() if key not in kept}}
    for key in {"goals", "hooks", "signatures"}.intersection(new):
        info[key] = {**(old.get(key) or {}), **new[key]}
    own = {key: new.get(key) for key in TRAINING_FACTS} | resumed_params(old, new)
    info["attempt"] = {"number": number + 1, "first_seq": first_seq, "trained": False, "error": None, **own}
    status = "crashed" if old["status"] == UNKNOWN_STATUS else old["status"]
    info["before"] = {"status": status, "ended": old["ended"], "host": old["host"]}
    if status == "finished":  # so that the finished training stays safe if an attempt to extend it fails
        info["finished_seq"] = first_seq - 1
    if first_seq == 1:  # there is no result that the earlier facts belong to
        take_over(info, status=False)
    return info


def _launch() -> str:
    """A few digits that the ranks of one job share."""
    values = [os.environ.get(name, "") for name in _LAUNCH_VARIABLES]
    place = host_name() if values[0] in ("", "localhost", "127.0.0.1") and not any(values[2:]) else ""
    return f"{zlib.crc32(os.fsencode(' '.join([place, *values]))):08x}"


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
