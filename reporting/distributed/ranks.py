"""Which process of a job this is. Only rank 0 makes a run."""

import os
import sys
from dataclasses import dataclass
from typing import Any

from ..errors import ReportingError

# A scheduler numbers independent tasks just as it numbers the ranks of one job.
_SCHEDULER_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID")
_SIZE_VARIABLES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


@dataclass
class Rank:
    """A process's number in its job."""

    number: int
    scheduler_variable: str | None = None  # set if that is the only evidence


def find_rank(given: int | None) -> Rank:
    if given is not None:
        if not isinstance(given, int) or isinstance(given, bool) or given < -1:
            raise ReportingError(f"rank must be a whole number from 0, not {given!r}.")
        return Rank(max(given, 0))  # torch's launchers say -1 for "not distributed"
    if distributed := torch_distributed():
        return Rank(distributed.get_rank())
    if (rank := _number("RANK")) is not None:
        return Rank(rank)
    # Lightning's own launcher sets no RANK. Its two numbers tell rank 0 from the rest, which is all that matters here.
    if (local := _number("LOCAL_RANK")) is not None and (rank := local or _number("NODE_RANK")):
        return Rank(rank)
    for variable in _SCHEDULER_VARIABLES:
        if (rank := _number(variable)) is not None:
            return Rank(rank, variable)
    return Rank(0)


def torch_distributed() -> Any:
    """The module, if the program has initialised a process group; else None."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def launched_size() -> int:
    """How many processes the launcher says it has started."""
    return next(filter(None, map(_number, _SIZE_VARIABLES)), 1)


def _number(variable: str) -> int | None:
    value = os.environ.get(variable, "").strip()
    return int(value) if value.isdecimal() else None
