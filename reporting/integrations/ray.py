"""Ray Train and Ray Tune: one run for each job or trial, under Ray's storage path, across restarts."""

from typing import Any

from reporting import Reporter

try:
    from ._ray_callback import ReportingCallback
except ImportError as error:
    raise ImportError(
        f"This needs Ray 2.61, with Train and Tune ({error}). "
        "Install the extra: pip install '.[ray]' in a checkout of reporting-hooks."
    ) from error
from ._ray_checkpoints import go_on_from
from ._ray_workers import POSITION_KEY, current_worker

__all__ = ["ReportingCallback", "get_reporter"]


def get_reporter(*, rewind: bool = True, **reporter_arguments: Any) -> Reporter:
    """Inside a Train or Tune function: the reporter of that job or trial. Call it on every rank.

    The run ends when the function does, or when Ray stops it. A later call in the function gives the same reporter.

    Args:
        rewind: After a restart, supersede what was reported after Ray's checkpoint, or all if there is none. Pass
            False if the function keeps checkpoints without Ray, and call `rewind` yourself.
        **reporter_arguments: Those of `Reporter`. By default `base_dir` is the experiment's folder in Ray's storage,
            `name` is the job's or trial's, and Ray's config gives the hyperparameters.
    """
    worker = current_worker()
    if worker.reporter is None:
        worker.attach(reporter := worker.job.open("get_reporter", reporter_arguments, worker.rank))
        if rewind and reporter.is_writing:
            go_on_from(worker.api.get_checkpoint(), reporter, POSITION_KEY)
    assert worker.reporter is not None
    return worker.reporter
