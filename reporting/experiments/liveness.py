"""How an experiment stands, given that a job that is killed can't say so."""

import time
from contextlib import suppress
from pathlib import Path

from .._os.locks import is_locked
from ..errors import ReportingError
from ..runs.info_file import load_info
from ..runs.run import LOCK_FILE, host_name
from .model import FINISHED, INCOMPLETE, RUNNING, Experiment

STALE_AFTER = 120.0


def status_of(experiment: Experiment) -> str:
    """The stored status, unless that is "running" and the job is gone: known by the run's lock on its own host, and
    elsewhere by the age of its heartbeat.
    """
    if experiment.status != RUNNING:
        return experiment.status
    if experiment.run_dir and experiment.hostname == host_name():
        with suppress(ReportingError, ValueError):
            info, locked = load_info(Path(experiment.run_dir)), is_locked(Path(experiment.run_dir, LOCK_FILE))
            if info["id"] == experiment.eid and locked is not None:
                ended = str(info.get("status"))
                return RUNNING if locked else {RUNNING: "crashed", FINISHED: INCOMPLETE}.get(ended, ended)
    return RUNNING if time.time() - (experiment.heartbeat or 0) < STALE_AFTER else "crashed"
