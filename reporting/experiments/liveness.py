"""How an experiment stands, given that a job that is killed can't say so."""

from contextlib import suppress
from pathlib import Path

from ..errors import ReportingError
from ..runs.info_file import load_info
from ..runs.liveness import is_silent, true_info
from ..runs.run import host_name
from .model import FINISHED, INCOMPLETE, RUNNING, Experiment

HEARTBEAT_EVERY = 15.0


def status_of(experiment: Experiment) -> str:
    """The stored status, unless that is "running" and the job is gone. On its own host, the run's folder tells."""
    if experiment.status != RUNNING:
        return experiment.status
    if experiment.run_dir and experiment.hostname == host_name():
        with suppress(ReportingError, ValueError):
            info = true_info(Path(experiment.run_dir), load_info(Path(experiment.run_dir)))
            if info["id"] == experiment.eid:
                return INCOMPLETE if info["status"] == FINISHED else str(info["status"])
    return "crashed" if is_silent(experiment.heartbeat or 0, HEARTBEAT_EVERY) else RUNNING
