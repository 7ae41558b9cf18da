"""Which process of a job this is. Only rank 0 makes a run."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._text.messages import warn
from ..errors import ReportingError, describe

# A scheduler numbers independent tasks just as it numbers the ranks of one job.
_SCHEDULER_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID")
_SIZE_VARIABLES = (
    "WORLD_SIZE", "HOROVOD_SIZE", "PADDLE_TRAINERS_NUM",
    "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS",
)  # fmt: skip
_HOROVOD_MODULES = ("horovod.torch", "horovod.tensorflow", "horovod.mxnet")  # those for Keras load the second
_SERVER = 1  # a parameter server has no rank, and is as silent as this one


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
    if place := _from_a_framework():
        return Rank(place[0])
    if said := dict(_from_launchers()):
        _warn_of_contradiction(said)
        return Rank(next(iter(said.values())))
    for variable in _SCHEDULER_VARIABLES:
        if (rank := _number(variable)) is not None:
            return Rank(rank, variable)
    return Rank(0)


def torch_distributed() -> Any:
    """The module, if the program has initialised a process group; else None."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def launched_size() -> int:
    """How many processes the job has, as far as a framework or the launcher tells."""
    if place := _from_a_framework():
        return place[1]
    with suppress(ValueError):
        if place := _from_tf_config():
            return place[1]
    return next(filter(None, map(_number, _SIZE_VARIABLES)), 1)


def _from_a_framework() -> tuple[int, int] | None:
    """The rank and the job's size, from a framework that the program has initialised. None is imported here."""
    if distributed := torch_distributed():
        return distributed.get_rank(), distributed.get_world_size()
    with suppress(KeyError, AttributeError):
        # Any earlier, `process_index` would start the backend, and the program's `initialize` would then raise.
        if (jax := sys.modules["jax"]).distributed.is_initialized():
            return jax.process_index(), jax.process_count()
    for name in _HOROVOD_MODULES:
        with suppress(KeyError, AttributeError, ValueError):  # Horovod raises ValueError before its `init`
            return sys.modules[name].rank(), sys.modules[name].size()
    with suppress(KeyError, AttributeError, RuntimeError, DeprecationWarning):  # Ray raises outside a Train worker
        context = sys.modules["ray.train.v2.api.train_fn_utils"].get_context()  # the older one says 0 anywhere
        return context.get_world_rank(), context.get_world_size()
    return None


def _from_launchers() -> Iterator[tuple[str, int]]:
    """What launchers have set, each in words and as a rank. The first one decides."""
    for variable in ("RANK", "HOROVOD_RANK"):
        if (rank := _number(variable)) is not None:
            yield f"{variable}={rank}", rank
    if os.environ.get("TRAINING_ROLE") == "PSERVER":
        yield "TRAINING_ROLE=PSERVER", _SERVER
    elif (rank := _number("PADDLE_TRAINER_ID")) is not None:
        yield f"PADDLE_TRAINER_ID={rank}", rank
    try:
        if place := _from_tf_config():
            yield "the task in TF_CONFIG", place[0]
    except ValueError as error:
        warn(f"TF_CONFIG can't be read ({error}), so this process's rank can't come from it. Fix it, or pass rank=.")
    # Lightning's own launcher sets no RANK. Its two numbers tell rank 0 from the rest, which is all that matters here.
    if local := _number("LOCAL_RANK"):
        yield f"LOCAL_RANK={local}", local
    elif local == 0 and (node := _number("NODE_RANK")):
        yield f"NODE_RANK={node}", node


def _from_tf_config() -> tuple[int, int] | None:
    """The rank and the job's size. Raises ValueError if the variable is not what TensorFlow expects."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
        if not (task := config.get("task")):
            return None
        cluster = config.get("cluster") or {}
        chiefs, workers = len(cluster.get("chief") or cluster.get("master") or ()), len(cluster.get("worker") or ())
        kind, index = task["type"], int(task.get("index", 0))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(describe(error)) from None
    if kind == "evaluator":  # it runs beside the job, as the chief of one of its own
        return index, 1
    rank = index if kind in ("chief", "master") else chiefs + index if kind == "worker" else _SERVER
    return rank, max(1, chiefs + workers)


def _warn_of_contradiction(said: dict[str, int]) -> None:
    """Launchers disagree on whether this is rank 0, or the rank in the job is below the rank on the machine."""
    (first, rank), *others = said.items()
    for other, number in others:
        if (rank == 0) != (number == 0) or (other.startswith("LOCAL_RANK") and rank < number):
            outcome = "reports nothing" if rank else "makes a run, and others may too"
            warn(f"{other} contradicts {first}. By {first} this process {outcome}. Unset the wrong one, or pass rank=.")
            return


def _number(variable: str) -> int | None:
    value = os.environ.get(variable, "").strip()
    return int(value) if value.isdecimal() else None
