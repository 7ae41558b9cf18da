"""Takes the exception of a rank other than 0 to the run that rank 0 writes."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.clock import wait_for
from .._text.messages import warn
from ..errors import ReportingError
from ..runs import inbox
from ..runs.attempts import own_facts
from ..runs.info_file import load_info
from ..runs.liveness import last_heartbeat, true_info
from ..runs.reruns import latest_rerun
from ..runs.run import Run

_LONGEST_WAIT = 3.0  # seconds for rank 0 to open the run
_LEEWAY = 5.0  # seconds by which heartbeats lag and clocks differ


def report_failure(run: Run, home: Path, is_named: bool, error: dict[str, Any]) -> None:
    """Post `error` to rank 0's run. `run` is what this rank would have written; an unnamed one is sought in `home`."""
    found: list[tuple[Path, dict[str, Any]]] = []

    def find() -> bool:
        folders = [latest_rerun(run.dir, home)] if is_named else home.glob("*")
        found[:] = [(folder, info) for folder in folders if (info := _info_if_same_job(folder, run.info, is_named))]
        return bool(found)

    if wait_for(find, run.info["started"] + _LONGEST_WAIT - time.time(), poll=0.1):
        folder, info = min(found, key=lambda each: abs(each[1]["started"] - run.info["started"]))
        try:
            inbox.post_now(folder, {"kind": "error", "started": info["started"], "error": error})
        except ReportingError as refusal:
            warn(f"the run does not tell of this rank's error. {refusal}")


def _info_if_same_job(folder: Path, own: dict[str, Any], is_named: bool) -> dict[str, Any] | None:
    """The run's info, if its latest attempt was alive together with this process, under the same launcher."""
    if last_heartbeat(folder) > own["started"] - _LEEWAY:
        with suppress(ReportingError):
            info = true_info(folder, load_info(folder))
            ended = info.get("attempt", {}).get("ended") or info["ended"] or last_heartbeat(folder)
            is_alive = info["status"] == "running" or ended > own["started"]
            is_same = is_named or (info.get("launch"), own_facts(info)["sha1"]) == (own["launch"], own["sha1"])
            return info if is_alive and is_same else None
    return None
