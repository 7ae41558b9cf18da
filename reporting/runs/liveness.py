"""Whether a run's writer is alive: by its lock on the same host, by its heartbeat from another."""

import os
import time
from pathlib import Path
from typing import Any

from .._os.clock import wait_for
from .._os.locks import is_locked
from .info_file import load_info
from .repair import UNKNOWN_STATUS
from .run import LOCK_FILE, host_name

HEARTBEAT_EVERY = 2.0
STALE_AFTER = 60.0
TAKE_OVER_AFTER = 4 * HEARTBEAT_EVERY


def status_of(directory: Path) -> str:
    info = load_info(directory)
    if may_be_running(info):
        if _is_alive(directory, info):
            return "running"
        info = load_info(directory)  # it may have ended in order a moment ago
    return "crashed" if info["status"] == "running" else str(info["status"])


def may_be_running(info: dict[str, Any]) -> bool:
    return info["status"] in ("running", UNKNOWN_STATUS)


def last_heartbeat(directory: Path) -> float:
    try:
        return (directory / LOCK_FILE).lstat().st_mtime
    except OSError:
        return 0.0


def still_beats(directory: Path) -> bool:
    """Watch the heartbeat of a writer whose lock can't be trusted, for a few seconds at most."""
    seen = last_heartbeat(directory)
    seconds = TAKE_OVER_AFTER - max(0.0, time.time() - seen)
    return wait_for(lambda: last_heartbeat(directory) != seen, seconds, poll=0.1)


def _is_alive(directory: Path, info: dict[str, Any]) -> bool:
    fresh = time.time() - last_heartbeat(directory) < STALE_AFTER
    if info["host"] not in (host_name(), ""):
        return fresh
    locked = is_locked(directory / LOCK_FILE)
    return fresh and _process_exists(info.get("pid")) if locked is None else locked


def _process_exists(pid: object) -> bool:
    if not isinstance(pid, int) or pid <= 0:
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
