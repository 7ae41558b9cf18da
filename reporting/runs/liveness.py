"""The one rule for whether a job is alive: by its lock on its own host, and by its heartbeat's age elsewhere."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.clock import wait_for
from .._os.files import open_inside
from .._os.locks import is_locked
from .attempts import end_attempt
from .info_file import load_info
from .repair import UNKNOWN_STATUS
from .run import LOCK_FILE, host_name

HEARTBEAT_EVERY = 2.0
STALE_AFTER = 60.0
TAKE_OVER_AFTER = 4 * HEARTBEAT_EVERY


def true_info(directory: Path, info: dict[str, Any]) -> dict[str, Any]:
    """The `info` that was read from `directory`, with the status "crashed" if its job is gone."""
    if not may_be_running(info):
        return info
    if _is_alive(directory, info):
        return {**info, "status": "running"}
    later = load_info(directory)  # it may have ended in order a moment ago, or have been resumed
    return without_job(later) if later["started"] == info["started"] else true_info(directory, later)


def without_job(info: dict[str, Any], since: float | None = None) -> dict[str, Any]:
    """A run's `info` once its job is gone: a running attempt has crashed, at the time `since` if that is known."""
    if info["status"] != "running":
        return info
    info = {key: dict(value) if key == "attempt" else value for key, value in info.items()}
    end_attempt(info, "crashed", since)
    return info


def is_silent(heartbeat: float, every: float = HEARTBEAT_EVERY) -> bool:
    """Whether a job that gives a sign of life `every` so many seconds, and last did at `heartbeat`, counts as gone."""
    return time.time() - heartbeat >= max(STALE_AFTER, 4 * every)


def may_be_running(info: dict[str, Any]) -> bool:
    return info["status"] in ("running", UNKNOWN_STATUS)


def last_heartbeat(directory: Path) -> float:
    """The lock file's mtime, or 0. The file is opened, since NFS may answer `stat` from a cache a minute old."""
    with suppress(OSError):
        with suppress(PermissionError), open_inside(directory, LOCK_FILE) as file:
            return os.fstat(file.fileno()).st_mtime
        return (directory / LOCK_FILE).lstat().st_mtime
    return 0.0


def still_beats(directory: Path) -> bool:
    """Whether the heartbeat moves within a few seconds. For a writer whose lock can't be trusted."""
    seen = last_heartbeat(directory)
    seconds = TAKE_OVER_AFTER - max(0.0, time.time() - seen)
    return wait_for(lambda: last_heartbeat(directory) != seen, seconds, poll=0.1)


def _is_alive(directory: Path, info: dict[str, Any]) -> bool:
    is_here = info["host"] in (host_name(), "")
    if is_here and (locked := is_locked(directory / LOCK_FILE)) is not None:
        return locked
    return not is_silent(last_heartbeat(directory)) and (not is_here or _process_exists(info.get("pid")))


def _process_exists(pid: object) -> bool:
    if not isinstance(pid, int) or pid <= 0:
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
