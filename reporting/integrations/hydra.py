"""A run for each job of a Hydra application."""

import os
from typing import Any

from hydra.core.hydra_config import HydraConfig

from reporting import Reporter, ReportingError

__all__ = ["job_reporter"]


def job_reporter(config: Any, **reporter_arguments: Any) -> Reporter:
    """A reporter for the job that is running. Use it in a `with` block, since a multirun's jobs share one process.

    Args:
        config: What `@hydra.main` passes. It is the run's config, and its key `reporting` names hooks and options.
        **reporter_arguments: Those of `Reporter`. `base_dir` is by default the config's `basedir`, else the folder of
            the multirun, else the job's. A relative one counts from where the program was started.
    """
    if not HydraConfig.initialized():
        raise ReportingError("job_reporter works only inside a @hydra.main function. Use Reporter(config=...) here.")
    hydra = HydraConfig.get()
    default = hydra.sweep.dir if hydra.mode.name == "MULTIRUN" else hydra.runtime.output_dir
    base_dir = os.path.expanduser(reporter_arguments.pop("base_dir", None) or config.get("basedir") or default)
    if "://" not in base_dir:
        base_dir = os.path.join(hydra.runtime.cwd, base_dir)
    return Reporter(config=config, base_dir=base_dir, **reporter_arguments)
